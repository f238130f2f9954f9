//! Logins at the edge of what libssh2 can do. Under `auto`, each has the verdict of `ssh`.

use std::time::Duration;

use verbatim_sync::{Client, Command, Destination, Link, LinkKind, Options, PromptKind, Record};
use verbatim_tests::frontend::{Frontend, link};
use verbatim_tests::lab::{Clock, Lab, ssh_version};

use crate::login::{agree, answering, verdict};
use crate::output;

const LINKS: [Link; 2] = [Link::Libssh2, Link::OpenSsh];

fn run(link: Link, options: Options, host: impl Into<Destination>, line: &str) -> Record {
    Frontend::Blocking.client_on(link, options).run(host, line)
}

fn link_of(record: &Record) -> LinkKind {
    record.target.clone().unwrap().link.unwrap()
}

/// Both clients log in with these `settings`, which libssh2 alone fails on with the code `alone`.
#[track_caller]
fn needs_openssh(lab: &Lab, host: &str, settings: &str, alone: &str) {
    assert_eq!(
        link_of(&agree(lab, Frontend::Blocking, host, settings, "ok")),
        LinkKind::OpenSsh,
        "{settings}"
    );
    let record = run(Link::Libssh2, Options::new().ssh_config(lab.path("case")), host, "true");
    assert_eq!(verdict(&record), alone, "{settings}: {record}");
    assert!(alone == "ok" || record.to_string().contains("OpenSSH link"), "{record}");
}

#[test]
fn algorithms_that_libssh2_lacks_go_through_openssh() {
    let lab = Lab::new();
    lab.keygen("rsa", "-t rsa -b 2048 -N ''");
    lab.append("known_hosts", &format!("* {}", lab.read("rsa.pub")));
    lab.authorize(&lab.read("rsa.pub"));
    let agent = "IdentityAgent LAB/agent\nIdentityFile LAB/rsa.pub";
    lab.agent("agent", &["rsa"]);
    for (index, (both, client, alone)) in [
        ("KexAlgorithms diffie-hellman-group14-sha1", "", "handshake_failed"),
        ("KexAlgorithms sntrup761x25519-sha512@openssh.com", "", "handshake_failed"),
        ("Ciphers aes128-ctr\nMACs hmac-sha1", "", "handshake_failed"),
        ("Ciphers aes128-ctr\nMACs umac-128-etm@openssh.com", "", "handshake_failed"),
        ("HostKeyAlgorithms ssh-rsa", "", "handshake_failed"),
        ("PubkeyAcceptedAlgorithms ssh-rsa", "IdentityFile LAB/rsa", "key_invalid"),
        ("PubkeyAcceptedAlgorithms ssh-rsa", agent, "key_unsupported"),
    ]
    .into_iter()
    .enumerate()
    {
        let host = format!("host{index}");
        lab.openssh(&host, &format!("HostKey rsa\n{both}"));
        needs_openssh(&lab, &host, &format!("{both}\n{client}"), alone);
    }

    lab.openssh("sha256", "PubkeyAcceptedAlgorithms rsa-sha2-256");
    for key in ["IdentityFile LAB/rsa", agent] {
        let settings = format!("PubkeyAcceptedAlgorithms rsa-sha2-256\n{key}");
        agree(&lab, Frontend::Blocking, "sha256", &settings, "ok");
        output(run(Link::Libssh2, Options::new().ssh_config(lab.path("case")), "sha256", "true"));
        // The server would take SHA-1, which the client's default forbids.
        agree(&lab, Frontend::Blocking, "host5", key, "auth_failed");
    }
}

