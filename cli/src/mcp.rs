//! `verbatim mcp`.

use std::path::PathBuf;

use clap::Args;
use verbatim_mcp::Service;

use crate::exit;
use crate::interrupt::Interrupts;

#[derive(Args)]
pub struct McpArgs {
    /// The settings [default: ~/.config/verbatim/mcp.toml, which the first start creates]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub fn serve(args: McpArgs) -> anyhow::Result<u8> {
    let service = Service::new(args.config, exit::say)?;
    Interrupts::catch()?.handle(service.stopper());
    service.serve().map(|()| 0)
}
