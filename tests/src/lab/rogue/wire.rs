//! Just enough of SSH's transport layer to send any packet at all: Curve25519, Ed25519 and
//! ChaCha20-Poly1305, with no second key exchange.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::net::TcpStream;

use ring::aead::chacha20_poly1305_openssh::{OpeningKey, SealingKey};
use ring::agreement::{EphemeralPrivateKey, UnparsedPublicKey, X25519, agree_ephemeral};
use ring::digest::{SHA256, digest};
use ring::signature::{Ed25519KeyPair, KeyPair};

const VERSION: &str = "SSH-2.0-Rogue";
const CIPHER: &str = "chacha20-poly1305@openssh.com";

pub fn string(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&(bytes.as_ref().len() as u32).to_be_bytes(), bytes.as_ref()].concat()
}

pub struct Wire {
    reader: BufReader<TcpStream>,
    writer: BufWriter<TcpStream>,
    keys: Option<(OpeningKey, SealingKey)>,
    received: u32,
    sent: u32,
}

impl Wire {
    pub fn accept(stream: TcpStream, host_key: &Ed25519KeyPair) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        let (reader, writer) =
            (BufReader::new(stream.try_clone()?), BufWriter::with_capacity(1 << 20, stream));
        let mut wire = Self { reader, writer, keys: None, received: 0, sent: 0 };
        write!(wire.writer, "{VERSION}\r\n")?;
        let (mac, none) = ("hmac-sha2-256", "none");
        let lists =
            ["curve25519-sha256", "ssh-ed25519", CIPHER, CIPHER, mac, mac, none, none, "", ""];
        let ours = [vec![20; 17], lists.map(string).concat(), vec![0; 5]].concat();
        wire.send(&ours)?;
        wire.writer.flush()?;
        let mut version = String::new();
        wire.reader.read_line(&mut version)?;
        let (theirs, their_point) = (wire.receive()?, wire.receive()?.split_off(5));

        let secret =
            EphemeralPrivateKey::generate(&X25519, &ring::rand::SystemRandom::new()).unwrap();
        let point = secret.compute_public_key().unwrap();
        let shared =
            agree_ephemeral(secret, &UnparsedPublicKey::new(&X25519, &their_point), mpint).unwrap();
        let named = |bytes: &[u8]| [string("ssh-ed25519"), string(bytes)].concat();
        let public = named(host_key.public_key().as_ref());
        let exchanged = [
            version.trim_end().as_bytes(),
            VERSION.as_bytes(),
            &theirs,
            &ours,
            &public,
            &their_point,
            point.as_ref(),
        ];
        let hash = |parts: &[&[u8]]| digest(&SHA256, &parts.concat()).as_ref().to_vec();
        let session = hash(&[&exchanged.map(string).concat(), &shared]);
        let signature = named(host_key.sign(&session).as_ref());
        wire.send(&[vec![31], string(public), string(point), string(signature)].concat())?;
        wire.send(&[21])?;
        wire.receive()?;
        let key = |letter: &[u8]| {
            let first = hash(&[&shared, &session, letter, &session]);
            <[u8; 64]>::try_from([&first[..], &hash(&[&shared, &session, &first])].concat())
                .unwrap()
        };
        wire.keys = Some((OpeningKey::new(&key(b"C")), SealingKey::new(&key(b"D"))));
        Ok(wire)
    }

    /// Packets leave together, when we next wait for one.
    pub fn send(&mut self, payload: &[u8]) -> io::Result<()> {
        // The cipher leaves the length out of its blocks.
        let framed = payload.len() + if self.keys.is_some() { 1 } else { 5 };
        let padding = 4 + (8 - (framed + 4) % 8) % 8;
        let mut packet = string([&[padding as u8], payload, &vec![0; padding]].concat());
        if let Some((_, key)) = &self.keys {
            let mut tag = [0; 16];
            key.seal_in_place(self.sent, &mut packet, &mut tag);
            packet.extend(tag);
        }
        self.sent += 1;
        self.writer.write_all(&packet)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }

    pub fn receive(&mut self) -> io::Result<Vec<u8>> {
        self.flush()?;
        let mut head = [0; 4];
        self.reader.read_exact(&mut head)?;
        let length = self
            .keys
            .as_ref()
            .map_or(head, |(key, _)| key.decrypt_packet_length(self.received, head));
        let mut packet = [&head[..], &vec![0; u32::from_be_bytes(length) as usize]].concat();
        self.reader.read_exact(&mut packet[4..])?;
        if let Some((key, _)) = &self.keys {
            let mut tag = [0; 16];
            self.reader.read_exact(&mut tag)?;
            key.open_in_place(self.received, &mut packet, &tag).unwrap();
        }
        self.received += 1;
        Ok(packet[5..packet.len() - usize::from(packet[4])].to_vec())
    }
}

fn mpint(number: &[u8]) -> Vec<u8> {
    let digits = &number[number.iter().take_while(|&&byte| byte == 0).count()..];
    string([&[0][..usize::from(digits[0] >> 7)], digits].concat())
}
