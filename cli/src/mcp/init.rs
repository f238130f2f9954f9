//! `verbatim mcp init`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Args;
use serde_json::json;
use verbatim_audit::home;
use verbatim_audit::journal::Folder;
use verbatim_mcp::{Config, LOCAL};
use verbatim_sync::{Client, Command, Escaped, PromptKind};

use super::aliases;
use crate::journal::NewKey;
use crate::prompt;

const LOGIN_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Args)]
pub struct InitArgs {
    /// The hosts to add, separated by commas; `local` is this machine
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    hosts: Option<Vec<String>>,

    /// Allow looking (df, ps, logs) without a card
    #[arg(long)]
    read_only_preset: bool,

    /// The ssh_config file for the server to read, in place of the usual ones
    #[arg(short = 'F', value_name = "CONFIG")]
    ssh_config: Option<PathBuf>,

    #[command(flatten)]
    key: NewKey,
}

pub fn run(path: Option<PathBuf>, args: InitArgs) -> anyhow::Result<u8> {
    path.as_deref().map(Config::create).transpose()?;
    let (config, mut out) = (Config::load(path.clone())?, io::stdout());
    let (hosts, preset) = match args.hosts {
        Some(hosts) => (hosts, args.read_only_preset),
        None => {
            let hosts = pick_hosts(&config, args.ssh_config.as_deref().or(config.ssh_config()))?;
            let question =
                "Allow looking (df, ps, systemctl status, logs) without asking you? [y/N] ";
            let is_settled = args.read_only_preset || config.has_the_preset();
            (hosts, is_settled || matches!(&*prompt::line(question)?.to_lowercase(), "y" | "yes"))
        }
    };
    ensure!(!hosts.iter().any(String::is_empty), "a host's name is empty");
    let config = config.extend(&hosts, preset, args.ssh_config.as_deref())?;
    writeln!(out, "settings: {}", config.path().display())?;

    let dir = config.journal()?;
    if !Folder::exists(&dir) {
        args.key.create_journal(&dir)?;
    } else if args.key.is_given() || Folder::open(&dir)?.key_is_in_the_clear() {
        let folder = Folder::open(&dir)?;
        ensure!(
            folder.key_is_in_the_clear(),
            "there is a journal already; `verbatim journal protect` changes how its key is kept"
        );
        args.key.protect(
            &folder,
            None,
            &folder.reading_key(None, || unreachable!("it is in the clear"))?,
        )?;
    }
    writeln!(out, "journal: {}", dir.display())?;

    let mut all_work = true;
    for host in config.hosts().iter().filter(|host| *host != LOCAL) {
        let tried = log_in(&config, host);
        all_work &= tried.is_ok();
        let result = tried.map_or_else(|error| format!("{error:#}"), |()| "logged in".into());
        writeln!(out, "{}", Escaped(format!("{host}: {result}").as_bytes()))?;
    }
    writeln!(
        out,
        "\nAdd this to your MCP client's settings:\n{:#}",
        snippet(path.map(|_| config.path()))?
    )?;
    Ok(u8::from(!all_work))
}

fn pick_hosts(config: &Config, ssh_config: Option<&Path>) -> anyhow::Result<Vec<String>> {
    ensure!(
        prompt::has_a_terminal(),
        "there is no terminal to ask at; give the hosts with --hosts"
    );
    let home = home::dir()?;
    let mut names =
        aliases::of(&ssh_config.map_or_else(|| home.join(".ssh/config"), PathBuf::from), &home);
    names.push(LOCAL.into());
    let mut question = String::new();
    for (index, name) in names.iter().enumerate() {
        let note = match name {
            _ if config.hosts().contains(name) => " (added already)",
            _ if name == LOCAL => " (this machine, where an agent could change these settings)",
            _ => "",
        };
        question += &format!("{:>4}  {}{note}\n", index + 1, Escaped(name.as_bytes()));
    }
    let ask = "Which hosts may an agent use? Give numbers, ranges (2-4) or any names: ";
    question += ask;
    loop {
        match choose(&prompt::line(&question)?, &names) {
            Ok(chosen) if chosen.is_empty() && config.hosts().is_empty() => question = ask.into(),
            Ok(chosen) => return Ok(chosen),
            Err(word) => question = format!("{word} is not in the list.\n{ask}"),
        }
    }
}

/// The hosts that an answer names, or a number in it that is out of range.
fn choose(answer: &str, names: &[String]) -> Result<Vec<String>, String> {
    let mut chosen = Vec::new();
    for word in answer.split([' ', ',']).filter(|word| !word.is_empty()) {
        let (first, last) = word.split_once('-').unwrap_or((word, word));
        let named = match (first.parse::<usize>(), last.parse()) {
            (Ok(first), Ok(last)) => names
                .get(first.wrapping_sub(1)..last)
                .filter(|it| !it.is_empty())
                .ok_or(word)?
                .to_vec(),
            _ => vec![word.into()],
        };
        chosen.extend(named);
    }
    Ok(chosen)
}

/// A new host key can be accepted here, once. A server could answer no other question.
fn log_in(config: &Config, host: &str) -> anyhow::Result<()> {
    let needs_a_person = Arc::new(AtomicBool::new(false));
    let (mut options, asked) = (config.options(), needs_a_person.clone());
    if prompt::has_a_terminal() {
        options = options.prompt(move |question| {
            let is_once = question.kind == PromptKind::HostKey;
            asked.fetch_or(!is_once, Ordering::Relaxed);
            is_once.then(|| prompt::line(&question.text).ok()).flatten()
        });
    }
    let client = Client::with_options(options);
    let record = client.run(host, Command::shell("true").timeout(LOGIN_PATIENCE));
    client.close();
    let checked = record?.check().map(drop);
    match needs_a_person.load(Ordering::Relaxed) {
        true => checked
            .context("the server cannot ask for a password or passphrase; use a key in an agent"),
        false => Ok(checked?),
    }
}

fn snippet(config: Option<&Path>) -> anyhow::Result<serde_json::Value> {
    let config = config.into_iter().flat_map(|path| ["--config".into(), path.to_string_lossy()]);
    let arguments = Vec::from_iter(["mcp".into()].into_iter().chain(config));
    // A client started from a desktop has a short PATH, and passes few variables on.
    let mut server =
        json!({"command": std::env::current_exe()?.to_string_lossy(), "args": arguments});
    if let Ok(socket) = std::env::var("SSH_AUTH_SOCK") {
        server["env"] = json!({"SSH_AUTH_SOCK": socket});
    }
    Ok(json!({"mcpServers": {"verbatim": server}}))
}
