//! Creating the settings' file, and changing it with its comments kept.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use toml_edit::{Array, DocumentMut, table, value};
use verbatim_audit::home;

use super::Config;

const TEMPLATE: &str = include_str!("template.toml");

/// The default file, which is written if it is missing.
pub(super) fn default() -> anyhow::Result<PathBuf> {
    let path = home::dir()?.join(".config/verbatim/mcp.toml");
    Config::create(&path).map(|()| path)
}

impl Config {
    /// Writes settings with no hosts to `path`, unless there is a file.
    pub fn create(path: &Path) -> anyhow::Result<()> {
        if path.exists() {
            return Ok(());
        }
        let made = path
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(path, TEMPLATE));
        made.with_context(|| format!("cannot create {}", path.display()))
    }

    /// Whether every host has the preset, unless it says otherwise.
    pub fn has_the_preset(&self) -> bool {
        self.rules.has_the_preset()
    }

    /// Adds `hosts` to the file, and sets the `preset` and the `ssh_config` if they are given.
    pub fn extend(
        self,
        hosts: &[String],
        preset: bool,
        ssh_config: Option<&Path>,
    ) -> anyhow::Result<Self> {
        let edit = || {
            let mut document: DocumentMut = fs::read_to_string(&self.path)?.parse()?;
            let list = document.entry("hosts").or_insert(value(Array::new())).as_array_mut();
            let list = list.context("`hosts` is no list")?;
            for host in hosts {
                if !list.iter().any(|listed| listed.as_str() == Some(host)) {
                    list.push(host);
                }
            }
            if let Some(file) = ssh_config {
                let file = if file == Path::new("none") {
                    file.into()
                } else {
                    std::path::absolute(file)?
                };
                document["ssh_config"] = value(file.to_str().context("the path is not UTF-8")?);
            }
            if preset {
                document.entry("rules").or_insert(table())["preset"] = value("read-only");
            }
            anyhow::Ok(fs::write(&self.path, document.to_string())?)
        };
        edit().with_context(|| format!("cannot change {}", self.path.display()))?;
        Self::load(Some(self.path))
    }
}
