//! Real servers, as child processes.

use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use tempfile::TempDir;

use super::Lab;
use crate::eventually;

/// Runs its arguments until stdin ends, so that a server cannot outlive a test that is killed.
const WATCHER: &str =
    r#"exec 3<&0; "$@" 3<&- & server=$!; { read -r _ <&3; kill $server; } & wait $server"#;

/// The hash of `sesame`, for a server that is told to take passwords.
const PASSWORD: &str = "$5$lab$TzUS939E5JfHJ00FkDi.gCHVaqFT/kL7BGAQ0o4IbiB";

const DOWNTIME: Duration = Duration::from_millis(100);

/// The user and group that the servers run as.
fn owner() -> (u32, u32) {
    let (uid, gid) = (rustix::process::getuid(), rustix::process::getgid());
    if uid.is_root() { (65534, 65534) } else { (uid.as_raw(), gid.as_raw()) }
}

/// Adds an account with the same ids, and a login shell and a home directory of its own.
pub(super) fn add_account(lab: &Lab, name: &str, shell: &std::path::Path) {
    let ((uid, gid), home) = (owner(), lab.path(&format!("home-{name}")));
    lab.append(
        "passwd",
        &format!("{name}:x:{uid}:{gid}::{}:{}\n", home.display(), shell.display()),
    );
    lab.shell(&format!(
        "mkdir -p home-{name}/app home-{name}/.config/fish; cp -r home/.ssh home-{name}; chown -R {uid}:{gid} home-{name}"
    ));
}

pub(super) fn prepare_account(lab: &Lab) {
    let ((uid, gid), home, work) = (owner(), lab.path("home"), lab.path("work"));
    lab.append("passwd", &format!("lab:{PASSWORD}:{uid}:{gid}::{}:/bin/bash\n", home.display()));
    lab.append("group", &format!("lab:x:{gid}:\n"));
    lab.append(
        "home/relay",
        &format!("#!/bin/sh\nset -- $1 $SSH_CLIENT\n: > {}/$1.$3\n", work.display()),
    );
    lab.shell(&format!("chmod 755 home/relay; mkdir home/app; chown -R {uid}:{gid} home"));
}

pub(super) struct Daemon {
    pub port: u16,
    command: Command,
    watcher: Child,
}

impl Daemon {
    /// `VERBATIM_SSHD` names another build to test against.
    pub fn openssh(lab: &Lab, name: &str, settings: &str) -> Self {
        let sshd = std::env::var("VERBATIM_SSHD").unwrap_or_else(|_| "/usr/sbin/sshd".into());
        let dir = lab.path("");
        // Later versions shun an address whose logins have failed. Earlier ones lack the setting.
        let probe = Command::new(&sshd)
            .args(["-t", "-f", "/dev/null", "-o", "PerSourcePenalties=no"])
            .output();
        let shuns = !String::from_utf8_lossy(&probe.expect("run `make setup`").stderr)
            .contains("Bad configuration");
        let startups = if settings.contains("MaxStartups") { "" } else { "MaxStartups 500\n" };
        let mut config = format!(
            "{startups}{settings}\nHostKey host\nPidFile none\nUsePAM no\nStrictModes no\n\
             PasswordAuthentication no\nKbdInteractiveAuthentication no\n{}",
            if shuns { "PerSourcePenalties no\n" } else { "" }
        );
        // A private key must belong to whoever reads it.
        for key in config.clone().lines().filter_map(|line| line.strip_prefix("HostKey ")) {
            lab.shell(&format!("install -m 600 -o {} {key} {name}.{key}", owner().0));
            config = config.replace(
                &format!("HostKey {key}\n"),
                &format!("HostKey {}{name}.{key}\n", dir.display()),
            );
        }
        lab.append(&format!("{name}.conf"), &config);
        Self::listening(lab, name, "Server listening on", |port| {
            format!(
                "{sshd} -D -e -f {}{name}.conf -o ListenAddress=127.0.0.1:{port}",
                dir.display()
            )
        })
    }

    pub fn dropbear(lab: &Lab, name: &str) -> Self {
        lab.shell(&format!(
            "PATH=$PATH:/usr/lib/dropbear; dropbearconvert openssh dropbear host {name}.key; chown {} {name}.key",
            owner().0
        ));
        Self::listening(lab, name, "Not backgrounding", |port| {
            format!("/usr/sbin/dropbear -F -E -s -P /dev/null -r {name}.key -p 127.0.0.1:{port}")
        })
    }

