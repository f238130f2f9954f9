//! The flags of a connection.

use verbatim_tests::eventually;

use crate::{VERBATIM, expect, lab, shell, text};

#[test]
fn everyday_flags_are_taken_and_the_rest_refused_by_name() {
    let lab = lab();
    lab.agent("agent", &["id"]);
    lab.openssh("kerberos", "GSSAPIAuthentication yes");
    let link = |flags: &str| format!("run --json {flags} host true | jq -r .target.link");
    let agent = |flags: &str| {
        format!("run -o IdentityAgent=$PWD/agent {flags} host 'ssh-add -l 2>/dev/null | wc -l'")
    };
    expect(
        &lab,
        &[
            (&link("-qTxa4 -oRequestTTY=no -oPermitLocalCommand=no"), 0, "libssh2\n", ""),
            (&link("-C"), 0, "openssh\n", ""),
            (&link("--link OpenSSH"), 0, "openssh\n", ""),
            (
                "KRB5CCNAME=none run --json -o GSSAPIAuthentication=yes kerberos true | jq -r .target.link",
                0,
                "openssh\n",
                "",
            ),
            (&agent("-A"), 0, "1\n", ""),
            (&agent("-A --link libssh2"), 0, "1\n", ""),
            (&agent("-A -a"), 0, "0\n", ""),
            ("run -6 host true", 255, "", "AddressFamily"),
            ("run -G ann@host | cut -d' ' -f1", 0, "ann@127.0.0.1\n", ""),
            ("run -L 1:h:1 host true", 255, "", "'-L'"),
            ("run -t host true", 255, "", "'-t'"),
            ("run -o 'localforward 1 h:1' host true", 255, "", "LocalForward has no meaning"),
            ("run --link libssh2 -C host true", 255, "", "Compression needs the OpenSSH link"),
            ("run --link libssh2 --reuse host true", 255, "", "reuse needs the OpenSSH link"),
            ("run --link telnet host true", 255, "", "auto, libssh2 or openssh"),
            ("run host", 255, "", "<COMMAND>"),
            (
                "PATH= verbatim run -F none --link openssh 127.0.0.1 true",
                255,
                "",
                "`ssh` is not installed",
            ),
        ],
    );
}

#[test]
fn git_works_with_every_form_of_url() {
    let lab = lab();
    let port = lab.openssh("server", "AcceptEnv GIT_PROTOCOL");
    lab.shell("git init -q home/repo; git -C home/repo -c user.name=a -c user.email=a@b commit -q --allow-empty -m first; chown -R --reference=home home/repo");
    let path = lab.path("home/repo").display().to_string();
    for url in [
        "server:repo".into(),
        format!("lab@server:{path}"),
        format!("ssh://lab@anything:{port}{path}"),
        "ssh://server/~/repo".into(),
    ] {
        let clone = format!(
            "rm -rf clone; GIT_TRACE_PACKET=$PWD/packets GIT_SSH_COMMAND=\"{VERBATIM} run -F $PWD/config\" git clone -q {url} clone && git -C clone log --format=%s"
        );
        expect(&lab, &[(&clone, 0, "first\n", "")]);
    }
    assert!(lab.read("packets").contains("version 2"));
}

