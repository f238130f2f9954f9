//! Runs the conformance cases through bindings, and compares their records with Rust's.
//!
//! Each argument is the shell line of a driver, which reads one call as JSON and prints its record.

use std::path::Path;
use std::process::{Command, Stdio};

use verbatim_tests::conformance::{Call, check, through};
use verbatim_tests::frontend::Frontend;
use verbatim_tests::lab::Lab;

fn main() {
    let lab = Lab::standard();
    let expected = check(&lab, through(Frontend::Blocking));
    for driver in std::env::args().skip(1) {
        let facts = check(&lab, |call: &Call| {
            let mut child = Command::new("sh")
                .args(["-c", &driver])
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            serde_json::to_writer(child.stdin.take().unwrap(), call).unwrap();
            let printed = child.wait_with_output().unwrap().stdout;
            verbatim_sync::read_record(&printed[..], call.spool_dir.as_deref().map(Path::new))
                .expect(&driver)
        });
        facts.iter().for_each(|(case, facts)| {
            assert_eq!(facts, &expected[case], "{case}, through {driver}")
        });
        println!("{driver}\nconformance: {} passed, 0 failed", facts.len());
    }
}
