//! The settings for one host. One that changes where we connect or whom we trust is honoured or
//! refused by name, never ignored.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use verbatim_core::{Target, TargetKind, TransportError};

use super::query::Query;
use super::tokens::{LocalUser, Tokens, error};
use super::values::Values;

/// The keys that `ssh` tries when none is configured, under `~/.ssh`.
const DEFAULT_KEYS: &[&str] =
    &["id_rsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk", "id_xmss", "id_dsa"];

const REFUSED: &[&str] =
    &["BindInterface", "KnownHostsCommand", "ProxyUseFdpass", "RevokedHostKeys"];

/// What to do about a host that has no known key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unknown {
    Refuse,
    Ask,
    Remember,
    /// Trust it even if it cannot be remembered.
    Accept,
}

/// Lists that `ssh -G` has expanded. Without it they are `None`, and our defaults apply.
#[derive(Clone, Debug)]
pub(crate) struct Allowed {
    pub key_exchanges: Option<String>,
    pub host_keys: Option<String>,
    pub ciphers: Option<String>,
    pub macs: Option<String>,
    pub ca_signatures: Option<String>,
    pub user_keys: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    /// Of all the text that the rest was made from.
    pub digest: [u8; 32],
    pub alias: String,
    pub host: String,
    pub port: u16,
    pub user: String,
    pub proxy_jump: Option<String>,
    pub proxy_command: Option<String>,
    /// `Some(true)` for IPv6 only, `Some(false)` for IPv4 only.
    pub ipv6: Option<bool>,
    pub bind_address: Option<String>,
    pub connect_timeout: Duration,
    /// `None` both by default and for 0, which `ssh -G` prints alike.
    pub alive_interval: Option<Duration>,
    pub alive_count_max: u32,
    /// What `ssh -G` was asked.
    pub query: Arc<Query>,
    pub allowed: Allowed,

    pub key_alias: Option<String>,
    pub user_known_hosts: Vec<PathBuf>,
    pub global_known_hosts: Vec<PathBuf>,
    pub unknown: Unknown,
    pub hash_known_hosts: bool,
    pub check_host_ip: bool,
    pub trust_localhost: bool,
    pub verify_by_dns: bool,
    pub min_rsa_bits: usize,

    /// The login methods that are switched on, best first.
    pub methods: Vec<String>,
    pub identities: Vec<PathBuf>,
    pub identities_are_default: bool,
    pub missing_identity: Option<PathBuf>,
    pub identities_only: bool,
    pub certificates: Vec<PathBuf>,
    pub agent: Option<PathBuf>,
    /// How often to ask for a secret. 0 in batch mode.
    pub prompts: u32,
}

