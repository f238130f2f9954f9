//! For each configuration, Verbatim and the real `ssh` client reach the same verdict.

use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use verbatim_sync::{Destination, Link, Options, PromptKind, Record};
use verbatim_tests::frontend::{Frontend, link};
use verbatim_tests::lab::Lab;
use verbatim_tests::on_both_frontends;

use crate::output;

on_both_frontends!(
    host_keys_get_the_verdict_of_ssh,
    an_unknown_host_is_remembered_only_on_request,
    configuration_means_what_it_means_to_ssh,
    every_kind_of_key_logs_in_or_says_why_not,
    agent_keys_are_tried_in_a_sensible_order,
    passwords_and_challenges_go_through_the_prompt,
    jump_hosts_and_proxies_carry_a_call,
);

/// `ok`, or the code of the error.
pub fn verdict(record: &Record) -> &str {
    record.transport_error.as_ref().map_or("ok", |error| &error.code)
}

/// Runs `true` on `host`, with `settings` ahead of the lab's hosts, through both clients.
#[track_caller]
pub fn agree(lab: &Lab, frontend: Frontend, host: &str, settings: &str, expected: &str) -> Record {
    let (config, dir) = (lab.path("case"), lab.path(""));
    let base = lab.read("config").replace(&format!("IdentityFile {}id\n", dir.display()), "");
    let key = if settings.contains("IdentityFile") { "" } else { "IdentityFile LAB/id" };
    std::fs::write(
        &config,
        format!("{settings}\nMatch all\n{key}\n{base}").replace("LAB/", dir.to_str().unwrap()),
    )
    .unwrap();
    let record = frontend.client(Options::new().ssh_config(&config)).run(host, "true");
    assert_eq!(verdict(&record), expected, "{settings}: {record}");
    let mut ssh = Command::new("ssh");
    let ssh = ssh
        .arg("-F")
        .arg(&config)
        .args(["-o", "BatchMode=yes", host, "true"])
        .stdin(Stdio::null())
        .output()
        .unwrap();
    assert_eq!(
        ssh.status.success(),
        expected == "ok",
        "{settings}: {}",
        String::from_utf8_lossy(&ssh.stderr)
    );
    record
}

fn host_keys_get_the_verdict_of_ssh(frontend: Frontend) {
    let lab = Lab::new();
    for (name, flags) in
        [("rsa", "rsa -b 2048"), ("ecdsa", "ecdsa"), ("other", "ed25519"), ("ca", "ed25519")]
    {
        lab.keygen(name, &format!("-t {flags} -N ''"));
    }
    for (name, flags) in
        [("good", "-n 127.0.0.1"), ("foreign", "-n 'elsewhere,128.*'"), ("expired", "-V -2d:-1d")]
    {
        lab.shell(&format!(
            "cp host.pub {name}.pub; ssh-keygen -q -s ca -h -I {name} {flags} {name}.pub"
        ));
        lab.openssh(name, &format!("HostCertificate {}-cert.pub", lab.path(name).display()));
    }
    let port = lab.openssh("plain", "HostKey rsa\nHostKey ecdsa");
    let name = format!("[127.0.0.1]:{port}");
    lab.append("hashed", &format!("{name} {}", lab.read("host.pub")));
    lab.shell("ssh-keygen -q -H -f hashed");

    for (host, lines, setting, expected) in [
        ("plain", "NAME HOST", "", "ok"),
        ("plain", "NAME RSA", "", "ok"),
        ("plain", "NAME ECDSA\nNAME RSA", "", "ok"),
        ("plain", "HASHED", "", "ok"),
        ("plain", "127.0.0.1 HOST", "", "ok"),
        (
            "plain",
            "# note\r\n\r\njunk line\r\nNAME ssh-ed25519 !!!\r\n \tdb,NAME\tHOST a comment\r\n",
            "",
            "ok",
        ),
        ("plain", "NAME OTHER\n[127.0.0.?]:* HOST", "", "ok"),
        ("plain", "NICKNAME HOST", "HostKeyAlias nickname", "ok"),
        ("plain", "", "NoHostAuthenticationForLocalhost yes", "ok"),
        ("plain", "", "", "host_key_unknown"),
        ("plain", "[127.0.0.1]:1 HOST", "", "host_key_unknown"),
        ("plain", "*,!*127.0.0.1* HOST", "", "host_key_unknown"),
        ("plain", "NAME HOST", "HostKeyAlias nickname", "host_key_unknown"),
        ("plain", "NAME OTHER", "", "host_key_changed"),
        ("plain", "NAME OTHER", "StrictHostKeyChecking accept-new", "host_key_changed"),
        ("plain", "NAME HOST\n@revoked * HOST", "", "host_key_revoked"),
        ("plain", "NAME RSA", "RequiredRSASize 3072", "host_key_weak"),
        ("plain", "NAME HOST", "HostKeyAlgorithms ecdsa-sha2-nistp521", "handshake_failed"),
        ("good", "@cert-authority * AUTHORITY", "", "ok"),
        ("good", "* HOST", "", "ok"),
        ("good", "@cert-authority * OTHER", "", "host_key_unknown"),
        ("good", "* AUTHORITY", "", "host_key_changed"),
        ("good", "@cert-authority * AUTHORITY\n@revoked * AUTHORITY", "", "host_key_revoked"),
        ("good", "@cert-authority * AUTHORITY\n@revoked * CERTIFICATE", "", "host_key_revoked"),
        ("foreign", "@cert-authority * AUTHORITY", "", "host_certificate_invalid"),
        ("expired", "@cert-authority * AUTHORITY", "", "host_certificate_invalid"),
        ("expired", "@cert-authority * AUTHORITY\n* HOST", "", "ok"),
    ] {
        let files = [
            ("HOST", "host.pub"),
            ("RSA", "rsa.pub"),
            ("ECDSA", "ecdsa.pub"),
            ("OTHER", "other.pub"),
            ("AUTHORITY", "ca.pub"),
            ("HASHED", "hashed"),
            ("CERTIFICATE", "good-cert.pub"),
        ];
        let fill = |word: &str| match files.iter().find(|(key, _)| word.trim_end() == *key) {
            Some((key, file)) => word.replace(key, lab.read(file).trim()),
            None if word.starts_with("NICK") => word.into(),
            None => word.replace("NAME", &name),
        };
        let filled: String = lines.split_inclusive(char::is_whitespace).map(fill).collect();
        std::fs::write(lab.path("known hosts"), filled).unwrap();
        let settings = format!(
            "UserKnownHostsFile /dev/null \"LAB/known hosts\"\n{setting}\n# {}",
            lines.escape_debug()
        );
        let record = agree(&lab, frontend, host, &settings, expected);
        if lines == "NAME OTHER" && link() == Link::OpenSsh {
            let said = record.transport_error.unwrap().diagnostics.unwrap();
            assert!(
                said.contains(&record.target.unwrap().host_key.unwrap())
                    && said.contains("known hosts:1"),
                "{said}"
            );
        } else if lines == "NAME OTHER" {
            let message = record.transport_error.unwrap().message;
            for key in ["host", "other"] {
                assert!(message.contains(
                    lab.shell(&format!("ssh-keygen -lf {key}.pub")).split(' ').nth(1).unwrap()
                ));
            }
            assert!(message.contains("line 1 of"), "{message}");
        }
    }
}

