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
