//! What the configuration gives every command: an agent, and variables.

use verbatim_sync::{Destination, Link};
use verbatim_tests::frontend::Frontend;
use verbatim_tests::lab::Lab;

use crate::output;

#[test]
fn the_agent_is_forwarded_only_on_request() {
    let lab = Lab::new();
    let port = lab.openssh("host", "");
    lab.keygen("limited", "-t ecdsa -N ''");
    let agent = lab.agent("agent", &["id"]);
    lab.shell("SSH_AUTH_SOCK=agent ssh-add -q -H known_hosts -h 127.0.0.1 limited");
    let onward = format!(
        "ssh -F none -l lab -p {port} -o UserKnownHostsFile={} 127.0.0.1 echo onward",
        lab.path("known_hosts").display()
    );
    for link in [Link::Libssh2, Link::OpenSsh] {
        let client = Frontend::Async
            .client_on(link, lab.options().option(format!("IdentityAgent={}", agent.display())));
        assert_eq!(output(client.run("host", "echo \"<$SSH_AUTH_SOCK>\"")), "<>\n");
        let forwarding = Destination::new("host").option("ForwardAgent=yes");
        // The limited key may be used only from here, so the host is not even shown it.
        let listed = output(client.run(
            &forwarding,
            "for _ in $(seq 150); do ssh-add -L | cut -d' ' -f-2; done | uniq -c",
        ));
        assert_eq!(
            Vec::from_iter(listed.split_whitespace()),
            Vec::from_iter(format!("150 {}", lab.read("id.pub")).split_whitespace()),
            "{link:?}"
        );
        assert_eq!(output(client.run(&forwarding, &*onward)), "onward\n");
    }
}

#[test]
fn set_env_and_send_env_reach_the_command() {
    let lab = Lab::new();
    lab.openssh("host", "AcceptEnv CARGO_PKG_NAME GREETING");
    for link in [Link::Libssh2, Link::OpenSsh] {
        let options = lab
            .options()
            .option("SendEnv=CARGO_PKG_*")
            .option("SetEnv=GREETING=\"hunter 2\" OTHER=1");
        let record = Frontend::Blocking
            .client_on(link, options)
            .run("host", "echo $CARGO_PKG_NAME,$CARGO_PKG_VERSION,$OTHER,$GREETING");
        assert_eq!(output(record), "verbatim-tests,,,hunter 2\n");
    }
}
