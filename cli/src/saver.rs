//! `--record`.

use std::path::{Path, PathBuf};

use anyhow::Context;
use verbatim_sync::RecordFile;
use verbatim_sync::view::View;

/// Where `--record` asks for the record to go, checked before anything runs.
pub struct Saver(Option<(PathBuf, RecordFile)>);

impl Saver {
    pub fn new(path: Option<PathBuf>) -> anyhow::Result<Self> {
        let create = |path: PathBuf| {
            RecordFile::create(&path).with_context(|| cannot_save(&path)).map(|file| (path, file))
        };
        path.map(create).transpose().map(Self)
    }

    pub fn save(self, record: View<'_>) -> anyhow::Result<()> {
        self.0.map_or(Ok(()), |(path, file)| file.save(record).with_context(|| cannot_save(&path)))
    }
}

fn cannot_save(path: &Path) -> String {
    format!("cannot save the record in {}", path.display())
}
