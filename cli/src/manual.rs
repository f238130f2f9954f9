//! Shell completions and man pages, made from the definition of the command line.

use std::io::Write;
use std::path::Path;

use anyhow::Context;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::stdio::print;
use crate::verbs::Cli;

pub fn completions(shell: Shell) -> anyhow::Result<u8> {
    // The generator panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "verbatim", &mut script);
    print(|out| out.write_all(&script)).map(|()| 0)
}

pub fn pages(dir: &Path) -> anyhow::Result<u8> {
    std::fs::create_dir_all(dir)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), dir))
        .with_context(|| format!("cannot write to {}", dir.display()))
        .map(|()| 0)
}
