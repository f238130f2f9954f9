//! The conformance cases, through the Rust frontends.

use verbatim_tests::conformance;
use verbatim_tests::lab::Lab;

#[test]
fn the_blocking_frontend_conforms() {
    let lab = Lab::standard();
    conformance::check(&lab, |call| {
        let client = verbatim_sync::Client::with_options(lab.options());
        match &call.host {
            Some(host) => client.run(host, call.command()),
            None => client.run_local(call.command()),
        }
        .unwrap()
    });
}