#[test]
fn settings_that_libssh2_lacks_go_through_openssh() {
    let lab = Lab::new();
    lab.openssh("host", "");
    lab.append("pass.py", "import socket, sys\nlink = socket.create_connection((sys.argv[1], sys.argv[2]))\nsocket.send_fds(socket.socket(fileno=1), [b'x'], [link.fileno()])\n");
    for (settings, alone) in [
        (
            "KnownHostsCommand /bin/cat LAB/known_hosts\nUserKnownHostsFile /dev/null",
            "unsupported_setting",
        ),
        ("ProxyUseFdpass yes\nProxyCommand python3 LAB/pass.py %h %p", "unsupported_setting"),
        ("RevokedHostKeys LAB/id.pub", "unsupported_setting"),
        ("Compression yes", "ok"),
        ("RekeyLimit 1M", "ok"),
    ] {
        needs_openssh(&lab, "host", settings, alone);
    }
    agree(&lab, Frontend::Blocking, "host", "RevokedHostKeys LAB/host.pub", "host_key_revoked");
    let asked_for = run(Link::Libssh2, lab.options().option("Compression=yes"), "host", "true");
    assert_eq!(verdict(&asked_for), "unsupported_setting");
    for settings in ["", "ControlPath LAB/absent", "SendEnv LANG\nSetEnv A=b\nLocalForward 1 h:1"] {
        agree(&lab, Frontend::Blocking, "host", settings, "ok");
        let record = run(Link::Auto, Options::new().ssh_config(lab.path("case")), "host", "true");
        assert_eq!((link_of(&record), record.success()), (LinkKind::Libssh2, true), "{settings}");
    }
}

#[test]
fn a_key_that_the_agent_limits_to_a_host_goes_through_openssh() {
    let lab = Lab::new();
    lab.openssh("host", "");
    lab.agent("agent", &["-H known_hosts -h 127.0.0.1 id"]);
    needs_openssh(&lab, "host", "IdentityAgent LAB/agent\nIdentityFile none", "agent_failed");
}

#[test]
fn nothing_is_tried_again_after_a_refusal_or_a_question() {
    let lab = Lab::new();
    lab.openssh("host", "LogLevel VERBOSE\nPasswordAuthentication yes");
    lab.openssh("old", "KexAlgorithms diffie-hellman-group14-sha1");
    lab.keygen("stranger", "-t ed25519 -N ''");
    lab.append("wrong", &format!("* {}", lab.read("id.pub")));
    let connections = || lab.read("host.log").matches("Connection from").count();
    let changed = format!("UserKnownHostsFile={}", lab.path("wrong").display());
    for (setting, answers, expected) in [
        (&*changed, &[][..], "host_key_changed"),
        ("PubkeyAuthentication=no", &["a", "b", "c"], "auth_failed"),
    ] {
        for link in [Link::Auto, Link::OpenSsh] {
            let (before, (options, asked)) =
                (connections(), answering(lab.options().option(setting), answers));
            let record = run(link, options.option("StrictHostKeyChecking=no"), "host", "true");
            let counts = (connections() - before, asked.lock().unwrap().len());
            assert_eq!((verdict(&record), counts), (expected, (1, answers.len())), "{record}");
        }
    }

    // The password of the jump host has been typed by the time that the lack shows.
    lab.append("hosts", "Host host\nPubkeyAuthentication no\nHost old\nProxyJump host\nKexAlgorithms +diffie-hellman-group14-sha1\n");
    for (link, expected) in [(Link::Auto, "handshake_failed"), (Link::OpenSsh, "ok")] {
        let (options, asked) = answering(lab.options(), &["sesame"; 2]);
        let record = run(link, options, "old", "true");
        assert_eq!((verdict(&record), asked.lock().unwrap().len()), (expected, 1), "{record}");
    }
}

#[test]
fn several_factors_are_each_asked_for_once() {
    let lab = Lab::new();
    lab.keygen("second", "-t ecdsa -N ''");
    lab.authorize(&lab.read("second.pub"));
    for (index, methods) in
        ["password,publickey", "publickey,password,publickey", "publickey,password\nMaxAuthTries 1"]
            .into_iter()
            .enumerate()
    {
        let host = format!("host{index}");
        lab.openssh(&host, &format!("PasswordAuthentication yes\nAuthenticationMethods {methods}"));
        for link in LINKS {
            let (options, asked) = answering(lab.options(), &["sesame"; 3]);
            let destination = Destination::new(&host).identity(lab.path("second"));
            let record = run(link, options, destination, "true");
            let kinds =
                Vec::from_iter(asked.lock().unwrap().iter().map(|it| (it.kind, it.user.clone())));
            assert_eq!(
                (verdict(&record), kinds),
                ("ok", vec![(PromptKind::Password, "lab".into())]),
                "{methods}: {record}"
            );
        }
    }
}

