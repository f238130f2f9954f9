//! The `%` tokens, `~` and `${NAME}` that `ssh -G` leaves in paths and commands.

use std::path::PathBuf;

use nix::unistd::{Uid, User};
use sha1::{Digest, Sha1};
use verbatim_core::{Phase, TransportError};

pub(crate) fn error(code: &str, message: impl Into<String>) -> TransportError {
    TransportError::new(Phase::Config, code, message)
}

/// Who we are, by the password database, which is what `ssh` goes by.
#[derive(Clone, Debug)]
pub(crate) struct LocalUser {
    pub name: String,
    pub home: PathBuf,
    machine: String,
}

impl LocalUser {
    /// May block on a directory service.
    pub fn get() -> Self {
        let machine = nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
        match User::from_uid(Uid::current()) {
            Ok(Some(user)) => Self { name: user.name, home: user.dir, machine },
            _ => Self {
                name: Uid::current().to_string(),
                home: std::env::home_dir().unwrap_or_default(),
                machine,
            },
        }
    }

    pub fn expand_tilde(&self, path: &str) -> String {
        let Some(rest) = path.strip_prefix('~') else { return path.into() };
        let (name, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let home = match name {
            "" => Some(self.home.clone()),
            name => User::from_name(name).ok().flatten().map(|user| user.dir),
        };
        home.map_or_else(|| path.into(), |home| format!("{}{rest}", home.display()))
    }
}

pub(crate) struct Tokens<'a> {
    pub local: &'a LocalUser,
    pub alias: &'a str,
    pub host: &'a str,
    pub port: u16,
    pub user: &'a str,
    pub key_alias: Option<&'a str>,
    pub jump: &'a str,
}

impl Tokens<'_> {
    pub fn command(&self, text: &str) -> Result<String, TransportError> {
        self.expand(text, false)
    }

    pub fn path(&self, text: &str) -> Result<PathBuf, TransportError> {
        self.expand(&self.local.expand_tilde(text), true).map(Into::into)
    }

    fn expand(&self, text: &str, with_variables: bool) -> Result<String, TransportError> {
        let bad = |problem: String| error("bad_config", format!("{text:?} has {problem}"));
        let (mut expanded, mut rest) = (String::new(), text.chars());
        while let Some(character) = rest.next() {
            let variable = rest.as_str().strip_prefix('{').and_then(|it| it.split_once('}'));
            match (character, variable) {
                ('%', _) => {
                    let token = rest.next().unwrap_or(' ');
                    expanded += &self
                        .value(token)
                        .ok_or_else(|| bad(format!("the unknown token %{token}")))?;
                }
                ('$', Some((name, after))) if with_variables => {
                    expanded += &std::env::var(name)
                        .map_err(|_| bad(format!("the unset variable {name}")))?;
                    rest = after.chars();
                }
                _ => expanded.push(character),
            }
        }
        Ok(expanded)
    }

    fn value(&self, token: char) -> Option<String> {
        let Self { local, host, port, user, jump, .. } = self;
        Some(match token {
            '%' => "%".into(),
            'C' => hex::encode(Sha1::digest(format!("{}{host}{port}{user}", local.machine))),
            'd' => local.home.display().to_string(),
            'h' => (*host).into(),
            'i' => Uid::current().to_string(),
            'j' => (*jump).into(),
            'k' => self.key_alias.unwrap_or(self.alias).into(),
            'L' => local.machine.split('.').next()?.into(),
            'l' => local.machine.clone(),
            'n' => self.alias.into(),
            'p' => port.to_string(),
            'r' => (*user).into(),
            'u' => local.name.clone(),
            _ => return None,
        })
    }
}
