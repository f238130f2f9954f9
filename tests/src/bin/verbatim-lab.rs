//! Runs a program while the standard lab is up, with the lab's directory in `VERBATIM_LAB`.

use std::process::{Command, ExitCode};

use verbatim_tests::lab::Lab;

fn main() -> ExitCode {
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    let Some((program, arguments)) = words.split_first() else {
        eprintln!("usage: verbatim-lab PROGRAM [ARGUMENT...]");
        return ExitCode::FAILURE;
    };
    let lab = Lab::standard();
    let status = Command::new(program).args(arguments).env("VERBATIM_LAB", lab.path("")).status();
    status
        .expect("the program starts")
        .code()
        .map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8))
}
