//! Finding a master, or starting one.

use std::io;
use std::os::unix::fs::FileTypeExt;
use std::time::Duration;

use verbatim_core::{LinkKind, Phase, Target, TransportError};

use super::arguments::{fastest_ciphers, for_master};
use super::attend::attend;
use super::holder::Shared;
use super::link::{OpenSshLink, Ownership};
use super::master::Master;
use super::rendezvous::{Turn, reuse_path};
use crate::config::{Persist, Route, Settings, Sharing, Unknown, open_for_new_line};
use crate::link::context::{Context, trace};
use crate::link::failure::Failure;
use crate::link::login::Login;
use crate::link::messages::ChannelKind;

/// How long a shared master stays that is not meant to persist. It counts in whole seconds, and the
/// time starts before we have joined.
const BRIEFLY: u64 = 2;

/// The length of `%C` in a `ControlPath`, which stands for the user, the host and the port.
const DIGEST_DIGITS: usize = 40;

/// How often to look whether another client has finished the login that we want too.
const TURN_INTERVAL: Duration = Duration::from_millis(20);

/// Logs in, and opens the first channel. A shared master is tried only if the login `may_share`.
pub(in crate::link) async fn log_in(
    context: Context<'_>,
    route: &Route,
    reuse: Option<Duration>,
    may_share: bool,
) -> Result<Login, Failure> {
    let mut connecting =
        Connecting { context, settings: route.last(), target: route.target(), reuse };
    connecting.target.link = Some(LinkKind::OpenSsh);
    connecting.report(Phase::Connect);
    let sharing = match reuse {
        Some(time) => Some(Sharing {
            path: reuse_path(route).map_err(cannot_start)?,
            starts: !time.is_zero(),
            persist: Persist::Seconds(time.as_secs().clamp(BRIEFLY, i32::MAX as u64)),
        }),
        None => route.last().sharing.clone(),
    };
    if let Some(sharing) = sharing.filter(|_| may_share)
        && let Some(login) = connecting.share(sharing).await?
    {
        return Ok(login);
    }
    trace!(connecting.settings, "starting a private master");
    let (mut master, link) = connecting.start(None).await?;
    let mut link = link.expect("a private master is joined");
    master.logged_in();
    link.ownership = Some(Ownership::Private(Box::new(master)));
    Ok(connecting.open(link, connecting.target.clone()).await?)
}

fn cannot_start(error: io::Error) -> TransportError {
    TransportError::new(Phase::Connect, "ssh_failed", format!("cannot start `ssh`: {error}"))
}

/// `ssh` would not create the directory of known_hosts, and 9.2 would add to a last line that has no end.
fn make_room_for_host_key(settings: &Settings, is_anyone: bool) {
    let may_accept =
        settings.unknown != Unknown::Refuse && (is_anyone || settings.unknown != Unknown::Ask);
    if let Some(path) = settings.user_known_hosts.first().filter(|_| may_accept) {
        let _ = open_for_new_line(path);
    }
}

struct Connecting<'a> {
    context: Context<'a>,
    settings: &'a Settings,
    target: Target,
    reuse: Option<Duration>,
}

