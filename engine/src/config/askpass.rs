//! `SSH_ASKPASS`, under the rules that ssh(1) gives for it.

use std::env;
use std::process::{Command, Stdio};

use zeroize::Zeroizing;

use crate::request::{Prompt, Prompter};

fn requirement() -> String {
    env::var("SSH_ASKPASS_REQUIRE").unwrap_or_default().to_lowercase()
}

/// The program that `SSH_ASKPASS` names, if the environment allows its use.
pub(crate) fn askpass_prompter() -> Option<Prompter> {
    let set = |name: &str| env::var_os(name).filter(|value| !value.is_empty());
    let is_allowed = match &*requirement() {
        "force" => true,
        "never" => false,
        _ => set("DISPLAY").or(set("WAYLAND_DISPLAY")).is_some(),
    };
    let program = set("SSH_ASKPASS").filter(|_| is_allowed)?;
    Some(Prompter::new(move |prompt: &Prompt| {
        let mut askpass = Command::new(&program);
        askpass.arg(&prompt.text).stdin(Stdio::null()).stderr(Stdio::inherit());
        let output =
            askpass.output().map_err(|error| format!("SSH_ASKPASS cannot be run: {error}"))?;
        let printed = Zeroizing::new(output.stdout);
        let text = str::from_utf8(&printed).map_err(|_| "SSH_ASKPASS printed no UTF-8")?;
        Ok(output.status.success().then(|| text.lines().next().unwrap_or_default().into()))
    }))
}

/// Whether questions should go to `SSH_ASKPASS` even where there is a terminal.
pub fn askpass_is_preferred() -> bool {
    matches!(&*requirement(), "force" | "prefer") && askpass_prompter().is_some()
}
