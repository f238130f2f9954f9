//! Directories that only we can enter, for a master's socket and pipes.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{FlockOperation, flock};
use rustix::process::geteuid;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::config::Route;

/// A socket's path has 103 bytes at most, of which our names and OpenSSH's suffix take the rest.
const MAX_BASE: usize = 40;

/// Where to look for room, best first. OpenSSH would expand `%` and `$` in a path.
fn bases() -> impl Iterator<Item = PathBuf> {
    let named =
        ["XDG_RUNTIME_DIR", "TMPDIR"].into_iter().filter_map(|name| std::env::var(name).ok());
    let suitable =
        named.filter(|it| it.starts_with('/') && it.len() <= MAX_BASE && !it.contains(['%', '$']));
    suitable.map(PathBuf::from).chain(["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from))
}

fn in_first_base<T>(mut prepare: impl FnMut(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let mut first_error = None;
    let found =
        bases().find_map(|base| prepare(base).map_err(|it| _ = first_error.get_or_insert(it)).ok());
    found.ok_or_else(|| first_error.expect("there is always a base"))
}

/// A new directory in which `furnish` has succeeded.
pub(super) fn temporary_directory(
    furnish: impl Fn(&TempDir) -> io::Result<()>,
) -> io::Result<TempDir> {
    in_first_base(|base| {
        let mut builder = tempfile::Builder::new();
        let dir = builder
            .prefix("verbatim-ssh-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(base)?;
        furnish(&dir).map(|()| dir)
    })
}

/// The directory that all of this user's clients share.
pub(super) fn private_directory() -> io::Result<PathBuf> {
    in_first_base(|base| {
        let dir = base.join(format!("verbatim-{}", geteuid().as_raw()));
        let created = DirBuilder::new().mode(0o700).create(&dir);
        let metadata = dir.symlink_metadata().map_err(|error| created.err().unwrap_or(error))?;
        if metadata.is_dir() && metadata.uid() == geteuid().as_raw() && metadata.mode() & 0o077 == 0
        {
            return Ok(dir);
        }
        Err(io::Error::other(format!("{} is not private", dir.display())))
    })
}

/// Where the login along `route` is kept for reuse. Any other setting, key or agent has another.
pub(super) fn reuse_path(route: &Route) -> io::Result<PathBuf> {
    let mut digest = Sha256::new_with_prefix(route.digest);
    let mut add = |text: &OsStr| digest.update([text.as_encoded_bytes(), b"\0"].concat());
    for hop in route.hops.iter() {
        let files = hop
            .identities
            .iter()
            .chain(&hop.user_known_hosts)
            .chain(&hop.agent)
            .chain(&hop.forwarded_agent);
        files.flat_map(std::path::absolute).for_each(|path| add(path.as_os_str()));
    }
    // Any variable may tell a proxy where to go, as AWS_PROFILE and KUBECONFIG do.
    if route.hops.iter().any(|hop| hop.proxy_command.is_some()) {
        let changes_by_itself = |name: &OsStr| {
            name.as_encoded_bytes().starts_with(b"GIT_")
                || ["_", "PWD", "OLDPWD", "SHLVL"].map(OsStr::new).contains(&name)
        };
        let variables =
            BTreeMap::from_iter(std::env::vars_os().filter(|(name, _)| !changes_by_itself(name)));
        variables.iter().flat_map(|(name, value)| [name, value]).for_each(|text| add(text));
    }
    named_by(digest)
}

fn named_by(digest: Sha256) -> io::Result<PathBuf> {
    Ok(private_directory()?.join(hex::encode(&digest.finalize()[..10])))
}

/// The right to start the master at a socket, so that clients which come at once log in once.
pub(super) struct Turn(PathBuf, #[expect(dead_code, reason = "it holds the lock")] File);

impl Turn {
    /// `None` while someone else has it.
    pub fn take(socket: &Path) -> io::Result<Option<Self>> {
        let socket = std::path::absolute(socket)?;
        let path = named_by(Sha256::new_with_prefix(socket.as_os_str().as_encoded_bytes()))?
            .with_extension("lock");
        let file = File::create(&path)?;
        match flock(&file, FlockOperation::NonBlockingLockExclusive) {
            Err(rustix::io::Errno::WOULDBLOCK) => return Ok(None),
            locked => locked?,
        }
        // Whoever had it may have removed this file since it was opened.
        let is_current =
            path.metadata().is_ok_and(|it| file.metadata().is_ok_and(|own| own.ino() == it.ino()));
        Ok(is_current.then(|| Self(path, file)))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}
