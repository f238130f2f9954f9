//! The directory and the variables, whatever a login shell's start-up files do.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use verbatim_sync::{Client, Command};
use verbatim_tests::lab::{Lab, SHELLS};

use crate::output;

/// Runs `test` on a host whose start-up file is each of `lines`.
fn with_start_up(shell: &str, lines: &[&str], test: impl Fn(&Client, &str, &str)) {
    let file = match shell {
        "bash" => ".bashrc",
        "zsh" => ".zshenv",
        "fish" => ".config/fish/config.fish",
        _ => ".cshrc",
    };
    let lab = Lab::new();
    let (port, client) = (lab.openssh("server", ""), Client::with_options(lab.options()));
    for (index, line) in lines.iter().enumerate() {
        let host = format!("user{index}");
        lab.account(&host, shell, port);
        lab.append(&format!("home-{host}/{file}"), &format!("{line}\n"));
        test(&client, &host, line);
    }
}

#[test]
fn they_take_effect_and_the_input_is_the_commands() {
    let posix = [
        "read line; read another",
        "exec 2>/dev/null",
        "exec 2>&1",
        "set -eux",
        "IFS=om",
        "cd /tmp; export TOKEN=other; cd() { :; }; printf noise >&2",
    ];
    let csh = [
        "set line = $<",
        "set echo verbose",
        "cd /tmp; alias chdir true; alias setenv true",
        "set backslash_quote",
    ];
    let fish = ["read line", "set fish_trace 1", "cd /tmp; function cd; end; set -g TOKEN other"];
    for (shell, lines) in
        [("bash", &posix[..]), ("zsh", &posix), ("csh", &csh), ("tcsh", &csh), ("fish", &fish)]
    {
        with_start_up(shell, lines, |client, host, line| {
            let mut command = Command::shell("pwd; printenv TOKEN | wc -c; cat");
            let mut ends = |change: fn(&mut Command) -> &mut Command, end: &str| {
                let record = client.run(host, change(&mut command)).unwrap();
                assert!(
                    [&record.stdout, &record.stderr]
                        .iter()
                        .all(|it| !it.text().unwrap().contains("hunter2")),
                    "{shell}: {line}"
                );
                let printed = output(record);
                assert!(
                    printed.contains("/usr\n") && printed.ends_with(end),
                    "{shell}: {line}: {printed}"
                );
                assert!(!printed.contains('\x1e'), "{shell}: {line}");
            };
            ends(|command| command.current_dir("/usr"), "\n");
            ends(|command| command.input("input"), "\ninput");
            ends(|command| command.env("TOKEN", "hunter2"), "/usr\n8\ninput");
        });
    }
}

#[test]
fn or_else_nothing_runs() {
    for (shell, line, cause) in [
        ("bash", "exec </dev/null", "redirected stdin"),
        ("zsh", "exec </dev/null", "redirected stdin"),
        ("bash", "command() { :; }", "cannot enter"),
        ("zsh", "chpwd() { builtin cd -q /; }", "cannot enter"),
        ("tcsh", "alias cwdcmd chdir /", "cannot enter"),
        ("fish", "function leave --on-variable PWD; test $PWD = /; or cd /; end", "cannot enter"),
        ("bash", "typeset -a TOKEN", "special"),
        ("zsh", "typeset -i TOKEN", "special"),
        ("bash", "set -e; readonly TOKEN", "read-only"),
        ("bash", "set -r", "cannot enter"),
        ("bash", "readonly TOKEN", "read-only"),
        ("zsh", "readonly TOKEN", "read-only"),
        ("tcsh", "set path = /nowhere", "login shell"),
    ] {
        with_start_up(shell, &[line], |client, host, _| {
            let mut command = Command::shell("echo ran\necho ran");
            let record = client.run(host, command.current_dir("/usr").env("TOKEN", "01")).unwrap();
            // tcsh itself objects on stdout to an alias that calls itself.
            let notice =
                if line.contains("cwdcmd") { "Faulty alias 'cwdcmd' removed.\n" } else { "" };
            assert!(record.retry_safe(), "{line}: {record}");
            assert_eq!(String::from_utf8_lossy(&record.stdout.data), notice, "{line}");
            assert!(record.to_string().contains(cause), "{line}: {record}");
        });
    }
}

