//! Settings that a caller gives as `ssh -o` would take them.

use std::ffi::OsStr;

use verbatim_core::secret::holds_key;

use super::Error;

/// What `ssh` does besides running one command, and neither link does.
const MEANINGLESS: [&str; 14] = [
    "DynamicForward",
    "EnableEscapeCommandline",
    "EscapeChar",
    "ForkAfterAuthentication",
    "ForwardX11",
    "LocalCommand",
    "LocalForward",
    "PermitLocalCommand",
    "RemoteCommand",
    "RemoteForward",
    "RequestTTY",
    "SessionType",
    "StdinNull",
    "Tunnel",
];

/// The name and the value of a line of `ssh_config`.
pub fn split_setting(line: &str) -> (&str, &str) {
    let (name, value) = line.trim_start().split_once([' ', '\t', '=']).unwrap_or((line, ""));
    (name, value.trim_start_matches([' ', '\t', '=']))
}

/// Switching such a thing off is harmless, and programs that wrap `ssh` often do.
pub(super) fn refuse_meaningless(settings: &[String]) -> Result<(), Error> {
    for (name, value) in settings.iter().map(|setting| split_setting(setting)) {
        let is = |text: &str, word: &&str| text.trim().trim_matches('"').eq_ignore_ascii_case(word);
        if let Some(name) = MEANINGLESS.iter().find(|it| is(name, it))
            && !["no", "false", "none", "auto", "default"].iter().any(|it| is(value, it))
        {
            return Err(Error::Destination(format!(
                "the setting {name} has no meaning here, since Verbatim only runs the command; use ssh for that"
            )));
        }
    }
    Ok(())
}

/// Keeps a key that was given in place of a name out of command lines, messages and records.
pub(super) fn refuse_keys<'a>(mut settings: impl Iterator<Item = &'a OsStr>) -> Result<(), Error> {
    if settings.any(|setting| holds_key(setting.as_encoded_bytes())) {
        let problem =
            "a setting is the text of a private key; give the path of its file as the identity";
        return Err(Error::Destination(problem.into()));
    }
    Ok(())
}
