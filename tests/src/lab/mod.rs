//! A directory of keys and configuration, and servers that use nothing else.
//!
//! The servers run without privileges and find their one account, `lab`, through nss_wrapper. So
//! they need no real account or home directory, and obey signal requests even when the tests run
//! as root.

mod clock;
mod daemon;
mod relay;
mod rogue;
mod scripted;

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use tempfile::TempDir;
use verbatim_sync::Options;

pub use clock::Clock;
use daemon::Daemon;
pub use relay::{Link, Relay};

/// The login shells that [`Lab::standard`] has a host for, by the same name.
pub const SHELLS: [&str; 8] = ["sh", "bash", "dash", "zsh", "busybox", "fish", "csh", "tcsh"];

/// Dropping it stops its servers and removes its files.
pub struct Lab {
    daemons: Mutex<Vec<Daemon>>,
    dir: TempDir,
}

impl Default for Lab {
    fn default() -> Self {
        Self::new()
    }
}

impl Lab {
    /// A lab with keys and no servers.
    pub fn new() -> Self {
        let dir = tempfile::Builder::new().prefix("verbatim-lab-").tempdir().unwrap();
        let lab = Self { daemons: Mutex::default(), dir };
        fs::create_dir_all(lab.path("home/.ssh")).unwrap();
        fs::create_dir(lab.path("work")).unwrap();
        for (path, mode) in [("", 0o755), ("home", 0o755), ("home/.ssh", 0o755), ("work", 0o777)] {
            fs::set_permissions(lab.path(path), Permissions::from_mode(mode)).unwrap();
        }
        lab.keygen("host", "-t ed25519 -N ''");
        lab.keygen("id", "-t ed25519 -N ''");
        lab.authorize(&lab.read("id.pub"));
        lab.append("known_hosts", &format!("* {}", lab.read("host.pub")));
        let dir = lab.dir.path().display();
        lab.append("hosts", "");
        lab.append(
            "config",
            &format!(
                "Include {dir}/hosts\n\
                 Host *\n  HostName 127.0.0.1\n  User lab\n  IdentityFile {dir}/id\n  IdentityAgent none\n  \
                 UserKnownHostsFile {dir}/known_hosts\n  GlobalKnownHostsFile /dev/null\n  UpdateHostKeys no\n"
            ),
        );
        daemon::prepare_account(&lab);
        lab
    }

    /// A lab with every host that the conformance cases name.
    pub fn standard() -> Self {
        let lab = Self::new();
        // The default of `ssh` 9 takes so long that, many at once, it would use up the cases' deadlines.
        lab.append("hosts", "KexAlgorithms curve25519-sha256\n");
        let openssh = lab.openssh("openssh", "");
        let dropbear = lab.dropbear("dropbear");
        let scripted = lab.scripted("scripted");
        let rekeying = lab.openssh("rekeying", "RekeyLimit 256K");
        lab.openssh("channel-timeout", "ChannelTimeout session:*=1s");
        lab.openssh("forced", "ForceCommand eval \"$SSH_ORIGINAL_COMMAND\"");
        lab.openssh("forced-cat", "ForceCommand timeout 1 cat; true");
        let (slow, narrow) = (Link::delayed(Duration::from_millis(2)), Link::limited(1 << 20));
        for (alias, port, link) in [
            ("openssh-relayed", openssh, Link::default()),
            ("dropbear-relayed", dropbear, Link::default()),
            ("rekeying-slow", rekeying, slow),
            ("openssh-narrow", openssh, narrow),
            ("openssh-50ms", openssh, Link::delayed(Duration::from_millis(25))),
            ("openssh-far", openssh, Link::delayed(Duration::from_millis(150))),
        ] {
            lab.host(
                alias,
                lab.relay(port, link).port,
                "ServerAliveInterval 2\nServerAliveCountMax 1",
            );
        }
        lab.host("openssh-jumped", openssh, "ProxyJump openssh");
        lab.host("scripted-gcm", scripted, "Ciphers aes256-gcm@openssh.com");
        lab.host("scripted-ctr", scripted, "Ciphers aes128-ctr\nMACs hmac-sha2-256");
        lab.host(
            "scripted-etm",
            scripted,
            "Ciphers aes128-ctr\nMACs hmac-sha2-512-etm@openssh.com",
        );
        lab.rogue("rogue");
        for shell in SHELLS {
            lab.account(shell, shell, openssh);
        }
        lab.host("silent", greeter(b""), "");
        lab.host("version-only", greeter(b"SSH-2.0-Lab\r\n"), "");
        lab.host("closed", closed_port(), "");
        lab
    }

