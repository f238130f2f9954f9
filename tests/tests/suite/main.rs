//! Both Rust frontends, against real servers.

mod budget;
mod calls;
mod conformance;
mod embedding;
mod fleet;
mod forwarding;
mod login;
mod login_cases;
mod masters;
mod pool;
mod shells;
mod silence;
mod stopping;
mod terminal;

use verbatim_sync::Record;

/// The whole stdout of a record that must be a success.
#[track_caller]
fn output(record: Record) -> String {
    record.check().unwrap_or_else(|error| panic!("{error}")).stdout.text().unwrap().into()
}
