//! An SSH server that breaks the protocol's rules, as a script in each command tells it to.
//!
//! A script is steps separated by `;`, each of which may start with a count, as in `100*out 5`:
//!
//! - `out SIZE`, `err SIZE`: one packet, whatever the window and the packet size allow
//! - `status NUMBER`, `signal NAME`, `eof`, `close`
//! - `banner`, `reply`, `failure`, `confirm`, `unknown`: a message that no one asked for
//! - `spoil`: the next channel gets a `failure` as soon as it is open
//! - `wait`: until the client sends input, or its end
//! - `keepalives`: prints how many it has had
//!
//! It has one channel at a time, and answers neither keepalives nor probes. It lets anyone in, except:
//!
//! - `sign-in` gets a banner with a link, and is let in three seconds later
//! - `suspended` gets a banner, and then a disconnect
//! - `expired` has to change the password `sesame` to `fresh`
//! - `instructed` gets instructions with no question, and is refused

mod wire;

use std::io;
use std::sync::Arc;

use ring::signature::Ed25519KeyPair;
use russh::keys::PrivateKey;

use wire::{Wire, string};

pub(super) fn start(host_key: &str) -> u16 {
    let key = PrivateKey::from_openssh(host_key).unwrap();
    let seed = key.key_data().ed25519().unwrap().private.to_bytes();
    let key = Arc::new(Ed25519KeyPair::from_seed_unchecked(&seed).unwrap());
    let (listener, port) = super::listen();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let key = key.clone();
            std::thread::spawn(move || {
                let wire = Wire::accept(stream, &key)?;
                Session { wire, channel: [0; 4], is_open: false, spoils: false, keepalives: 0 }
                    .serve()
            });
        }
    });
    port
}

struct Session {
    wire: Wire,
    /// The client's number for it.
    channel: [u8; 4],
    is_open: bool,
    spoils: bool,
    keepalives: usize,
}

impl Session {
    fn serve(mut self) -> io::Result<()> {
        loop {
            let packet = self.receive()?;
            match packet[..] {
                [5, ..] => self.wire.send(&[&[6], &packet[1..]].concat())?,
                [50, ..] => self.log_in(&packet[1..])?,
                [61, ..] => self.wire.send(&[vec![51], string("publickey"), vec![0]].concat())?,
                [90, ..] => {
                    (self.channel, self.is_open) = (packet[12..16].try_into().unwrap(), true);
                    self.send(91, &[0, 1 << 20, 32 << 10].map(u32::to_be_bytes).concat())?;
                    if self.spoils {
                        self.play("failure")?;
                    }
                }
                [97, ..] => self.close()?,
                [98, ..] if packet[5..].starts_with(&string("exec")) => {
                    self.send(99, &[])?;
                    for step in String::from_utf8_lossy(&packet[18..]).split(';').map(str::trim) {
                        let (count, step) = step.split_once('*').unwrap_or(("1", step));
                        (0..count.parse().unwrap()).try_for_each(|_: u32| self.play(step))?;
                    }
                }
                _ => {}
            }
        }
    }

    fn log_in(&mut self, request: &[u8]) -> io::Result<()> {
        let is = |user: &str| request.starts_with(&string(user));
        let has = |text: &str| request.windows(4 + text.len()).any(|it| it == string(text));
        let text = |kind: u8, text: &str| [vec![kind], string(text), string("")].concat();
        let go_on_with = |method: &str| [vec![51], string(method), vec![0]].concat();
        let reply = if is("sign-in") {
            self.wire.send(&text(53, "Visit https://login.example/a1\x1b[2J\n"))?;
            self.wire.flush()?;
            std::thread::sleep(std::time::Duration::from_secs(3));
            vec![52]
        } else if is("suspended") {
            self.wire.send(&text(53, "This account is suspended.\n"))?;
            [&[1, 0, 0, 0, 14][..], &string("goodbye"), &string("")].concat()
        } else if is("expired") && !has("fresh") {
            if has("sesame") {
                text(60, "Your password has expired.")
            } else {
                go_on_with("password")
            }
        } else if is("instructed") && has("keyboard-interactive") {
            [vec![60], string(""), string("Enrol a second factor first."), vec![0; 8]].concat()
        } else if is("instructed") {
            go_on_with(if has("none") { "keyboard-interactive" } else { "publickey" })
        } else {
            vec![52]
        };
        self.wire.send(&reply)
    }

    fn play(&mut self, step: &str) -> io::Result<()> {
        let (verb, text) = step.split_once(' ').unwrap_or((step, ""));
        let data = |byte: u8| string(vec![byte; text.parse().unwrap()]);
        let request = |name: &str, rest: &[u8]| [&string(name)[..], &[0], rest].concat();
        match verb {
            "out" => self.send(94, &data(b'o')),
            "err" => self.send(95, &[vec![0, 0, 0, 1], data(b'e')].concat()),
            "status" => {
                self.send(98, &request("exit-status", &text.parse::<u32>().unwrap().to_be_bytes()))
            }
            "signal" => {
                self.send(98, &request("exit-signal", &[string(text), vec![0; 9]].concat()))
            }
            "eof" => self.send(96, &[]),
            "close" => self.close(),
            "banner" => self.wire.send(&[vec![53], string("hello"), string("")].concat()),
            "reply" => self.wire.send(&[82]),
            "failure" => self.send(100, &[]),
            "confirm" => self.wire.send(&[&[91][..], &[0xff; 16]].concat()),
            "unknown" => self.wire.send(&[200; 8]),
            "keepalives" => self.send(94, &string(self.keepalives.to_string())),
            "spoil" => {
                self.spoils = true;
                Ok(())
            }
            "wait" => {
                while !matches!(self.receive()?[0], 94 | 96) {}
                Ok(())
            }
            _ => panic!("the script has an unknown step: {step}"),
        }
    }

    fn close(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.is_open) { self.send(97, &[]) } else { Ok(()) }
    }

    fn send(&mut self, kind: u8, rest: &[u8]) -> io::Result<()> {
        self.wire.send(&[&[kind][..], &self.channel, rest].concat())
    }

    fn receive(&mut self) -> io::Result<Vec<u8>> {
        let packet = self.wire.receive()?;
        self.keepalives += usize::from(matches!(packet[0], 2 | 80));
        Ok(packet)
    }
}
