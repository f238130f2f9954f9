//! Logs in with async-ssh2-lite, as an existing service does, then hands the session to Verbatim.
//!
//!     cargo run --example adopt_async -- HOST PORT USER KEY_FILE KNOWN_HOSTS COMMAND

use verbatim_async::async_ssh2_lite::AsyncSession;
use verbatim_async::ssh2::{CheckResult, KnownHostFileKind};
use verbatim_async::{Client, SessionStream};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [host, port, user, key, known_hosts, command] = &arguments[..] else {
        return Err("usage: adopt_async HOST PORT USER KEY_FILE KNOWN_HOSTS COMMAND".into());
    };
    smol::block_on(async {
        let stream = SessionStream::connect((host.as_str(), port.parse()?)).await?;
        let mut session = AsyncSession::new(stream, None)?;
        session.handshake().await?;
        // Whoever logs in checks the host's key. Verbatim only records it.
        let mut known = session.known_hosts()?;
        known.read_file(known_hosts.as_ref(), KnownHostFileKind::OpenSSH)?;
        let (offered, _) = session.host_key().ok_or("the host has no key")?;
        let CheckResult::Match = known.check_port(host, port.parse()?, offered) else {
            return Err("the host's key is not the known one".into());
        };
        session.userauth_pubkey_file(user, None, key.as_ref(), None).await?;

        let client = Client::new();
        let destination = client.adopt(session, host)?;
        println!("{}", client.run(&destination, command.as_str()).await?.to_json());
        Ok(())
    })
}