#[test]
fn what_the_server_says_while_logging_in_is_kept() {
    let lab = Lab::new();
    lab.rogue("host");
    for link in LINKS {
        for (user, answers, code, said) in [
            ("suspended", &[][..], "disconnected", "This account is suspended."),
            ("instructed", &[], "auth_failed", "Enrol a second factor first."),
            ("expired", &["sesame"], "password_expired", "Your password has expired."),
        ] {
            let record =
                run(link, answering(lab.options(), answers).0, format!("{user}@host"), "close");
            let error = record.transport_error.unwrap();
            assert!(
                error.code == code && error.diagnostics.clone().unwrap().contains(said),
                "{link:?}: {error}"
            );
            assert!(!error.message.contains("too many keys"), "{error}");
        }
        let (options, asked) = answering(lab.options(), &["sesame", "fresh", "fresh"]);
        output(run(link, options, "expired@host", "status 0; close"));
        assert_eq!(asked.lock().unwrap().len(), 3);
    }
}

#[test]
fn a_sign_in_link_is_waited_for() {
    let (lab, clock) = (Lab::new(), Clock::default());
    lab.rogue("host");
    let engine = clock.engine(lab.options());
    let call = engine.start("sign-in@host".into(), "status 0; close".into(), false).unwrap();
    std::thread::sleep(Duration::from_secs(2));
    clock.skip(75);
    output(Clock::record(&call));
}

#[test]
fn a_question_without_an_answer_names_the_cause() {
    let lab = Lab::new();
    lab.scripted("host");
    for link in LINKS {
        let panicking = lab.options().prompt(|_| std::panic::resume_unwind(Box::new(())));
        for (options, code, cause) in [
            (lab.options(), "auth_failed", "needs a terminal"),
            (
                answering(lab.options(), &["sesame"]).0.option("BatchMode=yes"),
                "auth_failed",
                "BatchMode",
            ),
            (answering(lab.options(), &[]).0, "auth_failed", "declined"),
            (
                lab.options().try_prompt(|_| Err("the vault is sealed".into())),
                "prompt_failed",
                "the vault is sealed",
            ),
            (panicking, "prompt_failed", "panicked"),
        ] {
            let error = run(link, options, "password@host", "close").transport_error.unwrap();
            assert!(error.code == code && error.message.contains(cause), "{link:?}: {error}");
        }
    }
}

#[test]
fn a_host_certificate_must_name_the_host() {
    let lab = Lab::new();
    lab.keygen("ca", "-t ed25519 -N ''");
    std::fs::write(lab.path("known_hosts"), format!("@cert-authority * {}", lab.read("ca.pub")))
        .unwrap();
    for (name, flags) in [("nameless", ""), ("wildcard", "-n '127.*'")] {
        lab.shell(&format!(
            "cp host.pub {name}.pub; ssh-keygen -q -s ca -h -I {name} {flags} {name}.pub"
        ));
        lab.openssh(name, &format!("HostCertificate {}-cert.pub", lab.path(name).display()));
    }
    let wildcard = if ssh_version() >= (10, 3) { "ok" } else { "host_certificate_invalid" };
    agree(&lab, Frontend::Blocking, "wildcard", "", wildcard);
    let shared = [
        "ControlMaster=auto".into(),
        format!("ControlPath={}", lab.path("s").display()),
        "ControlPersist=yes".into(),
    ];
    for (link, settings) in [
        (Link::Libssh2, &[][..]),
        (Link::OpenSsh, &[]),
        (Link::Auto, &shared),
        (Link::Auto, &shared),
    ] {
        let record =
            run(link, settings.iter().fold(lab.options(), Options::option), "nameless", "true");
        assert_eq!(verdict(&record), "host_certificate_invalid", "{link:?}: {record}");
    }
    verbatim_tests::eventually("no master is left", || lab.masters().is_empty());
}

