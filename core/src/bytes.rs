use std::borrow::Cow;
use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use base64::Engine;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// How much a scan touches before it lets go. A multiple of 3, so that windows encode to base64
/// independently, and of every page size.
pub(crate) const WINDOW: usize = 3 << 18;

/// Where the contents of [`Bytes`] live: a vector, or a mapped spool file.
pub trait Storage: AsRef<[u8]> + Send + Sync {
    /// A scan has passed `range`, which need not stay in memory.
    fn release(&self, range: Range<usize>) {
        let _ = range;
    }
}

impl Storage for Vec<u8> {}

/// Captured bytes. Cloning shares them.
#[derive(Clone, Default)]
pub struct Bytes(Option<Arc<dyn Storage>>);

impl Bytes {
    /// Shares the contents of `storage`.
    pub fn new(storage: impl Storage + 'static) -> Self {
        Self(Some(Arc::new(storage)))
    }

    /// Visits the bytes a window at a time, so that a large spool is never resident all at once.
    pub fn scan<E>(&self, mut visit: impl FnMut(&[u8]) -> Result<(), E>) -> Result<(), E> {
        let mut trail = Trail::default();
        for (index, window) in self.chunks(WINDOW).enumerate() {
            visit(window)?;
            trail.pass(self, index * WINDOW + window.len());
        }
        Ok(())
    }

    /// Lets go of the pages of a spool that have been read. They come back if they are read again.
    pub fn release(&self) {
        self.0.iter().for_each(|storage| storage.release(0..self.len()));
    }

    /// `edit` may replace the window at an offset with as many other bytes.
    pub(crate) fn scan_base64<E>(
        &self,
        edit: impl Fn(usize, &[u8]) -> Option<Vec<u8>>,
        mut visit: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut encoded, mut offset) = (vec![0; self.len().min(WINDOW).div_ceil(3) * 4], 0);
        self.scan(|window| {
            let edited = edit(offset, window);
            offset += window.len();
            let length = base64().encode_slice(edited.as_deref().unwrap_or(window), &mut encoded);
            visit(&encoded[..length.expect("sized for a window")])
        })
    }
}

/// Lets go of the windows that a reader has left behind.
#[derive(Clone, Debug, Default)]
pub(crate) struct Trail {
    released: usize,
}

impl Trail {
    pub fn pass(&mut self, bytes: &Bytes, position: usize) {
        let behind = position - position % WINDOW;
        if let Some(storage) = bytes.0.as_ref().filter(|_| behind > self.released) {
            storage.release(std::mem::replace(&mut self.released, behind)..behind);
        }
    }
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn base64() -> impl Engine {
    base64::engine::Simd::standard(base64::engine::general_purpose::PAD)
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn base64() -> impl Engine {
    base64::engine::general_purpose::STANDARD
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0.as_deref().map_or(&[], AsRef::as_ref)
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self::new(bytes)
    }
}

impl PartialEq for Bytes {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Bytes {}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (shown, rest) = self.split_at(self.len().min(256));
        write!(f, "b\"{}\"", shown.escape_ascii())?;
        if rest.is_empty() { Ok(()) } else { write!(f, " and {} more bytes", rest.len()) }
    }
}

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct Base64<'a>(&'a Bytes);

        impl fmt::Display for Base64<'_> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.scan_base64(
                    |_, _| None,
                    |text| f.write_str(str::from_utf8(text).expect("base64")),
                )
            }
        }

        serializer.collect_str(&Base64(self))
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Base64;

        impl de::Visitor<'_> for Base64 {
            type Value = Bytes;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a base64 string")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Bytes, E> {
                let bytes = base64().decode(text);
                bytes.map(Bytes::from).map_err(|error| E::custom(format!("bad base64: {error}")))
            }
        }

        deserializer.deserialize_str(Base64)
    }
}

impl JsonSchema for Bytes {
    fn schema_name() -> Cow<'static, str> {
        "Base64".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "contentEncoding": "base64" })
    }
}
