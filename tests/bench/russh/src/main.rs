//! russh as a contender. `../harness.py` describes what a contender does.

use std::sync::Arc;
use std::time::Instant;

use russh::keys::{PrivateKeyWithHashAlg, PublicKeyOrCertificate, load_secret_key};
use russh::{ChannelMsg, client};

struct TrustTheLab;

impl client::Handler for TrustTheLab {
    type Error = russh::Error;

    async fn check_server_key(&mut self, _: &PublicKeyOrCertificate) -> Result<bool, Self::Error> {
        Ok(true)
    }
}

/// Runs `line`, and returns how many bytes it wrote.
async fn run(session: &client::Handle<TrustTheLab>, line: &str, input: &[u8]) -> usize {
    let (mut channel, mut count) = (session.channel_open_session().await.unwrap(), 0);
    channel.exec(true, line).await.unwrap();
    if !input.is_empty() {
        channel.data(input).await.unwrap();
        channel.eof().await.unwrap();
    }
    while let Some(message) = channel.wait().await {
        if let ChannelMsg::Data { data } = message {
            count += data.len();
        }
    }
    count
}

#[tokio::main]
async fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [name, work, amount, port] = &arguments[..] else {
        panic!("usage: russh-peer NAME WORK AMOUNT PORT")
    };
    let amount: usize = amount.parse().unwrap();
    let mut config = client::Config::default();
    config.nodelay = true;
    if name.ends_with("wide") {
        config.window_size = 32 << 20;
    }
    let key =
        load_secret_key(format!("{}/id", std::env::var("VERBATIM_LAB").unwrap()), None).unwrap();
    let mut session =
        client::connect(Arc::new(config), ("127.0.0.1", port.parse().unwrap()), TrustTheLab)
            .await
            .unwrap();
    session
        .authenticate_publickey("lab", PrivateKeyWithHashAlg::new(Arc::new(key), None))
        .await
        .unwrap();
    for _ in 0..3 {
        run(&session, "echo hi", &[]).await;
    }

    let (line, input, expected, count) = match work.as_str() {
        "echo" => ("echo hi".into(), vec![], 3, amount),
        "download" => (format!("head -c {amount} /dev/zero"), vec![], amount, 1),
        _ => ("wc -c".into(), vec![0; amount], amount.to_string().len() + 1, 1),
    };
    let start = Instant::now();
    for _ in 0..count {
        assert_eq!(run(&session, &line, &input).await, expected);
    }
    println!(r#"{{"wall": {}}}"#, start.elapsed().as_secs_f64() / count as f64);
}