#[test]
fn match_sees_the_session_as_it_does_for_ssh() {
    let lab = Lab::new();
    let (first, second) = (lab.openssh("host", ""), lab.openssh("other", ""));
    lab.account("deploy", "sh", first);
    let settings = format!(
        "Match command \"*special*\"\nPort {second}\nMatch sessiontype exec\nUser deploy\nMatch sessiontype none\nUser nobody"
    );
    if ssh_version() < (10, 0) {
        agree(&lab, Frontend::Blocking, "host", &settings, "bad_config");
        return;
    }
    agree(&lab, Frontend::Blocking, "host", &settings, "ok");
    for link in LINKS {
        let client = Client::with_options(Options::new().ssh_config(lab.path("case")).link(link));
        for (word, port) in
            [("plain", first), ("special", second), ("again", first), ("special too", second)]
        {
            let line = format!("echo $USER ${{SSH_CONNECTION##* }} # {word}");
            let record = client.run("host", &*line).unwrap();
            let target = record.target.clone().unwrap();
            assert_eq!((target.user.unwrap(), target.port), ("deploy".into(), Some(port)));
            assert_eq!(output(record), format!("deploy {port}\n"));
        }
        let special = Command::shell("true special");
        let resolved = client.resolve_for("host", &special).unwrap();
        assert_eq!(resolved.target.port, Some(second));
        output(client.run(&resolved.destination, &special).unwrap());
        assert_eq!(verdict(&client.run(&resolved.destination, "true").unwrap()), "config_changed");
    }
    // One for `ssh`, the case itself, and each link's plain calls together.
    assert_eq!(lab.logins("host"), 4);
}

#[test]
fn a_resolved_destination_never_follows_a_changed_configuration() {
    let lab = Lab::new();
    let (first, second) = (lab.openssh("host", ""), lab.openssh("other", ""));
    for (link, expected) in [(Link::Libssh2, "ok"), (Link::OpenSsh, "config_changed")] {
        let point_to = |port| std::fs::write(lab.path("hosts"), format!("Port {port}\n")).unwrap();
        point_to(first);
        let client = Client::with_options(lab.options().link(link));
        let resolved = client.resolve("host").unwrap();
        point_to(second);
        assert_eq!(verdict(&client.run(resolved.destination, "true").unwrap()), expected);
    }
    assert_eq!(lab.logins("other"), 0);
}

#[test]
fn key_files_as_people_keep_them() {
    let lab = Lab::new();
    lab.openssh("host", "");
    lab.shell("(cat id; echo a note; cat id.pub) > noted; chmod 600 noted; cp id des; ssh-keygen -qp -a 2 -Z 3des-cbc -N sesame -f des");
    lab.shell("cp id relocked; ssh-keygen -qp -a 2 -N other -f relocked");
    agree(&lab, Frontend::Blocking, "host", "IdentityFile LAB/noted", "ok");
    for link in LINKS {
        lab.shell("cp des key");
        agree(&lab, Frontend::Blocking, "host", "IdentityFile LAB/key", "passphrase_needed");
        let (options, asked) =
            answering(Options::new().ssh_config(lab.path("case")), &["sesame", "other"]);
        let client = Frontend::Blocking.client_on(link, options);
        output(client.run("host", "true"));
        output(client.run("lab@host", "true"));
        assert_eq!(asked.lock().unwrap().len(), 1);
        lab.shell("cp relocked key");
        output(client.run(Destination::new("host").option("ConnectTimeout=59"), "true"));
        assert_eq!(asked.lock().unwrap().len(), 2);
    }
}

#[test]
fn tinyssh_and_a_jump_user_with_a_colon() {
    let lab = Lab::new();
    let _home = lab.tinyssh("tiny");
    agree(&lab, Frontend::Blocking, "tiny", "", "ok");
    let client = Frontend::Blocking.client(lab.options());
    for _ in 0..3 {
        let record = client.run(
            "tiny",
            Command::shell("cat; echo err >&2; exit 3").input(verbatim_tests::noise(3 << 20)),
        );
        assert_eq!(
            (record.conclusive_status(), record.stdout.data.len(), &*record.stderr.data),
            (Some(3), 3 << 20, &b"err\n"[..]),
            "{record}"
        );
    }

    let port = lab.openssh("host", "");
    let resolved = Client::with_options(lab.options().link(link()))
        .resolve(Destination::new("host").jump(format!("ann:db1@box:{port}")));
    let jump = resolved.unwrap().target.jumps.remove(0);
    assert_eq!((jump.user.unwrap(), jump.port), ("ann:db1".into(), Some(port)));
}
