//! `verbatim approve`: cards from MCP servers, one at a time, at a terminal.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use anyhow::{Context, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{QueueSelector, tcflush};
use verbatim_audit::{Answer, Card};

use crate::stdio::Raw;
use verbatim_audit::home;

/// After a card is withdrawn, an answer that was on its way must not land on the next.
const PAUSE: Duration = Duration::from_secs(2);

pub fn run() -> anyhow::Result<u8> {
    ensure!(io::stdin().is_terminal(), "approval needs a person at a terminal");
    let (dir, path) = (home::state()?, home::approval_socket()?);
    DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
    fs::set_permissions(&dir, fs::Permissions::from_mode(0o700))?;
    let lock = File::open(&dir)?;
    ensure!(lock.try_lock().is_ok(), "another `verbatim approve` is running");
    let _ = fs::remove_file(&path);
    let listener = UnixListener::bind(&path)
        .with_context(|| format!("cannot listen at {}", path.display()))?;

    writeln!(io::stdout(), "Waiting for calls to approve. Ctrl-C quits.")?;
    for server in listener.incoming() {
        let mut server = server?;
        let Some(card) = read_card(&server) else { continue };
        let (answer, verdict) = match ask(&card, &server)?.as_deref() {
            None => (Answer::Dismiss, "\nWithdrawn or expired."),
            Some("y" | "yes") => (Answer::Approve(card.digest()), "Approved."),
            Some(_) => (Answer::Deny, "Denied."),
        };
        let arrived = server.write_all(&serde_json::to_vec(&answer)?).is_ok();
        drop(server);
        let is_moot = answer == Answer::Dismiss;
        writeln!(io::stdout(), "{}", if arrived || is_moot { verdict } else { "Too late." })?;
        if is_moot {
            std::thread::sleep(PAUSE);
        }
    }
    Ok(0)
}

/// The card that a server has sent, unless it was withdrawn while it waited its turn.
fn read_card(server: &UnixStream) -> Option<Card> {
    server.set_read_timeout(Some(PAUSE)).ok()?;
    let line = BufReader::new(server.take(2 << 20)).lines().next()?.ok()?;
    let hung_up = poll(&mut [PollFd::new(server, PollFlags::IN)], Some(&Timespec::default()));
    serde_json::from_str(&line).ok().filter(|_| hung_up == Ok(0))
}

/// The line that the person types after seeing the card, or `None` if the server hangs up first.
fn ask(card: &Card, server: &UnixStream) -> anyhow::Result<Option<String>> {
    let (stdin, mut stdout) = (io::stdin(), io::stdout());
    tcflush(&stdin, QueueSelector::IFlush)?;
    writeln!(stdout, "\n\x07{card}")?;
    // Long input must not push the command out of sight.
    if let Some(input) = card.stdin.as_ref().filter(|input| input.len() > 400) {
        let details = Card { stdin: None, ..card.clone() }.details();
        write!(stdout, "Once more, without its {} bytes of input:\n{details}", input.len())?;
    }
    write!(stdout, "Approve? [y/N] ").and_then(|()| stdout.flush())?;
    let mut sources = [PollFd::new(server, PollFlags::IN), PollFd::new(&stdin, PollFlags::IN)];
    rustix::io::retry_on_intr(|| poll(&mut sources, None))?;
    if !sources[0].revents().is_empty() {
        return Ok(None);
    }
    let mut line = [0; 256];
    let length = Raw(io::stdin()).read(&mut line)?;
    ensure!(length > 0, "the terminal has closed");
    Ok(Some(String::from_utf8_lossy(&line[..length]).trim().to_lowercase()))
}