#[test]
fn a_shell_line_keeps_its_own_syntax_and_its_added_words_whole() {
    let lab = Lab::new();
    let (port, client) = (lab.openssh("server", ""), Client::with_options(lab.options()));
    let odd = "work/it's a\ndir!";
    std::fs::create_dir(lab.path(odd)).unwrap();
    for shell in SHELLS {
        lab.account(shell, shell, port);
        let own = match shell {
            "fish" => "begin; echo $PWD; end",
            "csh" | "tcsh" => "echo $cwd:q",
            _ => r#"echo "$(pwd)""#,
        };
        let record = client.run(shell, Command::shell(own).current_dir(lab.path(odd))).unwrap();
        assert_eq!(output(record), format!("{}\n", lab.path(odd).display()), "{shell}");

        let record = client.run(shell, Command::shell("printf %s").arg("a\necho X\nb")).unwrap();
        if shell.ends_with("csh") {
            assert!(record.retry_safe() && record.stdout.data.is_empty(), "{record}");
        } else {
            assert_eq!(output(record), "a\necho X\nb");
        }
    }
}

#[test]
fn the_longest_command_fits_beside_its_set_up() {
    let lab = Lab::new();
    lab.openssh("host", "");
    let client = Client::with_options(lab.options());
    let mut longest = Command::shell(format!("pwd #{}", "x".repeat((32 << 10) - 5)));
    assert_eq!(
        output(client.run("host", longest.current_dir("/usr").env("A", "\n")).unwrap()),
        "/usr\n"
    );
    assert!(client.run("host", longest.arg("x")).unwrap_err().to_string().contains("32768"));
}

#[test]
fn a_local_directory_may_be_under_the_home() {
    let record = Client::new().run_local(Command::new("pwd").current_dir("~")).unwrap();
    assert_eq!(
        output(record).trim_end(),
        std::env::home_dir().unwrap().canonicalize().unwrap().as_os_str()
    );
}

#[test]
fn a_variable_arrives_exactly_or_nothing_runs() {
    let lab = Lab::new();
    let (port, client) = (lab.openssh("server", ""), Client::with_options(lab.options()));
    for shell in SHELLS {
        lab.account(shell, shell, port);
        let mut refused = Vec::new();
        for (name, value) in [
            ("USERNAME", &b"deploy"[..]),
            ("GROUPS", b"admins"),
            ("PATH", b"/usr/bin::/bin"),
            ("IFS", b"m"),
            ("ODD", b"\xff*[\n\n\xc3"),
        ] {
            let mut command = Command::shell(format!("printenv {name}"));
            let record = client
                .run(shell, command.env(name, OsStr::from_bytes(value)).env("LAST", ""))
                .unwrap();
            match record.retry_safe() {
                true => refused.push(name),
                false => {
                    assert_eq!(record.stdout.bytes().unwrap(), [value, b"\n"].concat(), "{shell}")
                }
            }
        }
        let special = match shell {
            "bash" => &["GROUPS"][..],
            "zsh" => &["USERNAME"],
            "fish" => &["PATH"],
            _ => &[],
        };
        assert_eq!(refused, special, "{shell}");
    }
}

#[test]
fn the_parent_of_a_link_is_where_it_is_for_a_program() {
    let lab = Lab::new();
    let (port, client) = (lab.openssh("server", ""), Client::with_options(lab.options()));
    for shell in SHELLS {
        lab.account(shell, shell, port);
        lab.shell(&format!("ln -s /usr/share home-{shell}/link"));
        let record = client.run(shell, Command::shell("/bin/pwd").current_dir("link/..")).unwrap();
        // fish has no way there.
        assert!(
            if shell == "fish" { record.retry_safe() } else { output(record) == "/usr\n" },
            "{shell}"
        );
    }
}

#[test]
fn a_debug_trap_sees_no_value() {
    with_start_up("bash", &["trap 'echo $BASH_COMMAND >&2' DEBUG"], |client, host, _| {
        let record = client.run(host, Command::shell("id").env("TOKEN", "hunter2")).unwrap();
        let traced = record.stderr.text().unwrap();
        assert!(
            record.success() && traced.ends_with("\nid\n") && !traced.contains("hunter2"),
            "{traced}"
        );
    });
}
