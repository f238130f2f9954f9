//! Secrets, in every view that an agent or a journal gets.

use verbatim_core::view::{Budgets, Masker, Pattern};

use crate::rig::*;

/// What stands for the secret in each case. Its letters are in nothing else.
const SECRET: &str = "QZ7JQZ7JQZ7JQZ7J";

/// `%` is the secret. Prefixes are split, so that no scanner takes this file for a leak.
fn cases() -> Vec<String> {
    let body = "%%%%\n".repeat(24);
    let [begin, end] = ["BEGIN", "END"].map(|it| format!("-----{it} RSA PRIVATE {}-----\n", "KEY"));
    let keys = [
        format!("{begin}{body}QZ7J==\n{end}"),
        format!("{begin}Proc-Type: 4,ENCRYPTED\n\n{body}{end}").replace('\n', "\r\n"),
        format!("{{\"key\": \"{}\"}}", format!("{begin}{body}{end}").replace('\n', r"\n")),
        format!("{begin}{body}{end}").replace('\n', "\nJan 04 10:00:00 db1 app[7]: "),
        format!("{begin}{body}"),
        format!("{body}QZ7J==\n{end}"),
        format!("b3BlbnNzaC1{}%%%\n{body}", "rZXktdjE"),
    ];
    let tokens = [
        "ghp~_%%",
        "github~_pat_%_%",
        "glpat~-%",
        "xoxb~-1-%",
        "sk~_live_%",
        "sk~-ant-api03-%%",
        "AK~IA%",
        "npm~_%%",
        "ey~Jhbgcioi1234.%.%",
    ];
    let lines = [
        "DB_PASSWORD=%",
        "export API_KEY='% %'",
        "password = % and %",
        "  - db_pass: %",
        "SECRET_KEY_BASE=%",
        r#"{"user":"a","accessToken":"%\"%","n":1}"#,
        r#"{\"password\":\"%\"}"#,
        "x=1 token=% y=2",
        "aws_secret_access_key = %/%",
        "PATH=/bin\0PGPASSWORD=%\0A=1",
        "'password' => '%''%',",
        "postgres://app:%@db1/orders",
        "redis://:%@%@cache",
        "Authorization: Basic %",
        "curl -s -u ann:% x",
        "mysql -u root -p% orders",
        "app --db-password %",
        "sshpass -p % ssh",
        "requirepass %",
        "machine db1 login ann password %",
        "ALTER USER ann PASSWORD '%';",
        "define('DB_PASSWORD', '%');",
        "<password>%</password>",
        "root:$6$%$%:19000:",
        "- name: DB_PASSWORD\n  value: %",
        "\"auth\": \"%\"",
        "\x1b[1mpassword\x1b[0m=\x1b[0m%",
        "password=%\u{e9}%",
        "app.env:3:STRIPE_SECRET=%",
        "PrivateKey = %=",
        "ALTER USER x IDENTIFIED WITH caching_sha2_password BY '%';",
        "SET PASSWORD FOR 'a'@'b' = '%';",
        "postgres://me@corp:%@h/db",
        "postgres://app:%/%+@db/app",
        "app:%@tcp(db:3306)/app",
        r#"{"name":"DB_PASSWORD","value":"%"}"#,
        r#"<add key="Password" value="%"/>"#,
        "DB_PW=%",
    ];
    let others = tokens.into_iter().chain(lines).map(|case| case.replace('~', ""));
    keys.into_iter()
        .chain(others)
        .map(|case| format!("before\n{}\nafter\n", case.replace('%', SECRET)))
        .collect()
}

fn leaks(text: &str) -> bool {
    text.contains(['Q', 'Z'])
}

fn ran(limit: (u64, u64), bytes: &[u8]) -> Record {
    let limits = [Limit::new(limit.0, limit.1); 2];
    Rig::started(|policy| policy.limits = limits)
        .send(bytes.chunks(7).map(out))
        .send(exit(0))
        .record()
}

