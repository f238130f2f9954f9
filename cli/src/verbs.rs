//! The verbs of the command line, and their help.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::args::{LocalArgs, RunArgs};
use crate::fleet::FleetArgs;
use crate::journal::JournalVerb;
use crate::mcp::McpArgs;
use crate::read::{DiffArgs, RedactArgs, SearchArgs, ShowArgs};
use crate::term::TermArgs;

const EXIT_CODES: &str = "\
Exit code:
  0        the command exited with status 0, and all of its output arrived
  1-255    the command's own status (255 if it is larger)
  128 + N  signal N killed it
  124      it timed out
  130      it was cancelled
  255      anything else
Only the record can tell these apart. All but the command's own status come with a line on stderr.";

/// Run a command over SSH, or as a local helper, and get the facts: stdout and stderr as separate
/// bytes, their observed order, what was cut, and how it ended.
#[derive(Parser)]
#[command(name = "verbatim", version, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub verb: Verb,
}

#[derive(Subcommand)]
pub enum Verb {
    /// Run a command over SSH
    ///
    /// Stdin, stdout and stderr pass through live and unchanged, as with ssh. Ctrl-C stops the
    /// command and still gives the record.
    #[command(after_help = format!("\
Examples:
  verbatim run db1 uptime
  verbatim run --json --timeout 30s deploy@db1 'inventory --json'
  verbatim run --record backup.json --argv db1 tar -cf - 'My Files' > files.tar

{EXIT_CODES}"))]
    Run(RunArgs),

    /// Run a local program, without a shell, in a process group of its own
    #[command(after_help = format!("\
Examples:
  verbatim local --json -- make test
  verbatim local --timeout 10m --record build.json -- sh -c 'make && make install'

{EXIT_CODES}"))]
    Local(LocalArgs),

    /// Run a command, or a login shell, in a remote terminal
    ///
    /// A terminal mixes stdout, stderr and echoed input into one stream, so its record is of
    /// another kind. Use it only for a program that insists on one.
    #[command(after_help = EXIT_CODES)]
    Term(TermArgs),

    /// Run one command on many hosts, and group the identical results
    ///
    /// Every host gets all of stdin. Ctrl-C stops the running commands and starts no more. Every host still gets a record.
    #[command(after_help = "\
Examples:
  verbatim fleet -H 'web[01-12],db1' --timeout 30s 'uname -r'
  verbatim fleet --hosts web.txt 'cat > app.conf' < app.conf
  verbatim fleet --hosts web.txt --live tail -F /var/log/app.log
  verbatim fleet --hosts web.txt --parallel 2 --max-failures 1 --record deploy.jsonl ./deploy
  verbatim fleet --retry deploy.jsonl

Exit code: 0 if it succeeded on every host, 130 if it was cancelled, 255 if nothing ran, else 1.")]
    Fleet(FleetArgs),

    /// Print a record for a person, an agent or a browser, or a table or a page of many
    Show(ShowArgs),

    /// Find a pattern in what records kept
    ///
    /// Each hit is printed as STREAM:OFFSET:SEQ: and its line, behind its host if there are several
    /// records. Exits with 1 if there is none.
    Search(SearchArgs),

    /// Print a copy of each record, marked as derived, with every match overwritten by *
    Redact(RedactArgs),

    /// Compare two records, or two fleets host by host
    ///
    /// Exits with 0 if they are the same, 1 if they differ, and 2 if what is missing from them leaves
    /// that open.
    Diff(DiffArgs),

    /// Serve an AI agent over MCP on stdin and stdout, with approval and a journal
    Mcp(McpArgs),

    /// Answer the approval cards of MCP servers at this terminal
    Approve,

    /// Create, verify, read or prune a journal of calls
    #[command(subcommand)]
    Journal(JournalVerb),

    /// Print the JSON Schema of a record
    Schema,

    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },

    /// Write the man pages
    Man {
        /// Where to put them, such as /usr/local/share/man/man1
        dir: PathBuf,
    },
}
