//! `verbatim mcp`.

mod aliases;
mod init;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use clap::{Args, Subcommand};
use verbatim_mcp::{Config, Service};
use verbatim_sync::Escaped;

use crate::exit;
use crate::interrupt::Interrupts;
use crate::stdio::print;

#[derive(Args)]
pub struct McpArgs {
    /// The settings [default: ~/.config/verbatim/mcp.toml]
    #[arg(long, value_name = "FILE", global = true)]
    config: Option<PathBuf>,

    #[command(subcommand)]
    verb: Option<McpVerb>,
}

#[derive(Subcommand)]
enum McpVerb {
    /// Set the server up: its hosts, its journal, a test login, and the snippet for the client
    ///
    /// It asks at the terminal for what the flags do not give, and keeps what is set up already.
    /// Exits with 1 if a host could not be logged in to.
    Init(init::InitArgs),

    /// Say whether a command would be allowed, asked about or denied, and by which rule
    ///
    /// Nothing is run. Exits with 0 for allow, 1 for ask and 2 for deny.
    Check {
        /// A name from the settings' `hosts`
        host: String,

        /// Words for the shell, joined with spaces
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<String>,

        /// As if the call had input, a directory or a terminal
        #[arg(long)]
        with_input: bool,
    },
}

pub fn run(McpArgs { config, verb }: McpArgs) -> anyhow::Result<u8> {
    match verb {
        None => serve(config),
        Some(McpVerb::Init(args)) => init::run(config, args),
        Some(McpVerb::Check { host, command, with_input }) => {
            let config = Config::load(config)?;
            config.warnings().into_iter().for_each(exit::say);
            let ruling = config.judge(&host, &command.join(" "), !with_input)?;
            print(|out| writeln!(out, "{}", Escaped(ruling.to_string().as_bytes())))?;
            Ok(ruling.effect as u8)
        }
    }
}

fn serve(config: Option<PathBuf>) -> anyhow::Result<u8> {
    let service = Service::new(config, exit::say);
    let code = match service.start() {
        Ok(()) => 0,
        Err(error) if io::stdin().is_terminal() => return Err(error),
        Err(error) => {
            exit::say(format_args!("{error:#}"));
            exit::OURS
        }
    };
    Interrupts::catch()?.handle(service.stopper());
    service.serve().map(|()| code)
}