#[test]
fn each_kind_is_masked_and_what_surrounds_it_is_not() {
    for case in cases() {
        let masked = Masker::default().text(&case);
        assert!(!leaks(&masked) && masked.len() == case.len(), "{masked}");
        assert!(masked.starts_with("before\n") && masked.ends_with("\nafter\n"), "{masked}");
        assert_eq!(Masker::OFF.text(&case), case);
    }
}

#[test]
fn a_key_is_masked_with_its_lines_reversed() {
    let reversed =
        Vec::from_iter(cases()[0].lines().rev().map(|line| format!("{line}\n"))).concat();
    assert!(!leaks(&Masker::default().text(&reversed)));
}

#[test]
fn what_an_operator_needs_to_read_is_left() {
    for line in [
        "Failed password for root from 10.0.0.7 port 52114 ssh2",
        "sudo: ann : TTY=pts/0 ; PWD=/home/ann ; USER=root ; COMMAND=/bin/ls",
        "Access denied for user 'app'@'db1' (using password: YES)",
        "cat: /etc/passwd: No such file or directory",
        "PasswordAuthentication=no PASSWORD_FILE=/run/db max_tokens=5 token_type=bearer bypass=12",
        "ann ALL=(ALL) NOPASSWD: ALL",
        "pam_unix(passwd:chauthtok): password changed for ann",
        "Password: su: Authentication failure",
        "--- PASS: TestLogin (0.01s)",
        "password: ${DB_PASSWORD}",
        "sk-ecdsa-sha2-nistp256-cert-v01@openssh.com task-0123456789abcdef0123",
        "https://db1:8443/a@b ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGk4",
        "-----BEGIN CERTIFICATE-----\nMIIBszCCAVmgAwIBAgIUQk1WZXJiYXRpbSB0ZXN0\n-----END CERTIFICATE-----",
    ] {
        assert_eq!(Masker::default().text(line), line);
    }
}

#[test]
fn no_cut_page_or_poll_lets_a_part_through() {
    let masker = Masker::default();
    for case in cases() {
        let (bytes, whole) = (case.as_bytes(), ran((1 << 20, 0), case.as_bytes()));
        for at in (1..bytes.len()).step_by(1 + bytes.len() / 100) {
            let sizes = Budgets { stdout: at, stderr: at };
            let (head, tail) = (ran((at as u64, 0), bytes), ran((0, at as u64), bytes));
            let mut views = vec![
                masker.abridge(whole.view(), sizes).view().block(Stdout, sizes),
                masker.page(whole.view(), Stdout, at as u64, 16).text,
                masker.page(tail.view(), Stdout, 0, 4096).text,
                masker.whole(tail.view()).view().block(Stdout, Budgets::default()),
                masker.latest(bytes.to_vec(), bytes.len() as u64, at).1,
            ];
            // The first bytes of a token can show before it is long enough to be known for one.
            let start = |text: String| text.replacen(&SECRET[..8], "", 1).replace(&SECRET[..4], "");
            let is_unnamed = case.starts_with(&format!("before\n{SECRET}"));
            for begun in [
                masker.latest(bytes[..at].to_vec(), at as u64, 4096).1,
                masker.page(head.view(), Stdout, 0, 4096).text,
            ] {
                assert!(
                    is_unnamed || start(begun.clone()).matches(['Q', 'Z']).count() <= 2,
                    "{begun}"
                );
            }
            // Where a key has lost both of its ends, nothing says what it was.
            if case.contains("BEGIN") != case.contains("END") && !is_unnamed
                || case.contains("b3Bl")
            {
                views.drain(2..4);
            }
            views.iter().for_each(|view| assert!(!leaks(view), "{case} at {at}: {view}"));
        }
    }
}

#[test]
fn a_mask_is_named_and_patterns_can_be_added() {
    let masker = Masker::with([Pattern::regex(r"card \d+").unwrap()]);
    let record = ran((99, 0), b"token=abc\ncard 4242 paid\n");
    assert_eq!(
        masker.abridge(record.view(), Budgets::default()).view().block(Stdout, Budgets::default()),
        "[stdout]\n| token=***\n| ********* paid\n[2 possible secrets are masked with *]\n[end of stdout]\n"
    );
}
