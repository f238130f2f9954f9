//! Default places. They depend on `HOME` alone, since MCP clients pass few other variables on.

use std::path::PathBuf;

use anyhow::Context;

pub fn dir() -> anyhow::Result<PathBuf> {
    std::env::home_dir().context("there is no home directory; set HOME")
}

pub fn state() -> anyhow::Result<PathBuf> {
    Ok(dir()?.join(".local/state/verbatim"))
}

pub fn journal() -> anyhow::Result<PathBuf> {
    Ok(state()?.join("journal"))
}

/// Where `verbatim approve` listens.
pub fn approval_socket() -> anyhow::Result<PathBuf> {
    Ok(state()?.join("approve.sock"))
}