/// Options whose prompt gives these answers in turn, and the questions that it was asked.
pub fn answering(
    options: Options,
    answers: &[&str],
) -> (Options, Arc<Mutex<Vec<verbatim_sync::Prompt>>>) {
    let (asked, mut answers) = (
        Arc::<Mutex<Vec<_>>>::default(),
        Vec::from_iter(answers.iter().map(|it| it.to_string())).into_iter(),
    );
    let log = asked.clone();
    let prompt = move |prompt: &verbatim_sync::Prompt| {
        log.lock().unwrap().push(prompt.clone());
        answers.next()
    };
    (options.prompt(prompt), asked)
}

fn an_unknown_host_is_remembered_only_on_request(frontend: Frontend) {
    let lab = Lab::new();
    lab.openssh("host", "");
    let file = format!("UserKnownHostsFile {}", lab.path("new/known").display());
    for (answer, expected) in [("no", "host_key_unknown"), ("yes", "ok")] {
        assert_eq!(std::fs::read(lab.path("new/known")).unwrap_or_default(), b"");
        let (options, asked) = answering(lab.options().option(&file), &[answer]);
        let record = frontend.client(options).run("host", "true");
        assert_eq!(verdict(&record), expected);
        assert!(asked.lock().unwrap()[0].text.contains(&record.target.unwrap().host_key.unwrap()));
    }
    agree(&lab, frontend, "host", &file, "ok");

    lab.append("wrong", &format!("* {}", lab.read("id.pub")));
    agree(
        &lab,
        frontend,
        "host",
        "UserKnownHostsFile LAB/wrong absent\nStrictHostKeyChecking accept-new",
        "host_key_changed",
    );
    agree(
        &lab,
        frontend,
        "host",
        "UserKnownHostsFile /proc/unwritable\nStrictHostKeyChecking no",
        "ok",
    );

    std::fs::write(lab.path("new/known"), "# no newline").unwrap();
    agree(
        &lab,
        frontend,
        "host",
        &format!("{file}\nStrictHostKeyChecking accept-new\nHashKnownHosts yes"),
        "ok",
    );
    assert!(
        lab.read("new/known").starts_with("# no newline\n|1|")
            && lab.read("new/known").lines().count() == 2
    );
}

