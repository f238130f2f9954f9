//! russh as a contender. `../harness.py` describes what a contender does.

use std::fmt::Debug;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Instant;

use russh::keys::{PrivateKeyWithHashAlg, PublicKeyOrCertificate, load_secret_key};
use russh::{Channel, ChannelMsg, client};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

struct TrustTheLab;

impl client::Handler for TrustTheLab {
    type Error = russh::Error;

    async fn check_server_key(&mut self, _: &PublicKeyOrCertificate) -> Result<bool, Self::Error> {
        Ok(true)
    }
}

type Session = client::Handle<TrustTheLab>;

fn job<T: FromStr<Err: Debug>>(name: &str) -> T {
    std::env::var(name).unwrap().parse().unwrap()
}

async fn log_in(link: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> Session {
    let mut config = client::Config::default();
    if job::<String>("NAME").ends_with("wide") {
        config.window_size = 32 << 20;
    }
    let key = PrivateKeyWithHashAlg::new(Arc::new(load_secret_key("id", None).unwrap()), None);
    let mut session = client::connect_stream(Arc::new(config), link, TrustTheLab).await.unwrap();
    session.authenticate_publickey("lab", key).await.unwrap();
    session
}

async fn start(session: &Session, line: &str, in_terminal: bool) -> Channel<client::Msg> {
    let channel = session.channel_open_session().await.unwrap();
    if in_terminal {
        channel.request_pty(false, "xterm", 80, 24, 0, 0, &[]).await.unwrap();
    }
    channel.exec(true, line).await.unwrap();
    channel
}

/// How many bytes come, until the end or until there are `enough`.
async fn receive(channel: &mut Channel<client::Msg>, enough: usize) -> usize {
    let mut count = 0;
    while count < enough
        && let Some(message) = channel.wait().await
    {
        if let ChannelMsg::Data { data } | ChannelMsg::ExtendedData { data, .. } = message {
            count += data.len();
        }
    }
    count
}

#[tokio::main]
async fn main() {
    let [work, host, line] = ["WORK", "HOST", "LINE"].map(job::<String>);
    let [count, input, output] = ["COUNT", "INPUT", "OUTPUT"].map(job::<usize>);
    let (port, input) = (job::<u16>("PORT"), vec![0; input]);
    let link = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    link.set_nodelay(true).unwrap();
    let mut sessions = vec![log_in(link).await];
    if host.ends_with("jumped") {
        let tunnel = sessions[0].channel_open_direct_tcpip("127.0.0.1", port.into(), "", 0).await;
        sessions.push(log_in(tunnel.unwrap().into_stream()).await);
    }
    let session = sessions.last().unwrap();
    for _ in 0..3 {
        receive(&mut start(session, "true", false).await, usize::MAX).await;
    }

    let mut typed_into = None;
    if work == "keys" {
        let channel = typed_into.insert(start(session, &line, true).await);
        channel.data(&b"x"[..]).await.unwrap();
        receive(channel, 1).await;
    }
    let began = Instant::now();
    for _ in 0..count {
        if let Some(channel) = &mut typed_into {
            channel.data(&b"x"[..]).await.unwrap();
            assert_eq!(receive(channel, 1).await, 1);
            continue;
        }
        let mut channel = start(session, &line, work == "terminal").await;
        if !input.is_empty() {
            channel.data(&input[..]).await.unwrap();
            channel.eof().await.unwrap();
        }
        assert_eq!(receive(&mut channel, usize::MAX).await, output);
    }
    println!(r#"{{"wall": {}}}"#, began.elapsed().as_secs_f64() / count as f64);
}
