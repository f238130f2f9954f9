//! `term`, and prompts, at a real terminal.

use verbatim_sync::{AnyRecord, load_any_record};
use verbatim_tests::eventually;
use verbatim_tests::lab::Lab;

use crate::{VERBATIM, lab, shell};

/// A tmux of the lab's own, running one line of shell between two notes of the terminal's modes.
struct Screen<'a>(&'a Lab);

impl<'a> Screen<'a> {
    fn new(lab: &'a Lab, line: &str) -> Self {
        let script = format!(
            "trap : INT; stty -g > before; {VERBATIM} {line}; code=$?; stty -g > after; echo ended $code.; sleep 60"
        );
        std::fs::write(lab.path("script"), script).unwrap();
        lab.shell("rm -f tmux; tmux -S tmux -f /dev/null new-session -d -x 200 -y 30 sh script");
        Self(lab)
    }

    fn tmux(&self, command: &str) -> String {
        self.0.shell(&format!("tmux -S tmux {command}"))
    }

    #[track_caller]
    fn at(&self, text: &str, keys: &str) -> &Self {
        eventually(text, || self.tmux("capture-pane -p").contains(text));
        self.tmux(&format!("send-keys {keys}"));
        self
    }

    #[track_caller]
    fn ends_with(&self, code: u8) -> String {
        self.at("ended ", "");
        let screen = self.tmux("capture-pane -p");
        assert!(screen.contains(&format!("ended {code}.")), "{screen}");
        assert_eq!(self.0.read("before"), self.0.read("after"));
        screen
    }
}

impl Drop for Screen<'_> {
    fn drop(&mut self) {
        self.tmux("kill-server");
    }
}

#[test]
fn term_handles_a_password_and_a_resize() {
    let lab = lab();
    let screen = Screen::new(
        &lab,
        r#"term -F config --record r host 'read -rsp Password: it; until stty size | grep "20 90"; do sleep 0.1; done; exit ${#it}'"#,
    );
    screen.at("Password:", "hunter2 Enter").tmux("resize-window -x 90 -y 20");
    assert!(!screen.ends_with(7).contains("hunter2"));
    let AnyRecord::Terminal(record) = load_any_record(lab.path("r"), None).unwrap() else {
        panic!("not a terminal's")
    };
    assert_eq!(
        (record.terminal().text().unwrap(), record.dimensions().rows),
        ("Password:20 90\r\n", 20)
    );
}

#[test]
fn the_terminal_is_restored_on_every_way_out() {
    let lab = lab();
    Screen::new(&lab, "term -F config host 'echo up; kill -9 $PPID'").ends_with(255);
    Screen::new(&lab, "term -F config --timeout 1 host").ends_with(124);
    Screen::new(&lab, "term -F config host 'echo up; exec cat'").at("up", "C-c").ends_with(130);
    Screen::new(&lab, "term -F config --max-input 3 host 'echo up; exec cat'")
        .at("up", "plenty")
        .ends_with(130);
    Screen::new(&lab, "run -F config password@scripted close")
        .at("Password for", "C-c")
        .ends_with(130);

    let screen = Screen::new(&lab, "term -F config host 'echo up; exec cat'");
    let shell = screen.at("up", "").tmux("display -p '#{pane_pid}'");
    lab.shell(&format!("kill $(pgrep -P {})", shell.trim()));
    screen.ends_with(130);
}

#[test]
fn piped_input_ends_with_or_without_a_newline() {
    let lab = lab();
    for input in ["abc", "ab\\n"] {
        let line = format!("printf '{input}' | verbatim term -F config --timeout 20 host wc -c");
        let output = shell(&lab, &line);
        assert!(output.status.success() && output.stdout.ends_with(b"3\r\n"), "{output:?}");
    }
}

#[test]
fn an_unknown_host_and_a_password_are_asked_at_the_terminal() {
    let lab = lab();
    let screen = Screen::new(
        &lab,
        "run -F config -o UserKnownHostsFile=./new password@scripted 'out in; status 0; close'",
    );
    screen.at("(yes/no)?", "yes Enter").at("Password for", "sesame Enter");
    assert!(!screen.ends_with(0).contains("sesame") && lab.read("new").contains("ssh-ed25519"));
}

#[test]
fn a_fleet_sends_what_is_typed_but_not_the_answer_to_a_prompt() {
    let lab = lab();
    lab.append("list", "host\npassword@scripted\n");
    // The first host takes the line as a shell's, and the scripted one as its script.
    lab.append("home/.bashrc", "out() { cat; }; status() { :; }; close() { :; }\n");
    let screen = Screen::new(&lab, "fleet -F config --hosts list 'out x; status 0; close'");
    screen.at("Password for", "sesame Enter").at("1/2", "typed Enter C-d");
    let shown = screen.ends_with(0);
    assert!(shown.contains("| typed") && !shown.contains("sesame"), "{shown}");
}

#[test]
fn a_proxy_may_ask_at_the_terminal_and_survives_ctrl_c() {
    let lab = lab();
    lab.append(
        "proxy",
        "read -rsp 'Gate: ' it </dev/tty; [ $it = hunter2 ] && exec ssh -F config -W $1 host\n",
    );
    for link in ["libssh2", "openssh"] {
        let proxy = "-o 'ProxyCommand=bash proxy %h:%p'";
        let screen = Screen::new(
            &lab,
            &format!("run -F config --link {link} --record r {proxy} host 'echo up; sleep 60'"),
        );
        screen.at("Gate:", "hunter2 Enter").at("up", "C-c");
        assert!(!screen.ends_with(130).contains("hunter2"));
        assert_eq!(
            verbatim_sync::load_record(lab.path("r"), None).unwrap().may_be_running,
            Some(false)
        );
    }
}

#[test]
fn openssh_asks_at_the_terminal() {
    let lab = lab();
    let flags = "--link openssh -o UserKnownHostsFile=new";
    let screen = Screen::new(
        &lab,
        &format!("run -F config {flags} challenge@scripted 'out in; status 4; close'"),
    );
    screen.at("(yes/no", "yes Enter").at("Code:", "sesame Enter");
    assert!(!screen.ends_with(4).contains("sesame") && lab.read("new").contains("ssh-ed25519"));
}
