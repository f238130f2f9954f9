//! Making a TCP connection.

use std::future::poll_fn;
use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::task::Poll;
use std::time::Duration;

use socket2::{Domain, SockRef, Type};
use verbatim_core::{Phase, TransportError};

use crate::config::Settings;
use crate::link::context::trace;
use crate::runtime::{Interest, Runtime, Socket};

/// How long one address has to itself before the next is tried beside it (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);

/// The addresses to try, each with the local address to bind, if there is one.
pub(super) type Addresses = Vec<(SocketAddr, Option<SocketAddr>)>;

pub(super) async fn look_up(
    runtime: &dyn Runtime,
    settings: &Settings,
) -> Result<Addresses, TransportError> {
    let find = async |name: &str, port: u16| {
        let found = match name.parse::<IpAddr>() {
            Ok(address) => Ok(vec![(address, port).into()]),
            Err(_) => {
                let name = name.to_owned();
                runtime.unblock(move || (name, port).to_socket_addrs().map(Vec::from_iter)).await
            }
        };
        found.map_err(|error| {
            TransportError::new(
                Phase::Resolve,
                "name_not_found",
                format!("{name}: {error}; check the name"),
            )
        })
    };
    let mut remote: Vec<SocketAddr> = find(&settings.host, settings.port).await?;
    remote.retain(|address| settings.ipv6.is_none_or(|ipv6| address.is_ipv6() == ipv6));
    let addresses: Addresses = match &settings.bind_address {
        None => remote.into_iter().map(|address| (address, None)).collect(),
        Some(name) => {
            let local = find(name, 0).await?;
            let pair = |to: SocketAddr| {
                local
                    .iter()
                    .find(|from| from.is_ipv6() == to.is_ipv6())
                    .map(|&from| (to, Some(from)))
            };
            remote.into_iter().filter_map(pair).collect()
        }
    };
    if addresses.is_empty() {
        let message =
            format!("{} has no address that suits AddressFamily and BindAddress", settings.host);
        return Err(TransportError::new(Phase::Resolve, "name_not_found", message));
    }
    Ok(addresses)
}

/// Connects to the first of `addresses` that answers.
pub(super) async fn connect(
    runtime: &dyn Runtime,
    settings: &Settings,
    addresses: Addresses,
) -> Result<Socket, TransportError> {
    let (mut untried, mut trying) = (addresses.into_iter(), Vec::<Socket>::new());
    let (mut timer, mut next_at) = (runtime.timer(), runtime.now());
    let mut last_error = io::ErrorKind::AddrNotAvailable.into();
    let connected = poll_fn(|cx| {
        loop {
            for socket in std::mem::take(&mut trying) {
                match SockRef::from(&socket).take_error() {
                    Ok(None) if socket.peer().is_some() => return Poll::Ready(Some(socket)),
                    Ok(None) => trying.push(socket),
                    Ok(Some(error)) | Err(error) => last_error = error,
                }
            }
            if !trying.is_empty() && (untried.len() == 0 || runtime.now() < next_at) {
                break;
            }
            let Some((remote, local)) = untried.next() else { return Poll::Ready(None) };
            trace!(settings, "connecting to {remote}");
            match begin(runtime, remote, local) {
                Ok(socket) => trying.push(socket),
                Err(error) => last_error = error,
            }
            next_at = runtime.now() + HEAD_START;
        }
        trying.iter().for_each(|socket| socket.wake_when(cx, Interest::Write));
        if untried.len() > 0 {
            timer.wake_at(cx, next_at);
        }
        Poll::Pending
    });
    connected.await.ok_or_else(|| {
        let (code, cure) = match last_error.kind() {
            io::ErrorKind::ConnectionRefused => {
                ("connection_refused", "check the port, and that the server is running")
            }
            _ => ("unreachable", "check the address and the network"),
        };
        TransportError::new(
            Phase::Connect,
            code,
            format!("{}: {last_error}; {cure}", settings.endpoint()),
        )
    })
}

fn begin(
    runtime: &dyn Runtime,
    remote: SocketAddr,
    local: Option<SocketAddr>,
) -> io::Result<Socket> {
    let socket = Socket::new(
        runtime,
        socket2::Socket::new(Domain::for_address(remote), Type::STREAM, None)?,
    )?;
    if let Some(local) = local {
        SockRef::from(&socket).bind(&local.into())?;
    }
    match SockRef::from(&socket).connect(&remote.into()) {
        Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => Err(error),
        _ => Ok(socket),
    }
}
