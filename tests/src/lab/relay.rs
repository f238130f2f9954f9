//! A TCP proxy that can delay, narrow, stall, freeze or cut. It does not model congestion.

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
    faults: Option<Faults>,
    stalls_after: Option<usize>,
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

    /// This link, which holds back everything once it has brought the client so many bytes, until
    /// [`Relay::resume`].
    pub fn stalling_after(self, bytes: usize) -> Self {
        Self { stalls_after: Some(bytes), ..self }
    }

    /// A link on which each direction of each connection is cut at a random byte, or stalls there for
    /// a few seconds. One time in `freezes_one_in` it freezes instead; 0 is never.
    pub fn faulty(seed: u64, freezes_one_in: u64) -> Self {
        Self { faults: Some(Faults { seed, freezes_one_in }), ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug)]
struct Faults {
    seed: u64,
    freezes_one_in: u64,
}

/// How long a command's `~/relay stall` lasts: longer than the default grace period.
const STALL: Duration = Duration::from_secs(7);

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
    /// Bytes are discarded, for good.
    frozen: AtomicBool,
    /// Bytes are held back until then.
    stalled_until: Mutex<Instant>,
}

impl Connection {
    fn stall(&self, duration: Duration) {
        *self.stalled_until.lock().unwrap() = Instant::now() + duration;
    }

    fn is_stalled(&self) -> bool {
        Instant::now() < *self.stalled_until.lock().unwrap()
    }

    fn cut(&self) {
        self.sockets.iter().for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
    }
}

impl Relay {
    /// A file `cut.PORT`, `freeze.PORT` or `stall.PORT` in `orders` acts on the connection that the server knows
    /// by that port.
    pub(super) fn start(target: u16, link: Link, orders: PathBuf) -> Self {
        let ((listener, port), state) = (super::listen(), Arc::<State>::default());
        let shared = state.clone();
        thread::spawn(move || {
            let mut dice = Dice(link.faults.map_or(0, |faults| faults.seed));
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", target)) else { continue };
                let (frozen, stalled_until) = (false.into(), Instant::now().into());
                let connection =
                    Arc::new(Connection { sockets: [client, server], frozen, stalled_until });
                shared.accepted.fetch_add(1, Relaxed);
                shared.connections.lock().unwrap().push(Arc::downgrade(&connection));
                for from in 0..2 {
                    let stall = link.stalls_after.filter(|_| from == 1).map(|bytes_before| Fault {
                        bytes_before,
                        kind: Harm::Stall(Duration::from_secs(3600)),
                    });
                    let fault = link.faults.map(|faults| Fault::roll(&mut dice, faults));
                    carry(connection.clone(), from, link, fault.or(stall));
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

    /// Whether a connection is holding bytes back.
    pub fn is_stalled(&self) -> bool {
        self.state.open().iter().any(|connection| connection.is_stalled())
    }

    /// Has every open connection hold everything back.
    pub fn stall(&self) {
        self.state.open().iter().for_each(|connection| connection.stall(Duration::from_secs(3600)));
    }

    /// Ends every stall.
    pub fn resume(&self) {
        self.state.open().iter().for_each(|connection| connection.stall(Duration::ZERO));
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
            if ordered("stall") {
                connection.stall(STALL);
            }
            if ordered("cut") {
                connection.cut();
            }
        }
    }
}

struct Fault {
    bytes_before: usize,
    kind: Harm,
}

enum Harm {
    Cut,
    Freeze,
    Stall(Duration),
}

impl Fault {
    fn roll(dice: &mut Dice, Faults { freezes_one_in, .. }: Faults) -> Self {
        // Every scale is as likely, so that handshakes and floods both get their share.
        let scale = 1 << (11 + dice.roll(13));
        let kind = match dice.roll(10) {
            _ if freezes_one_in > 0 && dice.roll(freezes_one_in) == 0 => Harm::Freeze,
            0 => Harm::Stall(Duration::from_millis(dice.roll(STALL.as_millis() as u64))),
            _ => Harm::Cut,
        };
        Self { bytes_before: dice.roll(scale) as usize, kind }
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
        let mut pass = |bytes: &[u8]| {
            while connection.is_stalled() {
                thread::sleep(Duration::from_millis(10));
            }
            if connection.frozen.load(Relaxed) { Ok(()) } else { sink.write_all(bytes) }
        };
        for (due, bytes) in receiver {
            let on_the_wire =
                link.bytes_a_second.map(|rate| Duration::from_secs(bytes.len() as u64) / rate);
            thread::sleep(
                due.saturating_duration_since(Instant::now()) + on_the_wire.unwrap_or_default(),
            );
            let passed = fault.as_ref().map_or(bytes.len(), |it| it.bytes_before.min(bytes.len()));
            let (before, after) = bytes.split_at(passed);
            if pass(before).is_err() {
                break;
            }
            fault.iter_mut().for_each(|fault| fault.bytes_before -= passed);
            match fault.take_if(|fault| fault.bytes_before == 0).map(|fault| fault.kind) {
                Some(Harm::Cut) => connection.cut(),
                Some(Harm::Freeze) => connection.frozen.store(true, Relaxed),
                Some(Harm::Stall(duration)) => connection.stall(duration),
                None => {}
            }
            if !after.is_empty() && pass(after).is_err() {
                break;
            }
        }
        let _ = sink.shutdown(Shutdown::Write);
    });
}
