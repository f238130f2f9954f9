//! The lines of a file of hosts, and the kinds of file that are mistaken for one.

use verbatim_core::secret::holds_key;

use super::ranges;

/// What a spreadsheet calls its column of hosts.
const HEADINGS: [&str; 10] = [
    "host",
    "hosts",
    "hostname",
    "host_name",
    "name",
    "server",
    "servers",
    "ip",
    "address",
    "fqdn",
];

/// The number and the words of each line that has any outside a comment.
pub(super) fn lines(text: &str) -> Vec<(usize, Vec<&str>)> {
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    let words = lines.map(|line| {
        Vec::from_iter(line.split_whitespace().take_while(|word| !word.starts_with('#')))
    });
    (1..).zip(words).filter(|(_, words)| !words.is_empty()).collect()
}

/// A line as one word. pssh's `host:port user` has two.
pub(super) fn word(words: &[&str]) -> Result<String, String> {
    let has_a_port =
        |host: &str| host.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let is_a_user = |user: &str| !user.contains(['@', ':', '[', ',', '=']);
    match words {
        [word] if ranges::split(word).eq([*word]) => Ok((*word).into()),
        [host, user] if has_a_port(host) && !host.contains(['@', '/']) && is_a_user(user) => {
            Ok(format!("{user}@{host}"))
        }
        // `web1 web2` could be two hosts, or a host and its user.
        _ => Err(format!(
            "{:?} is not one destination; give each a line of its own, and write a user as user@host",
            words.join(" ")
        )),
    }
}

pub(super) fn other_kind(name: &str, lines: &[(usize, Vec<&str>)]) -> Option<&'static str> {
    let first = lines.first()?.1[0].to_lowercase();
    let any = |test: &dyn Fn(&[&str]) -> bool| lines.iter().any(|(_, words)| test(words));
    let all = |test: &dyn Fn(&[&str]) -> bool| lines.iter().all(|(_, words)| test(words));
    let is_a_section = |word: &str| {
        let name = word.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
        name.is_some_and(|name| {
            name.starts_with(char::is_alphabetic) && name.matches(':').count() < 2
        })
    };
    let mut cells = first.split([',', ';']).map(|cell| cell.trim_matches('"'));
    let is_a_table = first.contains([',', ';'])
        || [".csv", ".tsv"].iter().any(|it| name.to_lowercase().ends_with(it));
    Some(match () {
        () if any(&|words| holds_key(words.join(" ").as_bytes())) => "a private key",
        () if first.starts_with('{')
            || first == "["
            || first.starts_with("[\"")
            || first.starts_with("[{") =>
        {
            "JSON"
        }
        () if any(&|words| {
            is_a_section(words[0]) || words.iter().any(|it| it.starts_with("ansible_"))
        }) =>
        {
            "an Ansible inventory"
        }
        () if first == "---" || first == "-" || first.ends_with(':') && !first.ends_with("::") => {
            "YAML"
        }
        () if is_a_table && cells.any(|cell| HEADINGS.contains(&cell)) => {
            "a CSV file with headings"
        }
        () if any(&|words| {
            words.len() > 1 && ["host", "hostname"].contains(&&*words[0].to_lowercase())
        }) =>
        {
            "an ssh_config"
        }
        () if any(&|words| words.iter().any(|it| it.starts_with("AAAA"))) => "a known_hosts file",
        () if all(&|words| words.len() > 1 && words[0].parse::<std::net::IpAddr>().is_ok()) => {
            "/etc/hosts"
        }
        () if lines.len() > 1 && all(&|words| ranges::split(&words.join(" ")).count() > 1) => {
            "a CSV file"
        }
        () => return None,
    })
}
