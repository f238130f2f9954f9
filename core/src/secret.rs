//! Recognising a private key that was given where a name belongs, so that no message repeats it.

/// What the common formats of private key have in them.
const SIGNS: &[&str] = &[
    "-----BEGIN",
    "PRIVATE KEY-----",
    // As `ssh` repeats the last line of a key that it was given as its configuration.
    "option: -----end",
    "PuTTY-User-Key-File",
    // In base64: the body of an OpenSSH key, a whole PEM file, and Ed25519 and P-256 keys in DER.
    "b3BlbnNzaC1rZXktdjE",
    "LS0tLS1CRUdJT",
    "MC4CAQAwBQYDK2Vw",
    "MHcCAQEE",
];

/// Where the text of a private key starts in `text`.
fn find_key(text: &[u8]) -> Option<usize> {
    // Longer keys in DER are a sequence, whose length varies, and then a version number.
    let is_der = |&at: &usize| {
        matches!(
            text[at + 2..],
            [b'G' | b'H', _, b'A', b'g', b'E', ..] | [b'I', _, _, _, b'I', b'B', b'A', ..]
        )
    };
    let signs = SIGNS.iter().filter_map(|sign| memchr::memmem::find(text, sign.as_bytes()));
    signs.chain(memchr::memmem::find_iter(text, "MI").find(is_der)).min()
}

/// Whether `value` has the text of a private key in it.
pub fn holds_key(value: &[u8]) -> bool {
    find_key(value).is_some()
}

/// `message`, up to the start of any private key in it.
pub fn withhold_key(mut message: String) -> String {
    if let Some(start) = find_key(message.as_bytes()) {
        message.replace_range(
            start..,
            "… [withheld: this is a private key's text; give its file's path]",
        );
    }
    message
}