fn configuration_means_what_it_means_to_ssh(frontend: Frontend) {
    let lab = Lab::new();
    let port = lab.openssh("host", "");
    lab.shell("mkdir k; cp id k/lab_127.0.0.1");
    lab.append("included", &format!("Port {port}\n"));
    for (host, settings, expected) in [
        ("db", "Host db\nInclude LAB/included", "ok"),
        ("db", &format!("Match originalhost web\nUser nobody\nMatch exec true\nPort {port}"), "ok"),
        ("host", "IdentityFile LAB/k/%r_%h", "ok"),
        ("host", "HostName localhost", "ok"),
        ("host", "BindAddress 127.0.0.2", "ok"),
        (&format!("ssh://lab@db:{port}"), "", "ok"),
        ("stranger@host", "", "auth_failed"),
        ("host", "AddressFamily inet6", "name_not_found"),
        ("host", "PubkeyAuthentication no", "auth_failed"),
        ("host", "PubkeyAcceptedAlgorithms rsa-sha2-512", "auth_failed"),
        ("host", "Nonsense yes", "bad_config"),
    ] {
        agree(&lab, frontend, host, settings, expected);
    }

    let client = frontend.client(lab.options());
    let explicit =
        Destination::new("anything").port(port).user("lab").identity(lab.path("k/lab_127.0.0.1"));
    let target = client.run(explicit, "true").check().unwrap().target.unwrap();
    assert_eq!(
        (target.alias.unwrap(), target.host.unwrap(), target.port),
        ("anything".into(), "127.0.0.1".into(), Some(port))
    );
    for setting in ["KnownHostsCommand", "RevokedHostKeys", "BindInterface"] {
        let error = frontend
            .client_on(Link::Libssh2, lab.options())
            .run(Destination::new("host").option(format!("{setting}=/bin/true")), "true")
            .transport_error
            .unwrap();
        assert!(error.code == "unsupported_setting" && error.message.contains(setting), "{error}");
    }
    let error =
        client.run(Destination::new("host").option("Nonsense=1"), "true").transport_error.unwrap();
    assert!(error.diagnostics.unwrap().contains("nonsense"));
}

fn every_kind_of_key_logs_in_or_says_why_not(frontend: Frontend) {
    let lab = Lab::new();
    lab.keygen("ca", "-t ed25519 -N ''");
    lab.openssh("host", &format!("TrustedUserCAKeys {}", lab.path("ca.pub").display()));
    let kinds = [
        "ed25519",
        "ecdsa",
        "ecdsa -b 521",
        "rsa -b 2048",
        "rsa -b 2048 -m PEM",
        "ecdsa -m PEM",
        "rsa -b 2048 -m PKCS8",
    ];
    for (index, kind) in kinds.into_iter().enumerate() {
        let (open, locked) = (format!("open{index}"), format!("locked{index}"));
        lab.keygen(&open, &format!("-t {kind} -N ''"));
        lab.shell(&format!(
            "cp {open} {locked}; ssh-keygen -q -p -a 2 -N sesame {} -f {locked}",
            kind.find("-m").map_or("", |at| &kind[at..])
        ));
        agree(&lab, frontend, "host", &format!("IdentityFile LAB/{open}"), "auth_failed");
        lab.shell(&format!("ssh-keygen -q -s ca -I user -n lab {open}.pub"));
        agree(&lab, frontend, "host", &format!("IdentityFile LAB/{open}"), "ok");
        lab.shell(&format!("rm {open}-cert.pub"));
        lab.authorize(&lab.read(&format!("{open}.pub")));
        agree(&lab, frontend, "host", &format!("IdentityFile LAB/{open}"), "ok");
        agree(&lab, frontend, "host", &format!("IdentityFile LAB/{locked}"), "passphrase_needed");
        for (answers, expected) in
            [(&["wrong", "sesame"][..], "ok"), (&["wrong"; 3], "passphrase_wrong")]
        {
            let (options, asked) = answering(Options::new().ssh_config(lab.path("case")), answers);
            let record = frontend.client(options).run("host", "true");
            assert_eq!(
                (verdict(&record), asked.lock().unwrap().len()),
                (expected, answers.len()),
                "{kind}: {record}"
            );
        }
    }
    let options = Options::new().ssh_config(lab.path("case"));
    let (options, asked) = answering(options, &["wrong", "sesame"]);
    let hosts = ["host", "lab@host", "ssh://host"];
    let records =
        frontend.client(options).run_many(&hosts, &verbatim_sync::Command::shell("true"), 3, 3);
    assert!(records.iter().all(|(_, record)| record.success()) && asked.lock().unwrap().len() == 2);

    lab.shell("install -m 644 id exposed; install -m 600 config junk");
    for (key, expected) in
        [("missing", "key_not_found"), ("exposed", "key_exposed"), ("junk", "key_invalid")]
    {
        agree(&lab, frontend, "host", &format!("IdentityFile LAB/{key}"), expected);
    }
}