impl Settings {
    pub fn new(
        query: &Arc<Query>,
        values: &Values,
        local: &LocalUser,
    ) -> Result<Self, TransportError> {
        let alias = &*query.destination.name;
        if let Some(name) =
            REFUSED.iter().find(|name| values.flag(&name.to_lowercase()) == Some(true))
        {
            return Err(error(
                "unsupported_setting",
                format!("{name} is not supported; unset it for {alias}"),
            ));
        }
        let text = |name: &str| values.text(name).map(String::from);
        let flag = |name: &str| values.flag(name).unwrap_or(false);
        let (host, user) =
            (values.text("hostname").unwrap_or(alias), values.text("user").unwrap_or(&local.name));
        let (port, key_alias) = (values.number("port")?.unwrap_or(22), values.text("hostkeyalias"));
        let jump = values.text("proxyjump");
        let tokens =
            Tokens { local, alias, host, port, user, key_alias, jump: jump.unwrap_or_default() };

        let defaults: Vec<_> = DEFAULT_KEYS.iter().map(|name| format!("~/.ssh/{name}")).collect();
        let mut identities: Vec<&str> = values.all("identityfile").collect();
        if identities.is_empty() {
            identities.extend(defaults.iter().map(String::as_str));
        }
        let paths = |paths: &[&str]| -> Result<Vec<_>, _> {
            paths.iter().filter(|&&path| path != "none").map(|path| tokens.path(path)).collect()
        };
        let agent = match values.all("identityagent").next().unwrap_or("SSH_AUTH_SOCK") {
            "none" => None,
            name if name == "SSH_AUTH_SOCK" || name.starts_with('$') && !name.starts_with("${") => {
                std::env::var_os(name.trim_start_matches('$'))
                    .filter(|it| !it.is_empty())
                    .map(Into::into)
            }
            path => Some(local.expand_tilde(path).into()),
        };
        let is_on = |method: &&str| match *method {
            "publickey" => values.flag("pubkeyauthentication") != Some(false),
            "keyboard-interactive" => values.flag("kbdinteractiveauthentication") != Some(false),
            "password" => values.flag("passwordauthentication") != Some(false),
            _ => false,
        };
        let methods = values
            .text("preferredauthentications")
            .unwrap_or("publickey,keyboard-interactive,password");

        Ok(Self {
            digest: values.digest(),
            alias: alias.into(),
            host: host.into(),
            port,
            user: user.into(),
            proxy_jump: jump.map(|hops| tokens.command(hops)).transpose()?,
            proxy_command: values
                .text("proxycommand")
                .map(|line| tokens.command(line))
                .transpose()?,
            ipv6: values
                .text("addressfamily")
                .filter(|&family| family != "any")
                .map(|family| family == "inet6"),
            bind_address: text("bindaddress"),
            connect_timeout: values.seconds("connecttimeout")?.unwrap_or(Duration::from_secs(60)),
            alive_interval: values.seconds("serveraliveinterval")?,
            alive_count_max: values.number("serveralivecountmax")?.unwrap_or(3),
            query: query.clone(),
            allowed: Allowed {
                key_exchanges: text("kexalgorithms"),
                host_keys: text("hostkeyalgorithms"),
                ciphers: text("ciphers"),
                macs: text("macs"),
                ca_signatures: text("casignaturealgorithms"),
                user_keys: text("pubkeyacceptedalgorithms").or(text("pubkeyacceptedkeytypes")),
            },

            key_alias: key_alias.map(Into::into),
            user_known_hosts: values.paths(
                "userknownhostsfile",
                "~/.ssh/known_hosts ~/.ssh/known_hosts2",
                local,
            ),
            global_known_hosts: values.paths(
                "globalknownhostsfile",
                "/etc/ssh/ssh_known_hosts",
                local,
            ),
            unknown: match &*values.text("stricthostkeychecking").unwrap_or("ask").to_lowercase() {
                "accept-new" => Unknown::Remember,
                "no" | "off" | "false" => Unknown::Accept,
                "ask" if !flag("batchmode") => Unknown::Ask,
                _ => Unknown::Refuse,
            },
            hash_known_hosts: flag("hashknownhosts"),
            check_host_ip: flag("checkhostip"),
            trust_localhost: flag("nohostauthenticationforlocalhost"),
            verify_by_dns: flag("verifyhostkeydns"),
            min_rsa_bits: values.number("requiredrsasize")?.unwrap_or(1024),

            methods: methods.split(',').filter(is_on).map(Into::into).collect(),
            identities_are_default: identities.len() > 3
                && identities.iter().all(|path| defaults.iter().any(|it| it == path)),
            identities: paths(&identities)?,
            missing_identity: None,
            identities_only: flag("identitiesonly"),
            certificates: paths(&values.all("certificatefile").collect::<Vec<_>>())?,
            agent,
            prompts: if flag("batchmode") {
                0
            } else {
                values.number("numberofpasswordprompts")?.unwrap_or(3)
            },
        })
    }

    pub fn names_identity(&self, path: &Path, local: &LocalUser) -> bool {
        self.identities.contains(&local.expand_tilde(&path.to_string_lossy()).into())
    }

    pub fn endpoint(&self) -> String {
        format!("{} port {}", self.host, self.port)
    }

    pub fn target(&self) -> Target {
        let mut target = Target::new(TargetKind::Ssh);
        (target.alias, target.user) = (Some(self.alias.clone()), Some(self.user.clone()));
        (target.host, target.port) = (Some(self.host.clone()), Some(self.port));
        target
    }
}
