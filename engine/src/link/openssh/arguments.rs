//! What a master is told, so that it logs in as `ssh HOST COMMAND` would, and does nothing else.

use std::collections::BTreeSet;

use verbatim_core::{Phase, TransportError};

use crate::config::{Query, Sensitivity, SessionType, Settings, Unknown};
use crate::request::split_setting;
use crate::runtime::Executor;

/// Settings that do not bear on a login.
const SESSION_ONLY: &[&str] = &[
    "dynamicforward",
    "forwardx11",
    "localcommand",
    "localforward",
    "permitlocalcommand",
    "remotecommand",
    "remoteforward",
    "requesttty",
    "sendenv",
    "sessiontype",
    "setenv",
    "stdinnull",
];

/// The arguments of the master for `settings`, with `first` ahead of all others.
pub(super) async fn for_master(
    executor: &Executor,
    settings: &Settings,
    mut first: Vec<String>,
    may_ask: bool,
) -> Result<Query, TransportError> {
    let mut query = as_for_the_command(executor, settings).await?;
    // Its log tells how far it has got, and which key it was shown.
    first.extend(
        ["ClearAllForwardings=yes", "PermitLocalCommand=no", "Tunnel=no", "LogLevel=DEBUG2"]
            .map(Into::into),
    );
    // Behind a proxy, that time would include a person's answers to the jump host.
    if settings.is_direct() {
        first.push(format!("ConnectTimeout={}", settings.connect_timeout.as_secs()));
    }
    // Older versions do not know these, and have no need of them.
    for (name, needed) in
        [("ForkAfterAuthentication", "no"), ("LogVerbose", "none"), ("FingerprintHash", "SHA256")]
    {
        if settings.values.all(&name.to_lowercase()).any(|value| value != needed) {
            first.push(format!("{name}={needed}"));
        }
    }
    // With `no`, ssh would go on past a key that has changed.
    if settings.unknown == Unknown::Accept {
        first.push("StrictHostKeyChecking=accept-new".into());
    }
    if !may_ask {
        // Debian's BatchMode would also switch keepalives on.
        let interval = settings.alive_interval.unwrap_or_default().as_secs();
        first.extend(["BatchMode=yes".into(), format!("ServerAliveInterval={interval}")]);
    }
    // We send the variables ourselves, and a master's arguments are there for all to see.
    query.options.retain(|option| !split_setting(option).0.eq_ignore_ascii_case("SetEnv"));
    query.options.splice(..0, first);
    Ok(query)
}

/// The allowed ciphers, with AES-GCM first. Processors have instructions for it.
pub(super) fn fastest_ciphers(settings: &Settings) -> Option<String> {
    let mut ciphers = Vec::from_iter(settings.allowed.ciphers.as_ref()?.split(','));
    ciphers.sort_by_key(|name| !name.contains("-gcm@"));
    Some(format!("Ciphers={}", ciphers.join(",")))
}

/// `Match` sees no session in a master, so whatever it gives the command must be spelt out.
async fn as_for_the_command(
    executor: &Executor,
    settings: &Settings,
) -> Result<Query, TransportError> {
    let mut query = Query { session: SessionType::None, ..Query::clone(&settings.query) };
    if settings.sensitivity == Sensitivity::Nothing {
        return Ok(query);
    }
    let wanted = &settings.values;
    let differing = async |query: &Query| {
        let given = query.ask(executor).await?.values;
        let is_met = |name: &str| match name {
            "identityfile" | "certificatefile" => {
                wanted.all(name).all(|it| given.all(name).any(|other| other == it))
            }
            _ => SESSION_ONLY.contains(&name) || wanted.all(name).eq(given.all(name)),
        };
        let names = wanted.names().chain(given.names());
        Ok::<_, TransportError>(BTreeSet::from_iter(
            names.filter(|name| !is_met(name)).map(String::from),
        ))
    };
    let names = differing(&query).await?;
    for name in &names {
        let values = wanted.all(name).chain(wanted.all(name).next().is_none().then_some("none"));
        query.options.splice(..0, values.map(|value| format!("{name}={value}")));
    }
    if !names.is_empty()
        && let Some(name) = differing(&query).await.unwrap_or(names).first()
    {
        let message = format!(
            "Match gives this command a {name} that OpenSSH's master cannot be given; set it outside Match"
        );
        return Err(TransportError::new(Phase::Config, "unsupported_setting", message));
    }
    Ok(query)
}
