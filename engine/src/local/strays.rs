//! A helper's descendants that a signal to its process group does not reach. Only Linux shows them.

use std::fs;

use rustix::process::{Pid, test_kill_process};

/// Each by its id and its start time, which no later process with that id shares.
#[derive(Default)]
pub(super) struct Strays(Vec<(Pid, String)>);

struct Stat {
    is_zombie: bool,
    group: String,
    started: String,
}

impl Strays {
    /// Notes the descendants of `leader` that are in another group, as under `timeout`, or are another
    /// user's, as under `sudo`. Once their parents have been killed, they could not be found.
    pub fn look_under(&mut self, leader: Pid) {
        let group = leader.to_string();
        for pid in family(leader) {
            let stray = stat(pid).filter(|it| it.group != group || test_kill_process(pid).is_err());
            self.0.extend(stray.map(|it| (pid, it.started)));
        }
    }

    pub fn any_lives(&mut self) -> bool {
        self.0.retain(|(pid, started)| {
            stat(*pid).is_some_and(|it| !it.is_zombie && it.started == *started)
        });
        !self.0.is_empty()
    }
}

/// A process and its descendants.
pub(super) fn family(first: Pid) -> Vec<Pid> {
    let (mut family, mut searched) = (vec![first], 0);
    while let Some(&parent) = family.get(searched) {
        family.extend(children(parent));
        searched += 1;
    }
    family
}

fn children(pid: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists = threads.flat_map(|thread| fs::read_to_string(thread.path().join("children")));
    let ids = String::from_iter(lists);
    ids.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)).collect()
}

fn stat(pid: Pid) -> Option<Stat> {
    let text = String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/stat")).ok()?).into_owned();
    // The fields of proc_pid_stat(5), from the third on.
    let fields = Vec::from_iter(text.rsplit_once(") ")?.1.split(' '));
    let field = |number: usize| fields.get(number - 3).map(|&it| String::from(it));
    Some(Stat { is_zombie: field(3)? == "Z", group: field(5)?, started: field(22)? })
}
