//! The settings for one host.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use verbatim_core::{Target, TargetKind, TransportError};

use super::pattern;
use super::query::{Answer, Query, Sensitivity};
use super::sharing::Sharing;
use super::tokens::Tokens;
use super::values::Values;

/// The keys that `ssh` tries when none is configured, under `~/.ssh`.
const DEFAULT_KEYS: &[&str] =
    &["id_rsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk", "id_xmss", "id_dsa"];

/// What libssh2 cannot do, and that decides where we connect or whom we trust.
const VITAL: &[&str] = &["BindInterface", "KnownHostsCommand", "ProxyUseFdpass", "RevokedHostKeys"];

/// The rest of what it cannot do, each with the values that ask for nothing.
const OPTIONAL: &[(&str, &[&str])] = &[
    ("AddKeysToAgent", &["false"]),
    ("Compression", &["no"]),
    ("ConnectionAttempts", &["1"]),
    ("ControlPath", &[]),
    ("GSSAPIDelegateCredentials", &["no"]),
    ("GSSAPIKeyExchange", &["no"]),
    ("HostbasedAuthentication", &["no"]),
    ("KbdInteractiveDevices", &[]),
    ("PKCS11Provider", &[]),
    ("PubkeyAuthentication", &["true", "yes", "false", "no", "unbound"]),
    ("RekeyLimit", &["0 0"]),
    ("UpdateHostKeys", &["true", "false"]),
    ("VerifyHostKeyDNS", &["false"]),
    ("VersionAddendum", &[]),
];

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
    /// What it printed.
    pub values: Arc<Values>,
    /// `None` without `ssh`.
    pub ssh_version: Option<(u32, u32)>,
    pub sensitivity: Sensitivity,
    pub allowed: Allowed,
    pub sharing: Option<Sharing>,
    /// The agent that commands may use.
    pub forwarded_agent: Option<PathBuf>,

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
    pub fn new(query: &Arc<Query>, answer: Answer) -> Result<Self, TransportError> {
        let Answer { values, user: local, ssh_version, sensitivity } = answer;
        let (alias, values, local) = (&*query.destination.name, &Arc::new(values), &local);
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
        let socket = |name: &str| match name {
            "none" | "no" | "false" => None,
            name if name == "SSH_AUTH_SOCK" || name.starts_with('$') && !name.starts_with("${") => {
                std::env::var_os(name.trim_start_matches('$'))
                    .filter(|it| !it.is_empty())
                    .map(PathBuf::from)
            }
            path => Some(local.expand_tilde(path).into()),
        };
        let agent = socket(values.all("identityagent").next().unwrap_or("SSH_AUTH_SOCK"));
        let forwarded_agent = match values.text("forwardagent") {
            Some("yes" | "true") => agent.clone(),
            other => other.and_then(socket),
        };
        let is_on = |method: &&str| match *method {
            "publickey" => values.flag("pubkeyauthentication") != Some(false),
            "keyboard-interactive" => values.flag("kbdinteractiveauthentication") != Some(false),
            "password" => values.flag("passwordauthentication") != Some(false),
            "gssapi-with-mic" => flag("gssapiauthentication") && may_have_ticket(),
            _ => false,
        };
        let methods = values
            .text("preferredauthentications")
            .unwrap_or("gssapi-with-mic,publickey,keyboard-interactive,password");

        let mut settings = Self {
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
            values: values.clone(),
            ssh_version,
            sensitivity,
            sharing: Sharing::of(values),
            forwarded_agent,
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
        };
        // `ssh` drops a key that it cannot find, with a warning that no one would see here.
        let is_listed = |path: &Path| {
            settings.identities.contains(&local.expand_tilde(&path.to_string_lossy()).into())
        };
        settings.missing_identity =
            query.destination.identities.iter().find(|it| !is_listed(it)).cloned();
        Ok(settings)
    }

    /// The settings in force that libssh2 cannot honour, and whether each is too vital to pass over.
    pub fn beyond_libssh2(&self) -> impl Iterator<Item = (&'static str, bool)> {
        let is_set = |name: &str, idle: &[&str]| {
            self.values.text(&name.to_lowercase()).is_some_and(|it| !idle.contains(&it))
        };
        let vital =
            VITAL.iter().filter(move |name| is_set(name, &["no"])).map(|&name| (name, true));
        let optional = OPTIONAL.iter().filter(move |(name, idle)| is_set(name, idle));
        vital.chain(optional.map(|&(name, _)| (name, false)))
    }

    /// The variables of `SendEnv`, and then those of `SetEnv`.
    pub fn variables(&self) -> Vec<(String, Vec<u8>)> {
        let patterns = Vec::from_iter(self.values.all("sendenv").flat_map(str::split_whitespace));
        let sent = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_encoded_bytes()))
        });
        let sent = sent.filter(|(name, _)| patterns.iter().any(|it| pattern::matches(it, name)));
        let set = self.values.all("setenv").filter_map(|it| it.split_once('='));
        sent.chain(set.map(|(name, value)| (name.into(), value.into()))).collect()
    }

    /// Why a question got no answer, where there `is_anyone` to ask.
    pub fn unanswered(&self, is_anyone: bool) -> &'static str {
        match self.values.flag("batchmode") {
            Some(true) => "BatchMode forbids asking for one",
            _ if self.prompts == 0 => "NumberOfPasswordPrompts is 0",
            _ if is_anyone => "the prompt was declined",
            _ => "that needs a terminal, SSH_ASKPASS or a prompt callback",
        }
    }

    pub fn is_direct(&self) -> bool {
        self.proxy_command.is_none() && self.proxy_jump.is_none()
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

/// Debian and Red Hat switch GSSAPI on for everyone. Without a configuration of Kerberos, a ticket can
/// be in only one place.
fn may_have_ticket() -> bool {
    let cache = format!("/tmp/krb5cc_{}", rustix::process::getuid().as_raw());
    !cfg!(target_os = "linux")
        || ["KRB5CCNAME", "KRB5_CONFIG"].iter().any(|name| std::env::var_os(name).is_some())
        || ["/etc/krb5.conf", &cache].iter().any(|path| Path::new(path).exists())
}
