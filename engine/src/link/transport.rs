//! A link's socket, and the bytes that wait for it.

use std::io;
use std::task::{Context, Waker};

use verbatim_core::TransportError;

use super::failure::lost;
use crate::runtime::{Interest, Socket, TURN};

/// A server that asks and asks without reading the answers is not listened to past this.
const MAX_OUTBOUND: usize = 4 << 20;

pub(super) struct Transport {
    pub socket: Socket,
    pub outbound: Vec<u8>,
    /// Set by a failed write. What the server sent before that is still worth reading.
    write_error: Option<io::Error>,
}

impl Transport {
    pub fn new(socket: Socket) -> Self {
        Self { socket, outbound: Vec::new(), write_error: None }
    }

    /// Reads once, and sees to it that the owner is polled when there is more.
    pub fn read(
        &mut self,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Result<usize, TransportError> {
        if self.outbound.len() > MAX_OUTBOUND {
            return Ok(0);
        }
        match self.socket.read(cx, buffer) {
            Ok(None) => self.write_error.take().map_or(Ok(0), |error| Err(lost(&error))),
            Ok(Some(0)) => Err(lost(&"the other side closed it")),
            Ok(Some(count)) => {
                self.socket.acknowledge();
                self.socket.wake_when(cx, Interest::Read);
                Ok(count)
            }
            Err(error) => Err(lost(&error)),
        }
    }

    pub fn has_room(&self) -> bool {
        self.outbound.len() < TURN
    }

    pub fn flush(&mut self, cx: &mut Context<'_>) {
        let was_full = !self.has_room();
        if let Err(error) = self.socket.flush(cx, &mut self.outbound) {
            self.outbound.clear();
            self.write_error = Some(error);
        }
        if self.write_error.is_some() || (was_full && self.has_room()) {
            cx.waker().wake_by_ref();
        }
    }

    /// Sends what there is room for at once.
    pub fn flush_last(&mut self) {
        self.flush(&mut Context::from_waker(Waker::noop()));
    }
}