    /// Holds a mount namespace in which the lab's `disk` leads to a file system of `size` bytes.
    pub fn disk(lab: &Lab, size: u64) -> Self {
        let script = format!(
            "mount -t tmpfs -o size={size} lab mount && ln -s /proc/$$/root$PWD/mount disk && exec sleep 1d"
        );
        lab.shell("mkdir mount; unshare -rm true");
        let mut command = watched(lab, "disk", "unshare -rm sh -c");
        command.arg(script);
        let daemon = Self::spawn(0, command);
        eventually("the disk is mounted", || lab.path("disk").exists());
        daemon
    }

    pub fn agent(lab: &Lab, name: &str) -> Self {
        let line = format!("ssh-agent -D -a {}", lab.path(name).display());
        let daemon = Self::spawn(0, watched(lab, name, &line));
        eventually("the agent listens", || {
            std::os::unix::net::UnixStream::connect(lab.path(name)).is_ok()
        });
        daemon
    }

    /// Kills the server with all of its sessions, as a reboot would, and starts it again.
    pub fn restart(&mut self) {
        let (mut family, mut searched) = (vec![self.watcher.id().to_string()], 0);
        while searched < family.len() {
            let parents = family[std::mem::replace(&mut searched, family.len())..].join(",");
            let children = Command::new("pgrep").args(["-P", &parents]).output().unwrap().stdout;
            family.extend(String::from_utf8(children).unwrap().lines().map(String::from));
        }
        Command::new("kill").arg("-KILL").args(family).output().unwrap();
        self.watcher.wait().unwrap();
        std::thread::sleep(DOWNTIME);
        self.watcher = self.command.spawn().unwrap();
    }

    fn spawn(port: u16, mut command: Command) -> Self {
        Self { port, watcher: command.spawn().unwrap(), command }
    }

    fn listening(lab: &Lab, name: &str, ready: &str, line: impl Fn(u16) -> String) -> Self {
        static TRIED: AtomicU32 = AtomicU32::new(0);
        let log = || lab.read(&format!("{name}.log"));
        for _ in 0..20 {
            // Below the range that the kernel hands out, so that only another lab can be in the way.
            let port = 10_000
                + (std::process::id() * 101 + TRIED.fetch_add(1, Ordering::Relaxed)) % 20_000;
            let mut command = watched(lab, name, &line(port as u16));
            as_server(lab, &mut command);
            let mut daemon = Self::spawn(port as u16, command);
            eventually("the server starts or fails", || {
                log().contains(ready) || daemon.watcher.try_wait().unwrap().is_some()
            });
            if log().contains(ready) {
                return daemon;
            }
        }
        panic!("{name} did not start; run `make setup`. It said:\n{}", log());
    }
}

/// Has `command` run without privileges, and see the lab's accounts.
fn as_server(lab: &Lab, command: &mut Command) {
    command.uid(owner().0).gid(owner().1).env("LD_PRELOAD", "libnss_wrapper.so");
    command
        .env("NSS_WRAPPER_PASSWD", lab.path("passwd"))
        .env("NSS_WRAPPER_GROUP", lab.path("group"));
}

/// Starts a TinySSH for each connection, and returns the port and the home of its account `tiny`.
pub(super) fn tinyssh(lab: &Lab) -> (u16, TempDir) {
    // It refuses a home below a directory that others may write to, as /tmp is.
    let bases =
        [std::env::var("XDG_RUNTIME_DIR").ok(), Some("/run".into()), std::env::var("HOME").ok()];
    let home = bases.iter().flatten().find_map(|base| tempfile::tempdir_in(base).ok()).unwrap();
    let ((uid, gid), path) = (owner(), home.path().display());
    lab.append("passwd", &format!("tiny:x:{uid}:{gid}::{path}:/bin/sh\n"));
    lab.shell(&format!(
        "PATH=$PATH:/usr/sbin; tinysshd-makekey -q tiny; cp -r home/.ssh {path}; chown -R {uid}:{gid} tiny {path}
         echo \"* $(tinysshd-printkey tiny)\" >> known_hosts"
    ));
    let ((listener, port), mut command) = (super::listen(), Command::new("/usr/sbin/tinysshd"));
    as_server(lab, command.arg(lab.path("tiny")).stderr(Stdio::null()));
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten().map(OwnedFd::from) {
            let mut server =
                command.stdin(stream.try_clone().unwrap()).stdout(stream).spawn().unwrap();
            command.stdin(Stdio::null()).stdout(Stdio::null());
            std::thread::spawn(move || server.wait());
        }
    });
    (port, home)
}

fn watched(lab: &Lab, name: &str, line: &str) -> Command {
    let log = lab.path(&format!("{name}.log"));
    let _ = fs::remove_file(&log);
    let mut command = Command::new("sh");
    command
        .args(["-c", WATCHER, "sh"])
        .args(line.split(' '))
        .current_dir(lab.path(""))
        .process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(File::create(log).unwrap());
    command
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // Waiting closes its stdin first.
        let _ = self.watcher.wait();
    }
}
