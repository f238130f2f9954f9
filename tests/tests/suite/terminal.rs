//! Sessions with a terminal.

use std::io::ErrorKind;
use std::time::Duration;

use verbatim_sync::{Command, Dimensions, Pty};
use verbatim_tests::frontend::Frontend;
use verbatim_tests::lab::Lab;
use verbatim_tests::on_both_frontends;

on_both_frontends!(
    a_password_is_typed_and_not_recorded,
    a_login_shell_takes_bounded_input,
    a_refused_terminal_runs_nothing
);

const PATIENCE: Duration = Duration::from_secs(30);

fn a_password_is_typed_and_not_recorded(frontend: Frontend) {
    let lab = Lab::new();
    lab.openssh("openssh", "");
    lab.dropbear("dropbear");
    for host in ["openssh", "dropbear"] {
        let line = "stty size; read -rsp 'Password: ' secret; read -rp 'Name: ' name; echo ${#secret} $TERM >&2; stty size; exit 3";
        let terminal = frontend.client(lab.options()).terminal(
            host,
            line,
            Pty { kind: "vt100".into(), ..Pty::default() },
        );
        assert_eq!(
            terminal.wait_for("never", Duration::from_millis(50)).unwrap_err().kind(),
            ErrorKind::TimedOut
        );
        assert_eq!(terminal.wait_for("Password: ", PATIENCE).unwrap(), b"24 80\r\nPassword: ");
        terminal.send("hunter2\r").unwrap();
        terminal.wait_for("Name: ", PATIENCE).unwrap();
        terminal.resize(Dimensions { columns: 132, rows: 43 });
        terminal.send("ada\r").unwrap();
        assert_eq!(
            terminal.wait_for("never", PATIENCE).unwrap_err().kind(),
            ErrorKind::UnexpectedEof
        );

        let record = terminal.wait();
        assert_eq!(
            record.terminal().text().unwrap(),
            "24 80\r\nPassword: Name: ada\r\n7 vt100\r\n43 132\r\n"
        );
        assert_eq!((record.termination().exit_status, record.dimensions().columns), (Some(3), 132));
    }
}

fn a_login_shell_takes_bounded_input(frontend: Frontend) {
    let lab = Lab::new();
    lab.openssh("host", "");
    let terminal = frontend.client(lab.options()).terminal(
        "host",
        Command::login_shell(),
        Pty { max_input: 30, ..Pty::default() },
    );
    terminal.send("echo $((6 * 7))$0\r").unwrap();
    terminal.wait_for("42-bash", PATIENCE).unwrap();
    assert_eq!(terminal.send("echo far too much\r").unwrap_err().kind(), ErrorKind::QuotaExceeded);
    terminal.send("exit\r").unwrap();
    let record = terminal.wait();
    assert!(record.success() && !record.terminal().text().unwrap().contains("too much"));
}

fn a_refused_terminal_runs_nothing(frontend: Frontend) {
    let lab = Lab::new();
    lab.openssh("host", "PermitTTY no");
    let client = frontend.client(lab.options());
    let record = client
        .terminal("host", format!("touch {}", lab.path("work/mark").display()), Pty::default())
        .wait();
    assert_eq!(
        (&*record.transport_error().unwrap().code, record.may_be_running()),
        ("pty_refused", false)
    );
    assert_eq!(client.run("host", "test -t 1").termination.exit_status, Some(1));
    assert!(!lab.path("work/mark").exists());
}
