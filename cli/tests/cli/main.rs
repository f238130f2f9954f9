//! The `verbatim` binary, as a shell uses it.

mod connecting;
mod deploying;
mod fleet;
mod journal;
mod losses;
mod reading;
mod reading_many;
mod running;
mod terminal;

use std::process::{Command, Output, Stdio};

use verbatim_sync::Record;
use verbatim_tests::lab::Lab;

const VERBATIM: &str = env!("CARGO_BIN_EXE_verbatim");

fn lab() -> Lab {
    let lab = Lab::new();
    lab.openssh("host", "");
    lab.scripted("scripted");
    lab
}

/// Runs a line of shell in the lab's directory, where `run` is `verbatim run` with its configuration.
fn shell(lab: &Lab, line: &str) -> Output {
    let script = format!(
        "verbatim() {{ {VERBATIM} \"$@\"; }}; run() {{ verbatim run -F config \"$@\"; }}; {line}"
    );
    Command::new("bash")
        .args(["-c", &script])
        .env("VERBATIM", VERBATIM)
        .current_dir(lab.path(""))
        .stdin(Stdio::null())
        .output()
        .unwrap()
}

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

fn printed(output: &Output) -> Record {
    Record::from_json(&output.stdout)
        .unwrap_or_else(|error| panic!("{error}: {}", text(&output.stderr)))
}

/// Runs each line, and checks its exit code, its stdout and a part of its stderr.
#[track_caller]
fn expect(lab: &Lab, cases: &[(&str, i32, &str, &str)]) {
    for &(line, code, stdout, said) in cases {
        let output = shell(lab, line);
        let stderr = text(&output.stderr);
        assert_eq!(
            (output.status.code(), text(&output.stdout)),
            (Some(code), stdout),
            "{line}: {stderr}"
        );
        assert!(stderr.contains(said) && stderr.is_empty() == said.is_empty(), "{line}: {stderr}");
    }
}
