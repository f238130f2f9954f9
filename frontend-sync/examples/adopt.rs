//! Logs in with ssh2, as an existing tool does, then hands the session to Verbatim.
//!
//!     cargo run --example adopt -- HOST PORT USER KEY_FILE KNOWN_HOSTS COMMAND

use std::net::TcpStream;

use verbatim_sync::Client;
use verbatim_sync::ssh2::{CheckResult, KnownHostFileKind, Session};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [host, port, user, key, known_hosts, command] = &arguments[..] else {
        return Err("usage: adopt HOST PORT USER KEY_FILE KNOWN_HOSTS COMMAND".into());
    };
    let mut session = Session::new()?;
    session.set_tcp_stream(TcpStream::connect((host.as_str(), port.parse()?))?);
    session.handshake()?;
    // Whoever logs in checks the host's key. Verbatim only records it.
    let mut known = session.known_hosts()?;
    known.read_file(known_hosts.as_ref(), KnownHostFileKind::OpenSSH)?;
    let (offered, _) = session.host_key().ok_or("the host has no key")?;
    let CheckResult::Match = known.check_port(host, port.parse()?, offered) else {
        return Err("the host's key is not the known one".into());
    };
    session.userauth_pubkey_file(user, None, key.as_ref(), None)?;

    let client = Client::new();
    let destination = client.adopt(session, host)?;
    println!("{}", client.run(&destination, command.as_str())?.to_json());
    Ok(())
}
