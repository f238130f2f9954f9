//! Reaching one host of a route, and logging in to it.

use std::os::unix::net::UnixStream;
use std::sync::Arc;

use verbatim_core::{Phase, TransportError};

use super::host_key::Trust;
use super::settings::Settings;
use super::{Algorithms, TURNED_AWAY, auth, config, dial, host_key};
use crate::command::Command;
use crate::engine::Shared;
use crate::local::Helper;
use crate::ssh::{self, KeepaliveSettings, Login, Socket, Transport, Tunnel};

/// One host of a route.
pub(super) struct Hop<'a> {
    pub shared: &'a Arc<Shared>,
    pub settings: &'a Settings,
    pub report: &'a mut (dyn FnMut(Phase, Option<&str>) + Send),
    pub proxy: Option<Helper>,
}

impl Hop<'_> {
    pub async fn log_in(&mut self, via: Option<Login>) -> Result<Transport, TransportError> {
        let (shared, settings) = (self.shared, self.settings);
        let runtime = &*shared.runtime;
        let mut phase = Phase::Resolve;
        let greeting = async {
            let socket = self.reach(via, &mut phase).await?;
            phase = Phase::Handshake;
            (self.report)(Phase::Handshake, None);
            let trust = Trust::load(runtime, settings, &socket).await?;
            let algorithms = Algorithms::new(settings, &trust);
            let session =
                runtime.handshake(socket.clone(), algorithms).await.map_err(handshake_error)?;
            Ok((socket, session, trust))
        };
        let Some(greeted) = runtime.within(settings.connect_timeout, greeting).await else {
            let message = format!(
                "{} did not answer within {} s; check the address, or raise ConnectTimeout",
                settings.endpoint(),
                settings.connect_timeout.as_secs()
            );
            return Err(TransportError::new(phase, "connect_timeout", message));
        };
        let (socket, session, trust) = greeted?;

        let offered = host_key::Offered::by(&session)?;
        (self.report)(Phase::HostKey, Some(&offered.fingerprint));
        trust.check(shared, settings, &offered).await?;
        (self.report)(Phase::Auth, Some(&offered.fingerprint));
        auth::log_in(shared, settings, &session, &socket).await?;
        let are_off = config::turns_off_keepalives(shared.clone(), settings.query.clone());
        let keepalive = KeepaliveSettings {
            interval: settings.alive_interval,
            count_max: settings.alive_count_max,
            are_off: settings.alive_interval.is_none().then(|| Box::pin(are_off) as _),
        };
        Ok(Transport::new(shared.runtime.clone(), session, socket, keepalive))
    }

    /// A socket whose other end is the host.
    async fn reach(
        &mut self,
        via: Option<Login>,
        phase: &mut Phase,
    ) -> Result<Socket, TransportError> {
        let (runtime, settings) = (&*self.shared.runtime, self.settings);
        let direct = via.is_none() && settings.proxy_command.is_none();
        let mut addresses = Vec::new();
        if direct {
            (self.report)(Phase::Resolve, None);
            addresses = dial::look_up(runtime, settings).await?;
        }
        *phase = Phase::Connect;
        (self.report)(Phase::Connect, None);
        if direct {
            return dial::connect(runtime, settings, addresses).await;
        }

        let failed = |cause: &dyn std::fmt::Display| {
            TransportError::new(
                Phase::Connect,
                "proxy_failed",
                format!("cannot start the proxy: {cause}"),
            )
        };
        let (near, far) = UnixStream::pair().map_err(|error| failed(&error))?;
        if let Some(via) = via {
            let far = Socket::new(runtime, far).map_err(|error| failed(&error))?;
            let tunnel =
                Tunnel::open(via, &settings.host, settings.port, far).await.map_err(|error| {
                    let message = format!(
                        "the jump host did not reach {}: {}",
                        settings.endpoint(),
                        error.message
                    );
                    TransportError::new(Phase::Connect, "jump_failed", message)
                })?;
            self.shared.spawn(tunnel.carry(runtime.timer()));
        } else if let Some(line) = &settings.proxy_command {
            let command = Command::argv(["/bin/sh", "-c", &format!("exec {line}")]);
            self.proxy = Some(
                Helper::start(self.shared, command, Some(far.into()))
                    .map_err(|error| failed(&error))?,
            );
        }
        Socket::new(runtime, near).map_err(|error| failed(&error))
    }
}

fn handshake_error(error: ssh2::Error) -> TransportError {
    use libssh2_sys::{
        LIBSSH2_ERROR_KEX_FAILURE as KEX_FAILURE,
        LIBSSH2_ERROR_METHOD_NOT_SUPPORTED as METHOD_NOT_SUPPORTED,
    };
    const NO_AGREEMENT: &str = "there is no algorithm in common, or the connection was lost; \
        compare KexAlgorithms, HostKeyAlgorithms, Ciphers and MACs with the server's";

    let cause = error.message();
    let (code, message) = match error.code() {
        // libssh2 has one code for both causes.
        ssh2::ErrorCode::Session(KEX_FAILURE | METHOD_NOT_SUPPORTED) => (
            "handshake_failed",
            format!("{cause}: {NO_AGREEMENT}"),
        ),
        // The words of libssh2's session.c, which has no code for this step.
        _ if cause.contains("banner") => (
            TURNED_AWAY,
            "the connection closed before the server's greeting; it may be busy (MaxStartups), or not be SSH".into(),
        ),
        _ => ("handshake_failed", format!("{cause}; see the server's log")),
    };
    TransportError::new(Phase::Handshake, code, message)
        .with_diagnostics(&ssh::take_farewell().unwrap_or_default())
}
