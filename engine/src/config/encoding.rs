//! SSH's data types (RFC 4251, 5), beyond what `ssh-encoding` has.

use ssh_encoding::{Decode, Decoder};

/// The fields, one after another.
macro_rules! encode {
    ($($field:expr),+ $(,)?) => {{
        let mut bytes = Vec::new();
        $(ssh_encoding::Encode::encode(&$field, &mut bytes).expect("a field is under 4 GiB");)+
        bytes
    }};
}

pub(crate) use encode;

/// Takes a field off the front of `bytes`.
pub(crate) fn split<T: Decode>(bytes: &mut &[u8]) -> Option<T> {
    let mut decoder = Decoder::new(*bytes).ok()?;
    let field = T::decode(&mut decoder).ok()?;
    *bytes = &bytes[bytes.len() - decoder.remaining_len()..];
    Some(field)
}

/// Takes a string off the front of `bytes`, without copying it.
pub(crate) fn split_string<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let mut rest = *bytes;
    let length: u32 = split(&mut rest)?;
    let string = rest.split_off(..length as usize)?;
    *bytes = rest;
    Some(string)
}