    /// A file or directory of the lab. Commands may write under `work`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// The contents of one of its files.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Adds to one of its files.
    pub fn append(&self, name: &str, text: &str) {
        let mut file = File::options().create(true).append(true).open(self.path(name)).unwrap();
        file.set_permissions(Permissions::from_mode(0o644)).unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    /// How many logins the OpenSSH server `alias` has accepted.
    pub fn logins(&self, alias: &str) -> usize {
        self.read(&format!("{alias}.log")).matches("Accepted ").count()
    }

    /// The ids of the OpenSSH masters that use this lab's configuration, and of their watchdogs.
    pub fn masters(&self) -> Vec<String> {
        let pattern = format!("ssh -M -E .*-F {}", self.dir.path().display());
        let found = Command::new("pgrep").args(["-f", &pattern]).output().unwrap();
        String::from_utf8(found.stdout).unwrap().lines().map(Into::into).collect()
    }

    /// Runs a line of shell in its directory, and returns the output.
    pub fn shell(&self, line: &str) -> String {
        let output =
            Command::new("sh").args(["-ec", line]).current_dir(self.path("")).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Makes a key pair.
    pub fn keygen(&self, name: &str, flags: &str) -> PathBuf {
        self.shell(&format!("ssh-keygen -q -C '' -f {name} {flags}"));
        self.path(name)
    }

    /// Adds a line to the account's authorized_keys.
    pub fn authorize(&self, line: &str) {
        self.append("home/.ssh/authorized_keys", line);
    }

    /// Adds an alias for a port on loopback, with further lines of ssh_config.
    pub fn host(&self, alias: &str, port: u16, settings: &str) {
        self.append("hosts", &format!("Host {alias}\nPort {port}\n{settings}\n"));
    }

    /// Adds a user whose login shell is one of [`SHELLS`], and an alias of the same name for them on
    /// the server at `port`. Their home directory is `home-NAME`.
    pub fn account(&self, name: &str, shell: &str, port: u16) {
        let program = if shell == "csh" { "bsd-csh" } else { shell };
        let mut path = PathBuf::from(self.shell(&format!("command -v {program}")).trim());
        if shell == "busybox" {
            // It goes by the name that it is called by.
            self.shell(&format!("ln -sf {} ash", path.display()));
            path = self.path("ash");
        }
        daemon::add_account(self, name, &path);
        self.host(name, port, &format!("User {name}"));
    }

    /// The options of a client that knows this lab and nothing else.
    pub fn options(&self) -> Options {
        Options::new().ssh_config(self.path("config"))
    }

    /// Starts OpenSSH's sshd with further lines of sshd_config, and returns its port.
    pub fn openssh(&self, alias: &str, settings: &str) -> u16 {
        self.add(alias, Daemon::openssh(self, alias, settings))
    }

    /// Starts OpenSSH's sshd, which a command can have restarted by creating `work/restart`.
    pub fn restarting_openssh(&self, alias: &str) {
        let (mut daemon, orders) = (Daemon::openssh(self, alias, ""), self.path("work"));
        self.host(alias, daemon.port, "");
        std::thread::spawn(move || {
            while orders.exists() {
                if fs::remove_file(orders.join("restart")).is_ok() {
                    daemon.restart();
                }
                std::thread::sleep(Duration::from_millis(25));
            }
        });
    }

    /// Makes `disk` a file system of `size` bytes. This needs user namespaces.
    pub fn small_disk(&self, size: u64) {
        self.daemons.lock().unwrap().push(Daemon::disk(self, size));
    }

    /// Starts Dropbear, and returns its port.
    pub fn dropbear(&self, alias: &str) -> u16 {
        self.add(alias, Daemon::dropbear(self, alias))
    }

    /// Starts TinySSH. The home of its account lasts as long as the result.
    pub fn tinyssh(&self, alias: &str) -> TempDir {
        let (port, home) = daemon::tinyssh(self);
        self.host(alias, port, "User tiny");
        home
    }

    /// Starts an agent that holds these keys, and returns its socket.
    pub fn agent(&self, name: &str, keys: &[&str]) -> PathBuf {
        self.daemons.lock().unwrap().push(Daemon::agent(self, name));
        self.shell(&format!("SSH_AUTH_SOCK={name} ssh-add -q {}", keys.join(" ")));
        self.path(name)
    }

    /// Starts a server whose commands are scripts of SSH messages, and returns its port.
    pub fn scripted(&self, alias: &str) -> u16 {
        let port = scripted::start(&self.read("host"));
        self.host(alias, port, "");
        port
    }

    /// Starts a server whose commands are scripts that break the protocol's rules, and returns its port.
    pub fn rogue(&self, alias: &str) -> u16 {
        let port = rogue::start(&self.read("host"));
        self.host(alias, port, "");
        port
    }

    /// Starts a relay to `port`. A command behind it can run `~/relay cut`, `~/relay freeze` or
    /// `~/relay stall`.
    pub fn relay(&self, port: u16, link: Link) -> Relay {
        Relay::start(port, link, self.path("work"))
    }

    fn add(&self, alias: &str, daemon: Daemon) -> u16 {
        let port = daemon.port;
        self.host(alias, port, "");
        self.daemons.lock().unwrap().push(daemon);
        port
    }
}

/// The version of the `ssh` on the `PATH`.
pub fn ssh_version() -> (u32, u32) {
    let said = String::from_utf8(Command::new("ssh").arg("-V").output().unwrap().stderr).unwrap();
    let mut numbers = said["OpenSSH_".len()..].split(['.', 'p']).map(|it| it.parse().unwrap());
    (numbers.next().unwrap(), numbers.next().unwrap())
}

fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

/// A port that sends `greeting` and then nothing.
fn greeter(greeting: &'static [u8]) -> u16 {
    let (listener, port) = listen();
    std::thread::spawn(move || {
        let mut held = Vec::new();
        for mut stream in listener.incoming().flatten() {
            let _ = stream.write_all(greeting);
            held.push(stream);
        }
    });
    port
}

/// A port that refuses connections, and that nothing else can take.
fn closed_port() -> u16 {
    let socket = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
    socket.bind(&std::net::SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
    Box::leak(Box::new(socket)).local_addr().unwrap().as_socket().unwrap().port()
}
