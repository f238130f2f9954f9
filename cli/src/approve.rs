//! `verbatim approve`: cards from MCP servers, one at a time, at a terminal.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use anyhow::{Context, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{QueueSelector, tcflush, tcgetwinsize};
use verbatim_audit::{Answer, Card, Reply, home};

use crate::stdio::Raw;

/// After a card is withdrawn, an answer that was on its way must not land on the next.
const PAUSE: Duration = Duration::from_secs(2);

/// Under a card: the choices, which may wrap, and the prompt.
const PROMPT_ROWS: usize = 3;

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
        let reply = ask(&card, &server)?;
        let verdict = match &reply {
            Reply { answer: Answer::Dismiss, .. } => "\nWithdrawn or expired.",
            Reply { answer: Answer::Deny, .. } => "Denied.",
            Reply { remember: true, .. } => "Approved, also for the rest of the run.",
            _ => "Approved.",
        };
        let arrived = server.write_all(&serde_json::to_vec(&reply)?).is_ok();
        drop(server);
        let is_moot = reply.answer == Answer::Dismiss;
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

/// Shows the card a screenful at a time. It cannot be approved before all of its command has been shown.
fn ask(card: &Card, server: &UnixStream) -> anyhow::Result<Reply> {
    let (mut stdout, (width, height)) = (io::stdout(), size());
    let screens = card.screens(width, height.saturating_sub(PROMPT_ROWS));
    let (mut index, mut has_seen_the_command, mut has_seen_all) = (0, false, false);
    write!(stdout, "\x07")?;
    loop {
        let screen = &screens[index];
        has_seen_the_command |= screen.has_shown_the_command;
        has_seen_all |= index + 1 == screens.len();
        let choices = [
            (screens.len() > 1, "Enter: more"),
            (has_seen_the_command && card.can_be_remembered(), "a: yes for this run"),
            (true, "n WHY: no, and why"),
        ];
        let choices =
            Vec::from_iter(choices.into_iter().filter_map(|(applies, it)| applies.then_some(it)));
        let prompt = match (has_seen_the_command, screens.len()) {
            (true, 1) => "Approve? [y/N]",
            (true, _) if has_seen_all => "Approve? [y/n]",
            (true, _) => "The input goes on. Approve? [y/n]",
            (false, _) => "The command goes on.",
        };
        tcflush(io::stdin(), QueueSelector::IFlush)?;
        write!(stdout, "\n{}\n{}\n{prompt} ", screen.rows.join("\n"), choices.join(", "))?;
        stdout.flush()?;
        let Some(line) = read_line(server)? else { return Ok(Answer::Dismiss.into()) };
        let (word, rest) = line
            .split_once([' ', ',', ':'])
            .map_or((&*line, ""), |(word, rest)| (word, rest.trim()));
        let approve = |remember| Reply { remember, ..Answer::Approve(card.digest()).into() };
        match (&*word.to_lowercase(), rest) {
            ("y" | "yes", "") if has_seen_the_command => return Ok(approve(false)),
            ("a", "") if has_seen_the_command && card.can_be_remembered() => {
                return Ok(approve(true));
            }
            ("n" | "no", why) => {
                return Ok(Reply {
                    reason: Some(why.into()).filter(|_| !why.is_empty()),
                    ..Answer::Deny.into()
                });
            }
            ("", "") if screens.len() == 1 => return Ok(Answer::Deny.into()),
            ("", "") => index = (index + 1) % screens.len(),
            _ => {}
        }
    }
}

/// The terminal's columns and rows, if it says.
fn size() -> (usize, usize) {
    let size = tcgetwinsize(io::stdin()).ok().filter(|it| it.ws_col > 0 && it.ws_row > 0);
    size.map_or((80, 24), |it| (it.ws_col.into(), it.ws_row.into()))
}

/// The line that the person types, or `None` if the server hangs up first.
fn read_line(server: &UnixStream) -> anyhow::Result<Option<String>> {
    let stdin = io::stdin();
    let mut sources = [PollFd::new(server, PollFlags::IN), PollFd::new(&stdin, PollFlags::IN)];
    rustix::io::retry_on_intr(|| poll(&mut sources, None))?;
    if !sources[0].revents().is_empty() {
        return Ok(None);
    }
    let mut line = [0; 4096];
    let length = Raw(io::stdin()).read(&mut line)?;
    ensure!(length > 0, "the terminal has closed");
    Ok(Some(String::from_utf8_lossy(&line[..length]).trim().into()))
}
