//! The flags that say which hosts.

use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use clap::Args;
use verbatim_sync::hosts::HostList;

use crate::{exit, lines};

#[derive(Args)]
pub struct HostArgs {
    /// Hosts, with commas and ranges: 'web[01-12],ann@db1:2222'; may be repeated
    #[arg(short = 'H', long = "host", value_name = "HOSTS", required_unless_present_any = ["files", "retry"])]
    inline: Vec<String>,

    /// A file with a host or a range on each line, or - for stdin, which then is not the command's
    #[arg(long = "hosts", value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Leave out these hosts, written as for -H
    #[arg(long, value_name = "HOSTS")]
    exclude: Vec<String>,
}

impl HostArgs {
    pub fn take_stdin(&self) -> bool {
        self.files
            .iter()
            .any(|file| matches!(file.to_str(), Some("-" | "/dev/stdin" | "/dev/fd/0")))
    }

    pub fn is_a_list(&self, path: &Path) -> bool {
        let path = path.canonicalize();
        path.is_ok_and(|path| {
            path.is_file()
                && self.files.iter().any(|it| it.canonicalize().is_ok_and(|it| it == path))
        })
    }

    /// The hosts that are named, or else the `default` ones. Names every bad line before anything runs.
    pub fn read(&self, default: impl Iterator<Item = String>) -> anyhow::Result<Vec<String>> {
        let is_default = self.inline.is_empty() && self.files.is_empty();
        let all = if is_default { default.collect() } else { HostList::default() };
        let mut all = self.inline.iter().try_fold(all, |all, hosts| all.add(hosts))?;
        for path in &self.files {
            all = match all.add_file(&path.display().to_string(), &lines::text(path)?) {
                Ok(all) => all,
                Err(faults) => {
                    faults.to_string().lines().for_each(exit::say);
                    bail!("nothing was run, because the host list cannot be used");
                }
            };
        }
        let names =
            self.exclude.iter().try_fold(all, |all, hosts| all.exclude(hosts))?.into_names();
        ensure!(!names.is_empty(), "the list names no hosts, or only excluded ones");
        Ok(names)
    }
}