#[test]
fn banners_are_shown_and_the_trace_has_no_secret() {
    let lab = lab();
    lab.append("banner", "Authorised use only\x1b[2J\n");
    lab.openssh(
        "guarded",
        &format!(
            "PasswordAuthentication yes\nAuthenticationMethods publickey,password\nBanner {}",
            lab.path("banner").display()
        ),
    );
    lab.shell(
        "printf '#!/bin/sh\\necho \"$1\" >> asked; echo sesame\\n' > askpass; chmod +x askpass",
    );
    for link in ["libssh2", "openssh"] {
        let stderr = |flags: &str| {
            let line = format!(
                "SSH_ASKPASS=$PWD/askpass SSH_ASKPASS_REQUIRE=force run --link {link} {flags} guarded echo in"
            );
            let output = shell(&lab, &line);
            assert_eq!(text(&output.stdout), "in\n", "{}", text(&output.stderr));
            String::from_utf8(output.stderr).unwrap()
        };
        let banner = stderr("");
        assert!(
            banner.starts_with("verbatim: guarded: Authorised use only\\")
                && banner.lines().count() == 1,
            "{banner}"
        );
        assert_eq!([stderr("-q"), stderr("-o LogLevel=ERROR")], ["", ""]);
        let trace = stderr("-v -o SetEnv=TOKEN=hunter2");
        let key = lab.shell("ssh-keygen -lf id.pub | cut -d' ' -f2");
        for part in [&*format!("link: {link}"), "127.0.0.1", key.trim(), "part", "password"] {
            assert!(trace.contains(part), "{part}: {trace}");
        }
        assert!(
            !["sesame", "hunter2", "\x1b"].iter().any(|secret| trace.contains(secret)),
            "{trace}"
        );
    }
    assert_eq!(lab.read("asked").lines().count(), 8);
}

#[test]
fn reuse_logs_in_once_and_then_leaves() {
    let lab = lab();
    let run = format!("{VERBATIM} run -F $PWD/config");
    expect(
        &lab,
        &[(
            &format!(
                "seq 8 | xargs -P8 -I% {run} --reuse host echo % | sort | xargs; {run} --reuse host echo again"
            ),
            0,
            "1 2 3 4 5 6 7 8\nagain\n",
            "",
        )],
    );
    assert_eq!((lab.logins("host"), lab.masters().len()), (1, 1));
    expect(&lab, &[(&format!("{run} host true; {run} --reuse=0 host true"), 0, "", "")]);
    eventually("the login has closed", || lab.masters().is_empty());
    assert_eq!(lab.logins("host"), 2);

    // More calls at once than the server allows on a connection, and the master still expires.
    expect(
        &lab,
        &[(
            &format!("seq 14 | xargs -P14 -I% {run} --reuse=2s host 'sleep 2; echo %' | wc -l"),
            0,
            "14\n",
            "",
        )],
    );
    eventually("the login has expired", || lab.masters().is_empty());
}

#[test]
fn a_private_master_does_not_outlive_a_kill() {
    let lab = lab();
    lab.host("mute", 1, "ProxyCommand sleep 40");
    lab.shell("mkdir run");
    for host in ["host", "mute"] {
        let line = format!(
            "XDG_RUNTIME_DIR=$PWD/run {VERBATIM} run -F $PWD/config --link openssh {host} 'touch ../work/up; sleep 40' >/dev/null 2>&1 & echo $!"
        );
        let id = String::from_utf8(shell(&lab, &line).stdout).unwrap();
        eventually("it is under way", || {
            lab.masters().len() == 2 && (host == "mute" || lab.path("work/up").exists())
        });
        lab.shell(&format!("kill -9 {id}"));
        eventually("all is gone", || lab.masters().is_empty() && lab.shell("ls run").is_empty());
    }
}

#[test]
fn a_proxy_command_runs_in_the_users_shell() {
    let lab = lab();
    let proxy = "-o 'ProxyCommand=ssh -F config -W %h:%p $(cat <(echo host))'";
    for link in ["libssh2", "openssh"] {
        expect(
            &lab,
            &[(&format!("SHELL=/bin/bash run --link {link} {proxy} host echo in"), 0, "in\n", "")],
        );
    }
}

#[test]
fn the_first_user_and_port_count_as_for_ssh() {
    let lab = lab();
    for flags in [
        "-o User=bob ann@host",
        "-o user=bob -l ann host",
        "-l bob -l ann host",
        "-l bob -oUser=ann host",
        "-o 'Port 2' -p 1 host",
        "-p 2 -p 1 host",
        "-oPort=2 ssh://host:1",
    ] {
        let theirs = lab.shell(&format!(
            "ssh -GF config {flags} | awk '/^user /{{u=$2}} /^port /{{print u, $2}}'"
        ));
        expect(
            &lab,
            &[(&format!("run -G {flags} | awk -F'[@ ]' '{{print $1, $4}}'"), 0, &theirs, "")],
        );
    }
}