fn agent_keys_are_tried_in_a_sensible_order(frontend: Frontend) {
    let lab = Lab::new();
    lab.openssh("host", "");
    lab.openssh("strict", "MaxAuthTries 3");
    let names = ["a", "b", "c", "d", "e", "right"];
    for name in names {
        lab.keygen(name, if name == "right" { "-t rsa -b 2048 -N ''" } else { "-t ecdsa -N ''" });
    }
    lab.authorize(&lab.read("right.pub"));
    lab.agent("agent", &names);
    lab.shell("rm right");
    let agree = |host, settings: &str, expected| {
        agree(&lab, frontend, host, &format!("IdentityAgent LAB/agent\n{settings}"), expected)
    };
    agree("host", "IdentityFile none", "ok");
    agree("strict", "IdentityFile LAB/right.pub", "ok");
    agree("host", "IdentityFile LAB/a\nIdentitiesOnly yes", "auth_failed");
    let said =
        agree("strict", "IdentityFile none", "disconnected").transport_error.unwrap().diagnostics;
    assert_eq!(said.unwrap(), "Too many authentication failures");

    // Here `ssh` would use up its tries on the agent.
    let options = lab.options().option(format!("IdentityAgent={}", lab.path("agent").display()));
    let client = frontend.client_on(Link::Auto, options);
    output(client.run("strict", "true"));
}

fn passwords_and_challenges_go_through_the_prompt(frontend: Frontend) {
    let lab = Lab::new();
    lab.scripted("host");
    for (user, kind) in [
        ("password", PromptKind::Password),
        ("challenge", PromptKind::Challenge),
        ("two-factor", PromptKind::Challenge),
    ] {
        for (answers, expected) in
            [(&["hunter2", "sesame"][..], "ok"), (&["hunter2"; 3], "auth_failed")]
        {
            let (options, asked) = answering(lab.options(), answers);
            let record = frontend.client(options).run(format!("{user}@host"), "status 0; close");
            let asked = asked.lock().unwrap();
            assert_eq!(
                (verdict(&record), asked.len()),
                (expected, answers.len()),
                "{user}: {record}"
            );
            assert!(asked.iter().all(|it| it.kind == kind
                && !it.echo
                && it.text.contains(user)
                && !it.text.contains('\x1b')));
            assert!(!record.to_json().contains("hunter2"));
            assert_eq!(record.to_string().contains("refused the password"), expected != "ok");
        }
        assert_eq!(
            verdict(&frontend.client(lab.options()).run(format!("{user}@host"), "close")),
            "auth_failed"
        );
    }
}

fn jump_hosts_and_proxies_carry_a_call(frontend: Frontend) {
    let lab = Lab::new();
    let ports = ["a", "b", "host"].map(|alias| lab.openssh(alias, "RekeyLimit 1M"));
    lab.openssh("closed", "AllowTcpForwarding no");
    for (settings, expected) in [
        ("Host host\nProxyJump closed", "jump_failed"),
        ("Host host\nProxyJump stranger@a", "auth_failed"),
        ("Host host\nProxyJump a\nHost a\nUserKnownHostsFile /dev/null", "host_key_unknown"),
        ("Host host\nProxyJump b\nHost b\nProxyJump a", "ok"),
        ("Host host\nProxyCommand ssh -F LAB/config -W %h:%p a", "ok"),
    ] {
        agree(&lab, frontend, "host", settings, expected);
    }
    let broken =
        agree(&lab, frontend, "host", "ProxyCommand sh -c 'echo no route >&2'", "turned_away");
    let said = broken.transport_error.unwrap().diagnostics.unwrap();
    assert_eq!(broken.stderr.bytes_seen, Some(0));
    assert!(
        said == "no route" || link() == Link::OpenSsh && said.lines().any(|it| it == "no route")
    );

    let (client, input) = (frontend.client(lab.options()), verbatim_tests::noise(20 << 20));
    let record = client.run(
        Destination::new("host").jump("a,b"),
        verbatim_sync::Command::new("cat").input(input.clone()),
    );
    assert!(record.stdout.bytes().unwrap() == input);
    let jumps = record.target.unwrap().jumps;
    assert_eq!(Vec::from_iter(jumps.iter().map(|hop| hop.port.unwrap())), ports[..2]);
    assert!(jumps.iter().all(|hop| hop.host_key.is_some() == (link() != Link::OpenSsh)));
    client.close();

    lab.host("circle", 1, "ProxyJump round");
    lab.host("round", 1, "ProxyJump circle");
    assert_eq!(verdict(&frontend.client(lab.options()).run("circle", "true")), "jump_loop");
}
