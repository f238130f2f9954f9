//! What a process is using, from Linux's `/proc`.

use std::fs;
use std::path::Path;

use verbatim_sync::Options;

use crate::frontend::{Client, Frontend};
use crate::lab::Lab;

/// A number from a `status` file, in bytes if it is a size.
fn field(status: &str, name: &str) -> Option<u64> {
    let value = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?.trim();
    Some(
        value.trim_end_matches(" kB").parse::<u64>().ok()?
            * if value.ends_with("kB") { 1024 } else { 1 },
    )
}

/// A field of a process's status, such as `VmRSS`, `VmHWM` or `Threads`.
pub fn status(pid: u32, name: &str) -> u64 {
    field(&fs::read_to_string(format!("/proc/{pid}/status")).unwrap(), name).unwrap()
}

/// How many descriptors it has open.
pub fn descriptors(pid: u32) -> usize {
    fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}

/// One file of each of its threads.
fn per_thread(pid: u32, file: &str) -> Vec<String> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    threads.filter_map(|thread| fs::read_to_string(thread.path().join(file)).ok()).collect()
}

/// How many children it has, reaped or not.
pub fn children(pid: u32) -> usize {
    let listed = std::process::Command::new("ps")
        .args(["-o", "comm=", "--ppid", &pid.to_string()])
        .output()
        .unwrap();
    String::from_utf8(listed.stdout).unwrap().lines().filter(|&name| name != "ps").count()
}

/// How often its threads have gone to sleep or been pre-empted.
pub fn switches(pid: u32) -> u64 {
    let both = |status: &String| {
        Some(
            field(status, "voluntary_ctxt_switches")?
                + field(status, "nonvoluntary_ctxt_switches")?,
        )
    };
    per_thread(pid, "status").iter().filter_map(both).sum()
}

/// Runs the current test again as a process of its own, with the `servers` left in this one. They
/// and the test can append to `work/tally`.
pub fn alone(frontend: Frontend, servers: impl FnOnce(&Lab), test: impl FnOnce(&Client, &Path)) {
    if let Some(lab) = std::env::var_os("VERBATIM_LAB") {
        let lab = Path::new(&lab);
        return test(&frontend.client(Options::new().ssh_config(lab.join("config"))), lab);
    }
    let lab = Lab::new();
    lab.shell("install -m 666 /dev/null work/tally");
    servers(&lab);
    let ran = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap(), "--show-output"])
        .env("VERBATIM_LAB", lab.path(""))
        // Otherwise each of glibc's arenas keeps what a flood has once needed.
        .env("MALLOC_MMAP_THRESHOLD_", "65536")
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&ran.stdout);
    println!("{printed}{}", String::from_utf8_lossy(&ran.stderr));
    assert!(ran.status.success() && printed.contains("1 passed"));
}

/// This process's threads, descriptors and children.
pub fn held() -> [usize; 3] {
    let pid = std::process::id();
    // smol's pool for blocking work keeps as many threads as it has ever needed.
    let threads = per_thread(pid, "comm").iter().filter(|it| !it.starts_with("blocking-")).count();
    [threads, descriptors(pid), children(pid)]
}

/// Waits until no more is [`held`] than `before`.
pub fn returns_to(before: [usize; 3]) {
    crate::eventually(&format!("threads, descriptors and children are back to {before:?}"), || {
        held().into_iter().zip(before).all(|(now, before)| now <= before)
    });
}
