//! The rules, against what real shells and programs then do.

mod preset;
mod sandbox;
mod slipping;

use sandbox::Sandbox;
use verbatim_mcp::Effect::{self, Allow, Ask, Deny};

#[track_caller]
fn expect(settings: &str, cases: &[(&str, Effect)]) {
    let sandbox = Sandbox::new(settings);
    for (line, effect) in cases {
        let ruling = sandbox.judge(line);
        assert_eq!(ruling.effect, *effect, "{line}: {ruling}");
    }
}

#[test]
fn a_pattern_fits_words_and_not_text() {
    expect(
        r#"rules.allow = ["df *", "systemctl status *", "tail -n * /var/log/*", "sudo systemctl restart *",
            "app logs --since=* *", "app ls **", "grep 'a b' x", "bash /opt/check.sh *", "ip addr *", "sudo *"]"#,
        &[
            ("df", Allow),
            ("  'df'   \"-h\" /  # why not", Allow),
            ("df -h | df; df && df || df\ndf 2>&1 >/dev/null", Allow),
            ("dfx", Ask),
            ("df --sync", Ask),
            ("./df", Ask),
            ("df | wc", Ask),
            ("systemctl status nginx 'app@*' --no-pager -n 20", Allow),
            ("systemctl status -H root@db2 nginx", Ask),
            ("systemctl status --host=db2", Ask),
            ("systemctl 'status nginx'", Ask),
            ("tail -n 5 /var/log/nginx/error.log /var/log/*.log", Allow),
            ("tail -n 5", Ask),
            ("tail -n 5 /var/log", Ask),
            ("sudo systemctl restart nginx", Allow),
            ("sudo systemctl restart -M other nginx", Ask),
            ("sudo reboot", Ask),
            ("app logs --since=1h web", Allow),
            ("app logs --since=1h --output x", Ask),
            ("app ls --all x", Allow),
            ("grep a\\ b x", Allow),
            ("grep a b x", Ask),
            ("bash /opt/check.sh disks", Allow),
            ("ip addr show eth0", Allow),
            ("ip addr add 10.0.0.1 dev eth0", Ask),
        ],
    );
}

#[test]
fn deny_beats_ask_and_ask_beats_allow_wherever_each_is_written() {
    let settings = r#"
        commands = { "app drop a" = "allow", "app ls x" = "ask", "app sync; id" = "allow" }
        rules = { allow = ["app *"], deny = ["app drop *"], ask = ["app push prod"] }
        host.h.rules = { allow = ["app drop b"], ask = ["app drop *"], deny = ["app ls secret"] }"#;
    expect(
        settings,
        &[
            ("app ls", Allow),
            ("app push test", Allow),
            ("app push prod", Ask),
            ("app push now prod", Ask),
            ("app ls x", Ask),
            ("app sync; id", Allow),
            ("app drop a", Deny),
            ("app drop b", Deny),
            ("app ls; app ls secret", Deny),
        ],
    );
}

#[test]
fn by_default_everything_is_asked_and_allow_asks_nothing() {
    expect("", &[("df", Ask), ("true", Ask)]);
    expect("approval = 'allow'", &[("$(echo rm) -rf x &", Allow), ("if (", Allow)]);
    expect("rules.preset = 'read-only'\nhost.h.rules.preset = 'none'", &[("df", Ask)]);
    expect("commands = { 'df *' = 'allow' }", &[("df -h", Ask), ("df *", Allow)]);
}

#[test]
fn input_or_a_directory_is_more_than_a_pattern_names() {
    let config =
        Sandbox::new("rules = { preset = 'read-only', allow = ['app'], deny = ['rm'] }").config;
    let effects = ["app", "df", "rm"].map(|line| config.judge("h", line, false).unwrap().effect);
    assert_eq!(effects, [Ask, Ask, Deny]);
}

#[test]
fn no_nesting_or_length_overwhelms_the_parser() {
    let sandbox =
        Sandbox::new("approval = 'allow'\nrules = { preset = 'read-only', deny = ['rm *'] }");
    for opening in [
        "$(",
        "${a:-",
        "$((",
        "(",
        "( ",
        "{ ",
        "if ",
        "case a in a) ",
        "\"$(",
        "`",
        "! ",
        "$[",
        "sudo -a b ",
        "sh -c '",
        "a()",
        "<<a\n",
    ] {
        for count in [4, 16, 24, 500, 32_000 / opening.len()] {
            assert_ne!(
                sandbox.judge(&format!("{}rm x", opening.repeat(count))).effect,
                Allow,
                "{opening} × {count}"
            );
        }
    }
}

#[test]
fn a_number_that_the_parser_cannot_hold_is_asked_about() {
    let cases = [("echo 1700000000000>ts.txt", Ask), ("ls ~99999999999999999999999", Ask)];
    expect("rules.preset = 'read-only'", &cases);
}

#[test]
fn other_spellings_of_what_is_denied_do_not_run_unasked() {
    expect(
        r#"approval = "allow"
        rules.deny = ["rm -rf *", "reboot", "systemctl restart db", "git push --force *"]"#,
        &[
            ("rm -Rf x", Ask),
            ("rm --recursive --force x", Ask),
            ("rm -r x", Allow),
            ("docker exec c rm -rf /x", Deny),
            ("kubectl exec p -- sh -c 'rm -rf /x'", Deny),
            ("ip netns exec n rm -rf x", Deny),
            ("docker ps", Allow),
            ("sudo systemctl reboot", Deny),
            ("sshpass -p x ssh h reboot", Deny),
            ("systemctl restart db.service", Deny),
            ("git push -f", Ask),
            ("git -C x push --force", Ask),
            ("git push --follow-tags", Allow),
        ],
    );
}

#[test]
fn a_wildcard_does_not_stand_for_a_program_in_a_container() {
    expect(
        r#"rules.allow = ["docker exec web *", "kubectl *", "docker compose *", "docker exec db df"]"#,
        &[
            ("docker exec web rm x", Ask),
            ("kubectl exec p id", Ask),
            ("docker compose exec web id", Ask),
            ("kubectl get pods", Allow),
            ("docker exec db df", Allow),
        ],
    );
}
