//! A TCP proxy that can delay, narrow, freeze or cut. It does not model congestion.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use crate::Dice;

/// What a relay does to the bytes, in each direction.
#[derive(Clone, Copy, Debug, Default)]
pub struct Link {
    delay: Duration,
    bytes_a_second: Option<u32>,
    faults: Option<u64>,
}

impl Link {
    /// A link whose round trip takes twice `delay`.
    pub fn delayed(delay: Duration) -> Self {
        Self { delay, ..Self::default() }
    }

    /// A link with little bandwidth and small buffers.
    pub fn limited(bytes_a_second: u32) -> Self {
        Self { bytes_a_second: Some(bytes_a_second), ..Self::default() }
    }

    /// A link on which each direction of each connection is cut at a random byte, or now and then
    /// frozen there.
    pub fn faulty(seed: u64) -> Self {
        Self { faults: Some(seed), ..Self::default() }
    }
}

/// It keeps relaying after it is dropped.
pub struct Relay {
    /// Where it listens.
    pub port: u16,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    accepted: AtomicUsize,
    connections: Mutex<Vec<Weak<Connection>>>,
}

struct Connection {
    sockets: [TcpStream; 2],
    frozen: AtomicBool,
}

impl Connection {
    fn cut(&self) {
        self.sockets.iter().for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
    }
}

impl Relay {
    /// A file `cut.PORT` or `freeze.PORT` in `orders` acts on the connection that the server knows
    /// by that port.
    pub(super) fn start(target: u16, link: Link, orders: PathBuf) -> Self {
        let ((listener, port), state) = (super::listen(), Arc::<State>::default());
        let shared = state.clone();
        thread::spawn(move || {
            let mut dice = link.faults.map(Dice);
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", target)) else { continue };
                let connection =
                    Arc::new(Connection { sockets: [client, server], frozen: false.into() });
                shared.accepted.fetch_add(1, Relaxed);
                shared.connections.lock().unwrap().push(Arc::downgrade(&connection));
                for from in 0..2 {
                    carry(connection.clone(), from, link, dice.as_mut().map(Fault::roll));
                }
            }
        });
        let shared = state.clone();
        thread::spawn(move || {
            while orders.exists() {
                thread::sleep(Duration::from_millis(25));
                shared.obey(&orders);
            }
        });
        Self { port, state }
    }

    /// How many connections it has taken.
    pub fn accepted(&self) -> usize {
        self.state.accepted.load(Relaxed)
    }

    /// How many are still open.
    pub fn open(&self) -> usize {
        self.state.open().len()
    }

    /// Cuts every open connection.
    pub fn cut(&self) {
        self.state.open().iter().for_each(|connection| connection.cut());
    }
}

impl State {
    fn open(&self) -> Vec<Arc<Connection>> {
        let mut connections = self.connections.lock().unwrap();
        connections.retain(|connection| connection.strong_count() > 0);
        connections.iter().filter_map(Weak::upgrade).collect()
    }

    fn obey(&self, orders: &std::path::Path) {
        for connection in self.open() {
            let Ok(address) = connection.sockets[1].local_addr() else { continue };
            let ordered = |what: &str| {
                std::fs::remove_file(orders.join(format!("{what}.{}", address.port()))).is_ok()
            };
            connection.frozen.fetch_or(ordered("freeze"), Relaxed);
            if ordered("cut") {
                connection.cut();
            }
        }
    }
}

struct Fault {
    bytes_before: usize,
    freezes: bool,
}

impl Fault {
    fn roll(dice: &mut Dice) -> Self {
        // Every scale is as likely, so that handshakes and floods both get their share.
        let scale = 1 << (11 + dice.roll(13));
        Self { bytes_before: dice.roll(scale) as usize, freezes: dice.roll(40) == 0 }
    }
}

fn carry(connection: Arc<Connection>, from: usize, link: Link, mut fault: Option<Fault>) {
    let (chunk, in_flight) =
        if link.bytes_a_second.is_some() { (16 << 10, 1) } else { (256 << 10, 4096) };
    let (sender, receiver) = mpsc::sync_channel::<(Instant, Vec<u8>)>(in_flight);
    let reader = connection.clone();
    thread::spawn(move || {
        let (mut source, mut buffer) = (&reader.sockets[from], vec![0; chunk]);
        let _ = source.set_nodelay(true);
        while let Ok(count @ 1..) = source.read(&mut buffer) {
            #[cfg(target_os = "linux")]
            let _ = socket2::SockRef::from(source).set_tcp_quickack(true);
            if sender.send((Instant::now() + link.delay, buffer[..count].to_vec())).is_err() {
                break;
            }
        }
    });
    thread::spawn(move || {
        let mut sink = &connection.sockets[1 - from];
        for (due, bytes) in receiver {
            let on_the_wire =
                link.bytes_a_second.map(|rate| Duration::from_secs(bytes.len() as u64) / rate);
            thread::sleep(
                due.saturating_duration_since(Instant::now()) + on_the_wire.unwrap_or_default(),
            );
            let passed = fault.as_ref().map_or(bytes.len(), |it| it.bytes_before.min(bytes.len()));
            if !connection.frozen.load(Relaxed) && sink.write_all(&bytes[..passed]).is_err() {
                break;
            }
            if let Some(fault) = &mut fault {
                fault.bytes_before -= passed;
                match fault {
                    Fault { bytes_before: 1.., .. } => {}
                    Fault { freezes: true, .. } => connection.frozen.store(true, Relaxed),
                    _ => connection.cut(),
                }
            }
        }
        let _ = sink.shutdown(Shutdown::Write);
    });
}