#[test]
fn a_login_is_reused_only_where_a_new_one_would_be_the_same() {
    let lab = lab();
    for name in ["one", "two"] {
        lab.agent(name, &["id"]);
    }
    let ports = ["a", "b"].map(|name| lab.openssh(name, ""));
    lab.host("proxied", ports[0], "ProxyCommand sh -c 'exec ssh -F config -W 127.0.0.1:$TO host'");
    let line = "for agent in one two one; do
        SSH_AUTH_SOCK=$PWD/$agent run --reuse=2s -o IdentityAgent=SSH_AUTH_SOCK a true; done";
    expect(&lab, &[(line, 0, "", "")]);
    assert_eq!(lab.logins("a"), 2);
    for port in ports {
        expect(
            &lab,
            &[(
                &format!("TO={port} run --reuse=2s proxied 'echo ${{SSH_CONNECTION##* }}'"),
                0,
                &format!("{port}\n"),
                "",
            )],
        );
    }
    eventually("the logins have expired", || lab.masters().is_empty());
}

#[test]
fn calls_that_come_at_once_start_one_master_and_all_run() {
    let lab = lab();
    lab.openssh("narrow", "MaxSessions 1");
    let call = format!(
        "{VERBATIM} run -n --json -F $PWD/config -o ControlMaster=auto -S $PWD/m-%C narrow sleep 1"
    );
    let line = format!("seq 4 | xargs -P4 -I_ {call} | jq .success | xargs");
    expect(&lab, &[(&line, 0, "true true true true\n", "")]);
    eventually("the master has left", || lab.masters().is_empty());
}

#[test]
fn a_record_claims_no_more_of_a_joined_master_than_its_name_says() {
    let lab = lab();
    for (socket, known) in
        [("socket", "false false false"), ("%r@%h", "true true false"), ("%C", "true true true")]
    {
        let line = format!(
            "ssh -F config -S {socket} -MfN host; run --json -S {socket} host true | jq '.target | .user, .host, .port | . != null' | xargs
            ssh -F config -S {socket} -qO exit host"
        );
        expect(&lab, &[(&line, 0, &format!("{known}\n"), "")]);
    }
}

#[test]
fn settings_for_ssh_itself_do_not_upset_a_master() {
    let lab = lab();
    lab.shell("printf 'ForkAfterAuthentication yes\nLogVerbose *:*:*\nFingerprintHash md5\n' | cat - config > odd");
    for link in ["libssh2", "openssh"] {
        let line = format!(
            "verbatim run --json -F odd --link {link} --timeout 20s host true | jq -r '.success, .target.host_key[:7]' | xargs"
        );
        expect(&lab, &[(&line, 0, "true SHA256:\n", "")]);
    }
}

#[test]
fn a_proxy_command_asks_once_whatever_libssh2_lacks() {
    let lab = lab();
    let port = lab.openssh("modern", "KexAlgorithms sntrup761x25519-sha512@openssh.com");
    lab.host("behind", port, "KexAlgorithms sntrup761x25519-sha512@openssh.com,curve25519-sha256\nProxyCommand sh -c '$SSH_ASKPASS Code: >/dev/null; exec ssh -F config -W %h:%p host'");
    lab.shell("printf '#!/bin/sh\\necho >> asked; echo 1\\n' > askpass; chmod +x askpass");
    let line =
        "SSH_ASKPASS=$PWD/askpass SSH_ASKPASS_REQUIRE=force run behind echo in; wc -l < asked";
    expect(&lab, &[(line, 0, "in\n1\n", "")]);
}
