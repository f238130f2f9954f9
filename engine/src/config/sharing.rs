//! `ControlPath`, `ControlMaster` and `ControlPersist`.

use std::path::PathBuf;

use super::values::Values;

/// How long a master stays once it is unused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Persist {
    No,
    Seconds(u64),
    Forever,
}

/// Where a master that others share would be.
#[derive(Clone, Debug)]
pub(crate) struct Sharing {
    pub path: PathBuf,
    /// Whether to start one if there is none.
    pub starts: bool,
    pub persist: Persist,
}

impl Sharing {
    pub(super) fn of(values: &Values) -> Option<Self> {
        let persist = match values.text("controlpersist").unwrap_or("no") {
            "no" => Persist::No,
            time => time.parse().map_or(Persist::Forever, Persist::Seconds),
        };
        // A master that asks before each use would ask through our login's prompt, which has gone by then.
        let starts = matches!(values.text("controlmaster"), Some("true" | "yes" | "auto"));
        Some(Self { path: values.text("controlpath")?.into(), starts, persist })
    }
}
