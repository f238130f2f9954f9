//! Taking over a session that someone else has logged in with.

use verbatim_core::{LinkKind, Target};

use super::link::Libssh2Link;
use super::session::{self, Session};
use crate::config::Offered;
use crate::link::login::Login;
use crate::request::Error;
use crate::runtime::{Executor, Socket};

pub(crate) type Adoptable = ssh2::Session;

pub(crate) fn adopt(
    executor: &Executor,
    session: Adoptable,
    mut target: Target,
) -> Result<Login, Error> {
    if !session.authenticated() {
        return Err(Error::Adoption("it has not logged in".into()));
    }
    let socket = session::duplicate_socket(&session)
        .and_then(|socket| Socket::new(&**executor, socket))
        .map_err(|error| Error::Adoption(format!("its socket cannot be used: {error}")))?;
    (target.host, target.port) =
        socket.peer().map(|peer| (peer.ip().to_string(), peer.port())).unzip();
    target.link = Some(LinkKind::Libssh2);
    let session = Session::new(session, socket);
    target.host_key = Offered::parse(session.host_key()).ok().map(|offered| offered.fingerprint);
    Ok(Login::new(executor, Libssh2Link::new(session, None, None), target, None))
}