impl Connecting<'_> {
    fn report(&self, phase: Phase) {
        (self.context.progress)(phase, &self.target);
    }

    async fn open(&self, link: OpenSshLink, target: Target) -> Result<Login, TransportError> {
        self.report(Phase::Open);
        let mut login = Login::new(self.context.executor, link, target, Some(self.settings));
        match login.open_first(ChannelKind::SESSION).await {
            Ok(_) => Ok(login),
            Err(error) => {
                let mut error = login.link.explain(error).await;
                error.phase = Phase::Open;
                Err(error)
            }
        }
    }

    async fn join(&self, sharing: &Sharing) -> io::Result<OpenSshLink> {
        let (runtime, is_last) = (&**self.context.executor, self.reuse == Some(Duration::ZERO));
        let joined = runtime.within(
            self.settings.connect_timeout,
            OpenSshLink::join(runtime, &sharing.path, is_last),
        );
        let mut link = joined.await.ok_or(io::ErrorKind::TimedOut)??;
        let persist = if sharing.persist == Persist::No {
            Persist::Seconds(BRIEFLY)
        } else {
            sharing.persist
        };
        link.ownership = Some(Ownership::Shared(Shared { path: sharing.path.clone(), persist }));
        Ok(link)
    }

    /// `None` if the master is of no use. As for `ssh`, a connection of our own then stands in.
    async fn share(&mut self, sharing: Sharing) -> Result<Option<Login>, Failure> {
        let (settings, path, mut turn) = (self.settings, sharing.path.display(), None);
        loop {
            let error = match self.join(&sharing).await {
                Ok(link) => {
                    trace!(settings, "joined the master at {path}");
                    drop(turn);
                    let opened = self.open(link, self.target_of_another(&sharing)).await;
                    return Ok(opened.inspect_err(|error| trace!(settings, "{error}")).ok());
                }
                Err(error) => error,
            };
            let is_stale = error.kind() == io::ErrorKind::ConnectionRefused
                && sharing.path.symlink_metadata().is_ok_and(|it| it.file_type().is_socket());
            if !sharing.starts || !(is_stale || error.kind() == io::ErrorKind::NotFound) {
                trace!(settings, "no master to join at {path}: {error}");
                return Ok(None);
            }
            if turn.is_none() {
                turn = Some(self.wait_for_the_turn(&sharing).await.map_err(cannot_start)?);
                continue;
            }
            if is_stale {
                let _ = std::fs::remove_file(&sharing.path);
            }
            break;
        }
        trace!(settings, "starting a shared master at {path}");
        let (master, _) = self.start(Some(&sharing)).await?;
        let (has_asked, was_beaten) = (master.has_asked, master.report.was_beaten);
        drop(master);
        let target =
            if was_beaten { self.target_of_another(&sharing) } else { self.target.clone() };
        // We keep the turn meanwhile, so that those who wait for it cannot fill the master first.
        match self.open(self.join(&sharing).await.map_err(cannot_start)?, target).await {
            Err(error) if !has_asked => {
                trace!(settings, "{error}");
                Ok(None)
            }
            opened => Ok(Some(opened?)),
        }
    }

    async fn wait_for_the_turn(&self, sharing: &Sharing) -> io::Result<Turn> {
        loop {
            match Turn::take(&sharing.path)? {
                Some(turn) => return Ok(turn),
                None => self.context.executor.sleep(TURN_INTERVAL).await,
            }
        }
    }

    /// What is known of a master that we did not see log in. It cannot be asked where it leads, so that
    /// is only as much as the name of its socket says.
    fn target_of_another(&self, sharing: &Sharing) -> Target {
        let (mut target, name) = (self.target.clone(), sharing.path.to_string_lossy());
        let has_a_digest = name
            .split(|it: char| !it.is_ascii_hexdigit())
            .any(|digits| digits.len() >= DIGEST_DIGITS);
        let says = |text: &str| {
            let stands_alone = |(at, _): (usize, &str)| {
                !name[..at].ends_with(char::is_alphanumeric)
                    && !name[at + text.len()..].starts_with(char::is_alphanumeric)
            };
            self.reuse.is_some() || has_a_digest || name.match_indices(text).any(stands_alone)
        };
        let says_the_host = target.host.iter().chain(&target.alias).any(|name| says(name));
        target.host.take_if(|_| !says_the_host);
        target.user.take_if(|user| !says(user));
        target.port.take_if(|port| !says(&port.to_string()));
        target.host_key = None;
        target
    }

    /// Returns once the master has logged in. A shared one has then gone into the background, and a
    /// private one comes with its link.
    async fn start(
        &mut self,
        sharing: Option<&Sharing>,
    ) -> Result<(Master, Option<OpenSshLink>), Failure> {
        let (executor, settings) = (self.context.executor, self.settings);
        let mut options = vec![match sharing.map(|it| it.persist) {
            None => "ControlPersist=no".into(),
            Some(Persist::No) => format!("ControlPersist={BRIEFLY}"),
            Some(Persist::Seconds(seconds)) => format!("ControlPersist={seconds}"),
            Some(Persist::Forever) => "ControlPersist=yes".into(),
        }];
        options.extend(
            fastest_ciphers(settings).filter(|_| sharing.is_none() || self.reuse.is_some()),
        );
        let query =
            for_master(executor, settings, options, self.context.prompter.is_some()).await?;
        make_room_for_host_key(settings, self.context.prompter.is_some());
        let mut master =
            Master::start(executor, &query, sharing.map(|it| &*it.path)).map_err(cannot_start)?;
        let link = attend(self.context, settings, &mut master, &mut self.target, sharing.is_some())
            .await?;
        Ok((master, link))
    }
}
