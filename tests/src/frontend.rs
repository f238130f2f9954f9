//! Either Rust frontend behind one blocking API, so that a test or a benchmark is written once.
#![allow(missing_docs)]

use std::io::{self, Read};
use std::net::TcpStream;
use std::path::Path;
use std::time::Duration;

use smol::block_on;
use smol::io::{AssertAsync, AsyncWriteExt};
use smol::stream::StreamExt;
use verbatim_async::async_ssh2_lite::AsyncSession;
use verbatim_sync::{
    By, Command, Destination, Dimensions, Link, Live, Options, Pty, Record, TerminalRecord, ssh2,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frontend {
    Blocking,
    Async,
}

#[derive(Clone)]
pub enum Client {
    Blocking(verbatim_sync::Client),
    Async(verbatim_async::Client),
}

pub enum Call {
    Blocking(verbatim_sync::Call),
    Async(verbatim_async::Call),
}

pub enum Terminal {
    Blocking(verbatim_sync::Terminal),
    Async(verbatim_async::Terminal),
}

/// The destination that stands for a local helper. A shell line is given to `bash` there.
pub const LOCAL: &str = "local";

macro_rules! either {
    ($value:expr, $name:ident => $both:expr) => {
        either!($value, $name => $both, $both)
    };
    ($value:expr, $name:ident => $blocking:expr, $not_blocking:expr) => {
        match $value {
            Self::Blocking($name) => $blocking,
            Self::Async($name) => $not_blocking,
        }
    };
}

/// Declares a test for each frontend, for each function that takes a [`Frontend`].
#[macro_export]
macro_rules! on_both_frontends {
    ($($test:ident),+ $(,)?) => {
        $(mod $test {
            #[test]
            fn blocking() {
                super::$test($crate::frontend::Frontend::Blocking);
            }

            #[test]
            fn on_smol() {
                super::$test($crate::frontend::Frontend::Async);
            }
        })+
    };
}

/// A command that runs `line` both over SSH and locally.
pub fn bash(line: &str) -> Command {
    Command::argv(["bash", "-c", line])
}

/// The link under test, which `VERBATIM_LINK` names. By default it is `auto`.
pub fn link() -> Link {
    std::env::var("VERBATIM_LINK").map_or(Link::Auto, |name| name.parse().unwrap())
}

impl Frontend {
    /// A client on the [`link`] under test.
    pub fn client(self, options: Options) -> Client {
        self.client_on(link(), options)
    }

    pub fn client_on(self, link: Link, options: Options) -> Client {
        let options = options.link(link);
        match self {
            Self::Blocking => Client::Blocking(verbatim_sync::Client::with_options(options)),
            Self::Async => Client::Async(verbatim_async::Client::with_options(options)),
        }
    }
}

impl Client {
    pub fn run(&self, destination: impl Into<Destination>, command: impl Into<Command>) -> Record {
        let (destination, command) = (destination.into(), command.into());
        if destination == LOCAL.into() {
            either!(self, client => client.run_local(command), block_on(client.run_local(command)))
        } else {
            either!(self, client => client.run(destination, command), block_on(client.run(destination, command)))
        }
        .unwrap()
    }

    pub fn start(&self, destination: impl Into<Destination>, command: impl Into<Command>) -> Call {
        let (to, command) = (destination.into(), command.into());
        let is_local = to == LOCAL.into();
        either!(self, client =>
            if is_local { client.start_local(command) } else { client.start(to, command) }.map(Call::Blocking),
            if is_local { client.start_local(command) } else { client.start(to, command) }.map(Call::Async))
        .unwrap()
    }

    /// Logs in as a program that knows nothing of Verbatim would, and hands the session over.
    pub fn adopt(&self, port: u16, key: &Path) -> Destination {
        let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        either!(self, client => {
            let mut session = ssh2::Session::new().unwrap();
            session.set_tcp_stream(stream);
            session.handshake().and_then(|()| session.userauth_pubkey_file("lab", None, key, None)).unwrap();
            client.adopt(session, "adopted")
        }, {
            let mut session = AsyncSession::new(verbatim_async::SessionStream::new(stream).unwrap(), None).unwrap();
            block_on(session.handshake()).unwrap();
            block_on(session.userauth_pubkey_file("lab", None, key, None)).unwrap();
            client.adopt(session, "adopted")
        })
        .unwrap()
    }

    /// The records in the order in which they finish. The rest is cancelled after the first `until`.
    pub fn run_many(
        &self,
        hosts: &[&str],
        command: &Command,
        parallel: usize,
        until: usize,
    ) -> Vec<(usize, Record)> {
        let hosts = hosts.iter().copied();
        either!(self, client => {
            let mut many = client.run_many(hosts, command, parallel).unwrap();
            let first: Vec<_> = many.by_ref().take(until).collect();
            many.canceller().cancel(By::Caller);
            first.into_iter().chain(many).collect()
        }, block_on(async {
            let mut many = client.run_many(hosts, command, parallel).unwrap();
            let first: Vec<_> = (&mut many).take(until).collect().await;
            many.cancel(By::Caller);
            [first, many.collect().await].concat()
        }))
    }

    /// The records, by position, of hosts that each get `input` through a piped stdin.
    pub fn feed_many(
        &self,
        hosts: &[&str],
        line: &str,
        parallel: usize,
        input: &[u8],
    ) -> Vec<Record> {
        let (hosts, mut command) = (hosts.iter().copied(), Command::shell(line));
        let mut records: Vec<_> = std::thread::scope(|scope| {
            either!(self, client => {
                let many = client.run_many(hosts, command.pipe_stdin(), parallel).unwrap();
                let mut stdin = many.stdin().unwrap();
                scope.spawn(move || io::Write::write_all(&mut stdin, input).map(|()| stdin.close()));
                many.collect()
            }, {
                let many = client.run_many(hosts, command.pipe_stdin(), parallel).unwrap();
                let mut stdin = many.stdin().unwrap();
                scope.spawn(move || block_on(stdin.write_all(input)).and_then(|()| block_on(stdin.close())));
                block_on(many.collect())
            })
        });
        records.sort_by_key(|(index, _)| *index);
        records.into_iter().map(|(_, record)| record).collect()
    }

    pub fn terminal(&self, host: &str, command: impl Into<Command>, pty: Pty) -> Terminal {
        either!(self, client => client.terminal(host, command, pty).map(Terminal::Blocking), client.terminal(host, command, pty).map(Terminal::Async)).unwrap()
    }

    pub fn close(&self) {
        either!(self, client => client.close(), block_on(client.close()));
    }
}

impl Call {
    /// Reads the crossbeam channel, or the stream.
    pub fn next_event(&self) -> Option<Live> {
        either!(self, call => call.events().recv().ok(), block_on(call.next_event()))
    }

    pub fn reader(&self) -> Box<dyn Iterator<Item = Live> + '_> {
        either!(self, call => Box::new(call.reader()), Box::new(smol::stream::block_on(call.events())))
    }

    pub fn record(&self) -> Record {
        either!(self, call => call.record(), block_on(call.record()))
    }

    pub fn until_started(&self) {
        assert_eq!(
            either!(self, call => call.next_event(), block_on(call.next_event())),
            Some(Live::Started)
        );
    }

    /// The next output on either stream, as text.
    pub fn next_text(&self) -> String {
        match self.next_event().expect("there is more output") {
            Live::Output { bytes, .. } => String::from_utf8(bytes).unwrap(),
            _ => self.next_text(),
        }
    }

    /// Copies `source` to stdin, and closes that if all goes well.
    pub fn feed(&self, mut source: impl Read + Unpin) -> io::Result<()> {
        either!(self, call => {
            let mut stdin = call.stdin().unwrap();
            io::copy(&mut source, &mut stdin).map(|_| stdin.close())
        }, block_on(async {
            let mut stdin = call.stdin().unwrap();
            smol::io::copy(AssertAsync::new(source), &mut stdin).await?;
            stdin.close().await
        }))
    }

    pub fn cancel(&self) {
        either!(self, call => call.cancel());
    }

    pub fn is_finished(&self) -> bool {
        either!(self, call => call.is_finished())
    }

    pub fn wait(self) -> Record {
        either!(self, call => call.wait(), block_on(call.wait()))
    }
}

impl Terminal {
    pub fn send(&self, input: &str) -> io::Result<()> {
        either!(self, terminal => terminal.send(input), block_on(terminal.send(input)))
    }

    pub fn wait_for(&self, text: &str, timeout: Duration) -> io::Result<Vec<u8>> {
        either!(self, terminal => terminal.wait_for(text, timeout), block_on(terminal.wait_for(text, timeout)))
    }

    pub fn resize(&self, dimensions: Dimensions) {
        either!(self, terminal => terminal.resize(dimensions));
    }

    pub fn wait(&self) -> TerminalRecord {
        either!(self, terminal => terminal.wait(), block_on(terminal.wait()))
    }
}
