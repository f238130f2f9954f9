//! Lists that people write, with one item on each line.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, ensure};

const MAX_SIZE: u64 = 16 << 20;

/// All of a file. `-` is stdin.
pub fn text(path: &Path) -> anyhow::Result<String> {
    let load = || {
        let source: Box<dyn Read> = if path == Path::new("-") {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path)?)
        };
        let text = io::read_to_string(source.take(MAX_SIZE + 1))?;
        ensure!(text.len() as u64 <= MAX_SIZE, "it is larger than 16 MiB");
        ensure!(!text.contains('\0'), "it is not UTF-8 text");
        Ok(text)
    };
    load().with_context(|| format!("cannot read {}", path.display()))
}

/// The lines that are not blank, trimmed.
pub fn read(path: &Path) -> anyhow::Result<Vec<String>> {
    let text = text(path)?;
    let lines = text
        .trim_start_matches('\u{feff}')
        .lines()
        .flat_map(|line| line.split('\r'))
        .map(str::trim);
    Ok(lines.filter(|line| !line.is_empty()).map(String::from).collect())
}
