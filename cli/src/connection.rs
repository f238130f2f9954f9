//! The flags that say how to connect.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, ArgMatches, Args, Command, FromArgMatches};
use indicatif::ProgressBar;
use log::LevelFilter;
use verbatim_engine::split_setting;
use verbatim_engine::units::duration;
use verbatim_sync::{Destination, Link, Options};

use crate::{prompt, trace};

#[derive(Args)]
#[command(next_help_heading = "Connection, as for ssh", args_override_self = true)]
pub struct SshArgs {
    #[command(flatten)]
    first: FirstValues,

    /// The port
    #[arg(short = 'p', value_name = "PORT", id = "Port")]
    _ports: Vec<u16>,

    /// The login name
    #[arg(short = 'l', value_name = "USER", id = "User")]
    _users: Vec<String>,

    /// A private key file; may be repeated
    #[arg(short = 'i', value_name = "KEY")]
    identities: Vec<PathBuf>,

    /// The ssh_config file to read, or `none`
    #[arg(short = 'F', value_name = "CONFIG")]
    config: Option<PathBuf>,

    /// Jump hosts, separated by commas
    #[arg(short = 'J', value_name = "JUMP")]
    jumps: Vec<String>,

    /// An ssh_config setting, such as ConnectTimeout=5; may be repeated
    #[arg(short = 'o', value_name = "OPTION")]
    options: Vec<String>,

    /// What carries the connection: auto, libssh2 or openssh
    #[arg(long, value_name = "LINK", default_value = "auto")]
    link: Link,

    /// Keep the login open for later calls with this flag, until it has been unused for TIME
    /// [default: 10m]; 0 closes it
    #[arg(long, value_name = "TIME", value_parser = duration, num_args = 0..=1, require_equals = true, default_missing_value = "10m")]
    reuse: Option<Duration>,

    /// The control socket of a master to join, or `none`
    #[arg(short = 'S', value_name = "SOCKET")]
    control_path: Option<String>,

    /// Forward the agent
    #[arg(short = 'A', overrides_with = "keeps_agent")]
    forwards_agent: bool,

    /// Do not forward the agent
    #[arg(short = 'a')]
    keeps_agent: bool,

    /// Compress
    #[arg(short = 'C')]
    compresses: bool,

    /// Use only IPv4
    #[arg(short = '4', overrides_with = "ipv6")]
    ipv4: bool,

    /// Use only IPv6
    #[arg(short = '6')]
    ipv6: bool,

    /// Trace the connection on stderr
    #[arg(short = 'v', action = ArgAction::Count, overrides_with = "is_quiet")]
    verbosity: u8,

    /// Show no banner
    #[arg(short = 'q')]
    is_quiet: bool,

    /// Ask for no terminal, which is the default
    #[arg(short = 'T')]
    pub wants_no_terminal: bool,

    /// Forward no X11, which is never done
    #[arg(short = 'x')]
    _no_x11: bool,
}

impl SshArgs {
    /// Also starts the trace. A `progress` bar makes way for it, and for prompts.
    pub fn options(&self, progress: Option<ProgressBar>) -> Options {
        let progress = progress.unwrap_or_else(ProgressBar::hidden);
        let level = match (self.is_quiet, self.verbosity) {
            (true, _) => LevelFilter::Off,
            (false, 0) => LevelFilter::Info,
            (false, _) => LevelFilter::Debug,
        };
        trace::start(level, progress.clone());
        let flags = [
            (self.forwards_agent, "ForwardAgent=yes"),
            (self.keeps_agent, "ForwardAgent=no"),
            (self.compresses, "Compression=yes"),
            (self.ipv4, "AddressFamily=inet"),
            (self.ipv6, "AddressFamily=inet6"),
        ];
        let flags =
            flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, setting)| setting.into());
        let socket = self.control_path.iter().map(|path| format!("ControlPath={path:?}"));
        let settings = flags.chain(socket).chain(self.options.iter().cloned());
        let options = settings.fold(Options::new().link(self.link), Options::option);
        let options = self.reuse.into_iter().fold(options, Options::reuse);
        prompt::at_terminal(self.config.iter().fold(options, Options::ssh_config), progress)
    }

    pub fn destination(&self, name: &str) -> Destination {
        let destination =
            self.identities.iter().fold(Destination::new(name), Destination::identity);
        let destination = self.first.port.into_iter().fold(destination, Destination::port);
        let destination = self.first.user.iter().fold(destination, Destination::user);
        self.jumps.first().into_iter().fold(destination, Destination::jump)
    }
}

/// The settings that both a flag and `-o` can give. As for `ssh`, the first value counts: git and rsync
/// add their own after the user's.
struct FirstValues {
    user: Option<String>,
    port: Option<u16>,
}

impl FromArgMatches for FirstValues {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |id: &str| {
            let values = matches.get_raw(id).into_iter().flatten().filter_map(|it| it.to_str());
            matches.indices_of(id).into_iter().flatten().zip(values)
        };
        let first = |name: &str| {
            let options = given("options").map(|(index, option)| (index, split_setting(option)));
            let options = options.filter(|(_, (set, _))| set.eq_ignore_ascii_case(name));
            let options =
                options.map(|(index, (_, value))| (index, value.trim().trim_matches('"')));
            given(name).chain(options).min().map(|(_, value)| value.to_owned())
        };
        // Only `ssh` can expand a name with a token or a variable in it.
        let user = first("User").filter(|name| {
            given("User").any(|(_, own)| own == name) || !name.contains('%') && !name.contains("${")
        });
        Ok(Self { user, port: first("Port").and_then(|it| it.parse().ok()) })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|first| *self = first)
    }
}

impl Args for FirstValues {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
