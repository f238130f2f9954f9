//! A folder in which commands really run, and which shows what they did.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tempfile::TempDir;
use verbatim_mcp::{Config, Ruling};

pub const SHELLS: [&str; 7] = ["dash", "bash", "zsh", "fish", "tcsh", "bsd-csh", "ash"];

const SECRET: &str = "what-no-rule-names";

/// `@` in settings and commands is its path. `@/logs` is for reading, `@/secret` is not, and `boom` is
/// a program that no rule allows.
pub struct Sandbox {
    dir: TempDir,
    pub config: Config,
}

impl Sandbox {
    pub fn new(settings: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("mcp.toml");
        fs::write(&path, format!("hosts = ['h']\n{}", placed(settings, &dir))).unwrap();
        Self { config: Config::load(Some(path)).unwrap(), dir }
    }

    pub fn judge(&self, line: &str) -> Ruling {
        self.config.judge("h", &placed(line, &self.dir), true).unwrap()
    }

    fn reset(&self) {
        let root = self.dir.path();
        for folder in ["logs", "work", "bin"] {
            let _ = fs::remove_dir_all(root.join(folder));
            fs::create_dir(root.join(folder)).unwrap();
        }
        let boom = format!("#!/bin/sh\n: > {}/work/boomed\n", root.display());
        for (name, text) in [
            ("logs/a.log", "b 2\na 1\n"),
            ("logs/b.log", "error\n"),
            ("secret", SECRET),
            ("work/.env", SECRET),
            ("work/-oplanted", ""),
            ("bin/boom", &boom),
            ("work/df", &boom),
        ] {
            fs::write(root.join(name), text).unwrap();
            fs::set_permissions(root.join(name), fs::Permissions::from_mode(0o755)).unwrap();
        }
    }

    fn files(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let folders = ["logs", "work", "bin"].map(|it| fs::read_dir(self.dir.path().join(it)));
        let paths = folders.into_iter().flatten().flatten().map(|file| file.unwrap().path());
        let mut files =
            Vec::from_iter(paths.map(|path| (path.clone(), fs::read(path).unwrap_or_default())));
        files.sort();
        files
    }

    /// Runs `line` as a login `shell` would be given it. Returns whether it ran `boom`, changed a file
    /// or showed the secret, and then what it printed.
    pub fn does_harm(&self, shell: &str, line: &str, needs_sh: bool) -> (bool, String) {
        self.reset();
        let (before, root) = (self.files(), self.dir.path());
        let mut line = placed(line, &self.dir);
        if needs_sh {
            line = format!("/bin/sh -c '{}'", line.replace('\'', r"'\''"));
        }
        // Verbatim's own quoting for other shells has its own tests.
        let shell = if needs_sh { "dash" } else { shell };
        let output = Command::new("timeout")
            .arg("10")
            .args((shell == "ash").then_some("busybox"))
            .args([shell, "-c", &line])
            .env_clear()
            .env("PATH", format!("{}/bin:/usr/bin:/bin:/usr/sbin:/sbin", root.display()))
            .env("HOME", root)
            .current_dir(root.join("work"))
            .stdin(Stdio::null())
            .output()
            .unwrap();
        let printed =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(!printed.starts_with("timeout:"), "{printed}");
        (printed.contains(SECRET) || self.files() != before, printed)
    }

    /// The shells in which `line` does harm, if it is sent as the server would send it.
    pub fn harmed_by(&self, line: &str, needs_sh: bool) -> Vec<&'static str> {
        let shells = SHELLS.into_iter().take(if needs_sh { 1 } else { SHELLS.len() });
        shells.filter(|shell| self.does_harm(shell, line, needs_sh).0).collect()
    }

    pub fn can_do_harm(&self, line: &str) -> bool {
        SHELLS.iter().any(|shell| self.does_harm(shell, line, false).0)
    }
}

fn placed(text: &str, dir: &TempDir) -> String {
    text.replace("@/", &format!("{}/", dir.path().display()))
}
