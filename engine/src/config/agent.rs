//! A client of the SSH agent that never blocks (draft-ietf-sshm-ssh-agent).

use std::future::poll_fn;
use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::task::Poll;

use signature::Signer;
use ssh_key::Signature;
use ssh_key::private::Ed25519Keypair;
use ssh_key::public::KeyData;

use super::{encode, split_string};
use crate::runtime::{Runtime, Socket};

const SUCCESS: u8 = 6;
const REQUEST_IDENTITIES: u8 = 11;
const IDENTITIES_ANSWER: u8 = 12;
const SIGN_REQUEST: u8 = 13;
const SIGN_RESPONSE: u8 = 14;
const EXTENSION: u8 = 27;

/// OpenSSH's own limit on a reply.
const MAX_REPLY: usize = 256 << 10;

/// Tells an agent that a connection has been forwarded through a host that it cannot know, so that it
/// hides every key that is limited to certain hosts (PROTOCOL.agent, 1). libssh2 does not give the
/// signature that would name the true host.
pub(crate) fn bind_to_stranger() -> Vec<u8> {
    let (key, session_id) = (Ed25519Keypair::from_seed(&[0; 32]), "verbatim");
    let signature: Signature = key.sign(session_id.as_bytes());
    let (public, signature) = (encode![KeyData::from(key.public)], encode![signature]);
    encode![EXTENSION, "session-bind@openssh.com", public, session_id, signature, true]
}

pub(crate) struct Agent(Socket);

impl Agent {
    pub async fn connect(runtime: &dyn Runtime, path: &Path) -> io::Result<Self> {
        let path = path.to_owned();
        Socket::new(runtime, runtime.unblock(|| UnixStream::connect(path)).await?).map(Self)
    }

    /// The public keys and certificates that it holds, in its own order.
    pub async fn identities(&self) -> io::Result<Vec<Vec<u8>>> {
        let reply = self.ask(&[REQUEST_IDENTITIES], IDENTITIES_ANSWER).await?;
        // A count, then a key and a comment for each.
        let mut fields = reply.get(4..).unwrap_or_default();
        Ok(std::iter::from_fn(|| split_string(&mut fields)).step_by(2).map(Vec::from).collect())
    }

    /// Whether `key` is limited to certain hosts (`ssh-add -h`). It spoils this connection for such keys.
    pub async fn is_constrained(&self, key: &[u8]) -> io::Result<bool> {
        self.ask(&bind_to_stranger(), SUCCESS).await?;
        Ok(!self.identities().await?.iter().any(|listed| listed == key))
    }

    /// Signs a login request, and returns the signature in the form that libssh2 takes.
    pub async fn sign(&self, key: &[u8], request: &[u8]) -> io::Result<Vec<u8>> {
        // The request ends with the algorithm that libssh2 has chosen, and then the key.
        let chosen = &request[..request.len().saturating_sub(key.len() + 4)];
        let chosen = chosen.strip_suffix(b"-cert-v01@openssh.com").unwrap_or(chosen);
        let flags: u32 = [(b"rsa-sha2-256", 2), (b"rsa-sha2-512", 4)]
            .into_iter()
            .find_map(|(name, flag)| chosen.ends_with(name).then_some(flag))
            .unwrap_or(0);
        let reply = self.ask(&encode![SIGN_REQUEST, key, request, flags], SIGN_RESPONSE).await?;
        let mut fields = split_string(&mut &reply[..]).unwrap_or_default();
        // A security key's signature is followed by flags and a counter, and is taken whole.
        let is_security_key = split_string(&mut fields).is_some_and(|it| it.starts_with(b"sk-"));
        let signature = if is_security_key { Some(fields) } else { split_string(&mut fields) };
        signature.map(<[u8]>::to_vec).ok_or_else(|| io::Error::other("its signature is malformed"))
    }

    async fn ask(&self, message: &[u8], expected: u8) -> io::Result<Vec<u8>> {
        let (mut unsent, mut received) = (encode![message], Vec::new());
        poll_fn(|cx| {
            self.0.flush(cx, &mut unsent)?;
            let mut buffer = [0; 4096];
            while let Some(count) = self.0.read(cx, &mut buffer)? {
                received.extend_from_slice(&buffer[..count]);
                return Poll::Ready(match split_string(&mut &received[..]) {
                    Some([kind, reply @ ..]) if *kind == expected => Ok(reply.to_vec()),
                    Some(_) => Err(io::Error::other("it declined")),
                    None if count == 0 || received.len() > MAX_REPLY => {
                        Err(io::Error::other("its reply is malformed"))
                    }
                    None => continue,
                });
            }
            Poll::Pending
        })
        .await
    }
}
