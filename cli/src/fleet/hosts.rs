//! Reading a list of hosts.

use std::collections::HashMap;
use std::path::Path;

use anyhow::bail;
use verbatim_sync::Destination;

use crate::connection::SshArgs;
use crate::{exit, lines};

/// Each host's name and destination. Names every bad line before anything runs.
pub fn read(path: &Path, ssh: &SshArgs) -> anyhow::Result<Vec<(String, Destination)>> {
    let (mut hosts, mut seen, mut faults) = (Vec::new(), HashMap::new(), 0);
    for (number, line) in lines::read(path)? {
        let words =
            Vec::from_iter(line.split_whitespace().take_while(|word| !word.starts_with('#')));
        let name = words.join(" ");
        let destination = ssh.destination(&name);
        let fault = match (destination.validate(), seen.insert(name.to_lowercase(), number)) {
            _ if name.is_empty() => continue,
            (Err(error), _) => error.to_string(),
            // As a destination, `web1 ann@web2` would be the user `web1 ann` on web2.
            _ if words.len() > 1 || name.contains(',') => {
                format!("{name:?} is not one destination; give each a line of its own")
            }
            (_, Some(earlier)) => {
                format!("{name} is also on line {earlier}, so the command would run there twice")
            }
            _ => {
                hosts.push((name, destination));
                continue;
            }
        };
        exit::say(format_args!("{}:{number}: {fault}", path.display()));
        faults += 1;
    }
    if faults > 0 {
        bail!("nothing was run, because the host list has bad lines");
    }
    if hosts.is_empty() {
        bail!("{} names no hosts", path.display());
    }
    Ok(hosts)
}
