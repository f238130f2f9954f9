//! The library's transport on stdin and stdout, with a watch on what it would not tell us.

use std::io;

use rmcp::model::{ErrorData, RequestId};
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::async_rw::{AsyncRwTransport, DEFAULT_MAX_LINE_LENGTH};
use rmcp::{RoleServer, transport::Transport};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::sync::mpsc;
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;

type Reply = TxJsonRpcMessage<RoleServer>;

/// The library lets requests run on for a while after the client has left, so `hung_up` is
/// cancelled at once.
pub fn stdio(hung_up: CancellationToken) -> impl Transport<RoleServer, Error = io::Error> {
    let (stdin, stdout) = rmcp::transport::io::stdio_pipes();
    let ((refuse, refusals), mut line) = (mpsc::channel(64), Vec::new());
    let stdin = InspectReader::new(stdin, move |read| {
        if read.is_empty() {
            hung_up.cancel();
        }
        for piece in read.split_inclusive(|&byte| byte == b'\n') {
            if line.len() < DEFAULT_MAX_LINE_LENGTH {
                line.extend(piece);
            }
            if piece.ends_with(b"\n") {
                refusal(&std::mem::take(&mut line)).map(|reply| refuse.try_send(reply).ok());
            }
        }
    });
    Refusing { inner: AsyncRwTransport::new_server(stdin, stdout), refusals }
}

/// The answer to a request that the library drops in silence, such as one with half of a surrogate
/// pair in a string. It answers one that is too long itself.
fn refusal(line: &[u8]) -> Option<Reply> {
    #[derive(Deserialize)]
    struct Envelope {
        id: RequestId,
        #[serde(rename = "method")]
        _method: IgnoredAny,
    }

    let line = Some(line).filter(|line| line.len() < DEFAULT_MAX_LINE_LENGTH)?;
    let fault = serde_json::from_slice::<serde_json::Value>(line).err()?;
    let Envelope { id, .. } = serde_json::from_slice(line).ok()?;
    let message = format!("the request cannot be read, so nothing ran: {fault}");
    Some(Reply::error(ErrorData::parse_error(message, None), Some(id)))
}

struct Refusing<T> {
    inner: T,
    refusals: mpsc::Receiver<Reply>,
}

impl<T: Transport<RoleServer>> Transport<RoleServer> for Refusing<T> {
    type Error = T::Error;

    fn send(&mut self, reply: Reply) -> impl Future<Output = Result<(), T::Error>> + 'static {
        self.inner.send(reply)
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        loop {
            tokio::select! {
                message = self.inner.receive() => return message,
                Some(reply) = self.refusals.recv() => tokio::spawn(self.inner.send(reply)),
            };
        }
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.inner.close().await
    }
}
