use verbatim_core::Dimensions;

/// The terminal to ask for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pty {
    /// The value of `TERM`. `xterm` by default.
    pub kind: String,
    /// Its size. 80 by 24 by default.
    pub dimensions: Dimensions,
    /// How much may be sent in the whole session. 1 MiB by default.
    pub max_input: u64,
}

impl Default for Pty {
    fn default() -> Self {
        Self { kind: "xterm".into(), dimensions: Dimensions::default(), max_input: 1 << 20 }
    }
}
