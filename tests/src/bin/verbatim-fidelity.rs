//! Prints all that one Rust client tells of a command: verbatim-fidelity CLIENT HOST PORT LINE

use std::io::Read;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use russh::keys::{PrivateKeyWithHashAlg, PublicKeyOrCertificate, load_secret_key};
use russh::{ChannelMsg, client};
use serde_json::{Value, json};
use verbatim_sync::{Client, Link, Options, ssh2};

fn verbatim(lab: &Path, link: Link, host: &str, line: &str) -> Value {
    let client = Client::with_options(Options::new().ssh_config(lab.join("config")).link(link));
    let record = client.run(host, line).unwrap();
    json!({
        "stdout": String::from_utf8_lossy(&record.stdout.data),
        "stderr": String::from_utf8_lossy(&record.stderr.data),
        "status": record.termination.exit_status,
        "ending": record.termination,
        "error": record.transport_error,
        "order": Vec::from_iter(record.events.iter().map(|event| event.stream)),
    })
}

fn stock_ssh2(lab: &Path, port: u16, line: &str) -> Value {
    let mut session = ssh2::Session::new().unwrap();
    session.set_tcp_stream(TcpStream::connect(("127.0.0.1", port)).unwrap());
    session.handshake().unwrap();
    session.userauth_pubkey_file("lab", None, &lab.join("id"), None).unwrap();
    let (mut channel, mut stdout, mut stderr) =
        (session.channel_session().unwrap(), String::new(), String::new());
    if let Err(error) = channel.exec(line) {
        return json!({"error": error.message()});
    }
    let errors = [
        channel.read_to_string(&mut stdout).is_err(),
        channel.stderr().read_to_string(&mut stderr).is_err(),
        channel.wait_close().is_err(),
    ];
    let signal = channel.exit_signal().ok().map(|it| (it.exit_signal, it.error_message));
    json!({"stdout": stdout, "stderr": stderr, "status": channel.exit_status().ok(), "signal": signal, "errors": errors})
}

struct TrustTheLab;

impl client::Handler for TrustTheLab {
    type Error = russh::Error;

    async fn check_server_key(&mut self, _: &PublicKeyOrCertificate) -> Result<bool, Self::Error> {
        Ok(true)
    }
}

async fn with_russh(lab: &Path, port: u16, line: &str) -> Value {
    let key = Arc::new(load_secret_key(lab.join("id"), None).unwrap());
    let mut session =
        client::connect(Arc::default(), ("127.0.0.1", port), TrustTheLab).await.unwrap();
    session.authenticate_publickey("lab", PrivateKeyWithHashAlg::new(key, None)).await.unwrap();
    let mut channel = session.channel_open_session().await.unwrap();
    channel.exec(true, line).await.unwrap();
    let (mut stdout, mut stderr, mut status, mut messages) =
        (String::new(), String::new(), None, vec![]);
    while let Some(message) = channel.wait().await {
        if !matches!(message, ChannelMsg::WindowAdjusted { .. }) {
            messages.push(format!("{message:?}"));
        }
        match message {
            ChannelMsg::Data { data } => stdout += &String::from_utf8_lossy(&data),
            ChannelMsg::ExtendedData { data, .. } => stderr += &String::from_utf8_lossy(&data),
            ChannelMsg::ExitStatus { exit_status } => status = Some(exit_status),
            ChannelMsg::Failure => break,
            _ => {}
        }
    }
    json!({"stdout": stdout, "stderr": stderr, "status": status, "messages": messages})
}

fn main() {
    let [name, host, port, line] = &Vec::from_iter(std::env::args().skip(1))[..] else {
        panic!("usage: verbatim-fidelity CLIENT HOST PORT LINE")
    };
    let (lab, port) =
        (PathBuf::from(std::env::var_os("VERBATIM_LAB").unwrap()), port.parse().unwrap());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let report = match name.as_str() {
        "russh" => runtime.block_on(with_russh(&lab, port, line)),
        "ssh2" => stock_ssh2(&lab, port, line),
        link => verbatim(&lab, link.parse().unwrap(), host, line),
    };
    println!("{report}");
}
