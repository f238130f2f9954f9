//! `verbatim search`.

use std::io::Write;

use clap::Args;
use verbatim_sync::{Stream, StreamEnd, Unambiguous};

use super::{INCOMPLETE, Matching, Source};
use crate::exit;
use crate::stdio::print;

#[derive(Args)]
pub struct SearchArgs {
    /// A regular expression
    pattern: String,

    #[command(flatten)]
    source: Source,

    #[command(flatten)]
    matching: Matching,

    /// Search only this stream
    #[arg(long, value_parser = ["stdout", "stderr"])]
    stream: Option<String>,

    /// Print each hit as one line of JSON
    #[arg(long)]
    json: bool,
}

pub fn search(args: SearchArgs) -> anyhow::Result<u8> {
    let (pattern, record) = (args.matching.pattern(&args.pattern)?, args.source.load()?);
    let (view, mut found) = (record.view(), false);
    let streams = || {
        view.streams()
            .filter(|(name, _)| args.stream.as_ref().is_none_or(|only| only == name.as_str()))
    };
    print(|out| {
        for hit in streams().flat_map(|(name, _)| view.search_in(name, &pattern)) {
            found = true;
            let (stream, context) =
                (view.label(hit.stream), Unambiguous::line(view.context(&hit, 100)));
            if args.json {
                let (offset, length, seq, context) =
                    (hit.offset, hit.length, hit.seq, context.to_string());
                let hit = serde_json::json!({"stream": stream, "offset": offset, "length": length, "seq": seq, "context": context});
                writeln!(out, "{hit}")?;
            } else {
                writeln!(
                    out,
                    "{stream}:{}:{}: {context}",
                    hit.offset,
                    hit.seq.map_or("?".into(), |seq| seq.to_string())
                )?;
            }
        }
        Ok(())
    })?;
    let is_partial = |stream: &Stream| {
        stream.truncated || matches!(stream.end, Some(StreamEnd::Lost | StreamEnd::Abandoned))
    };
    for (name, _) in streams().filter(|(_, stream)| is_partial(stream)) {
        exit::say(format_args!(
            "only what was kept of {} was searched ({})",
            view.label(name),
            view.describe(name)
        ));
    }
    Ok(if found { 0 } else { INCOMPLETE })
}
