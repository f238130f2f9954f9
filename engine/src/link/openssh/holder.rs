//! Leaving a shared master without killing it.
//!
//! A master exits, with everyone's sessions, when a proxy client leaves that has asked for a channel
//! and not been given one ("no remote_id" in OpenSSH's nchan.c). It never forgets a refused channel.
//! So in that case a small process keeps our socket open, until closing it can harm no one.

use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use super::rendezvous::private_directory;
use crate::config::Persist;
use crate::runtime::Socket;

/// A master that others may be using.
pub(super) struct Shared {
    pub path: PathBuf,
    /// How long it would stay once unused.
    pub persist: Persist,
}

impl Shared {
    /// If the next message `may_be_confirmed`, a confirmation ends the holder at once.
    pub fn hold(&self, socket: &Socket, master_id: u32, may_be_confirmed: bool) {
        let start = || {
            let socket = socket.as_fd().try_clone_to_owned()?;
            rustix::io::ioctl_fionbio(&socket, false)?;
            let mut holder = Command::new("/bin/sh");
            holder
                .args(["-c", include_str!("holder.sh"), "verbatim-holder"])
                .arg(&self.path)
                .arg(master_id.to_string());
            holder.arg(
                private_directory()
                    .map(|it| it.join(format!("holders-{master_id}")))
                    .unwrap_or_default(),
            );
            holder.arg(if let Persist::Seconds(seconds) = self.persist {
                seconds.to_string()
            } else {
                String::new()
            });
            holder.arg(may_be_confirmed.to_string()).current_dir("/").process_group(0);
            // The shell only starts the holder in the background.
            holder.stdin(socket).stdout(Stdio::null()).stderr(Stdio::null()).status()
        };
        if let Err(error) = start() {
            log::debug!(target: "verbatim", "no holder for {}: {error}", self.path.display());
        }
    }
}
