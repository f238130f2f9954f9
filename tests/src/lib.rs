//! Throwaway servers on loopback, and the cases that every frontend and binding must pass.

pub mod conformance;
pub mod frontend;
pub mod lab;
pub mod usage;

use std::time::{Duration, Instant};

/// Waits for something that another process or thread is about to bring about.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Whether no process has this id, not even one that has yet to be reaped by us.
pub fn is_gone(pid: &str) -> bool {
    let ps = std::process::Command::new("ps")
        .args(["-o", "stat=,ppid=", "-p", pid.trim()])
        .output()
        .unwrap();
    let state = String::from_utf8(ps.stdout).unwrap();
    // An orphan's remains are its new parent's business.
    state.trim().is_empty()
        || state.starts_with('Z') && !state.contains(&format!(" {}", std::process::id()))
}

/// Bytes that do not repeat, so that a lost or swapped piece shows.
pub fn noise(length: usize) -> Vec<u8> {
    let word = |index: u64| index.wrapping_mul(0x9e37_79b9_7f4a_7c15).to_le_bytes();
    let mut bytes: Vec<u8> = (1..=length.div_ceil(8) as u64).flat_map(word).collect();
    bytes.truncate(length);
    bytes
}

/// Random numbers from a seed.
pub struct Dice(pub u64);

impl Dice {
    /// A number below `sides`.
    pub fn roll(&mut self, sides: u64) -> u64 {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) % sides
    }
}
