//! `verbatim search`.

use std::io::{self, Write};

use clap::Args;
use serde_json::json;
use verbatim_sync::view::{Pattern, View};
use verbatim_sync::{Escaped, Stream, Unambiguous};

use super::compare::has_ended;
use super::sources::Sources;
use super::{INCOMPLETE, Matching};
use crate::exit;
use crate::stdio::print;

#[derive(Args)]
pub struct SearchArgs {
    /// A regular expression
    pattern: String,

    #[command(flatten)]
    sources: Sources,

    #[command(flatten)]
    matching: Matching,

    /// Search only this stream
    #[arg(long, value_parser = ["stdout", "stderr"])]
    stream: Option<String>,

    /// Print each hit as one line of JSON
    #[arg(long)]
    json: bool,
}

/// Which of many records a hit is in.
struct Origin {
    file: Option<String>,
    host: String,
}

pub fn search(args: SearchArgs) -> anyhow::Result<u8> {
    let (pattern, mut reader) = (args.matching.pattern(&args.pattern)?, args.sources.all()?);
    let (is_many, has_many_files, mut code) = (reader.is_many, reader.has_many_files, INCOMPLETE);
    print(|out| {
        reader.by_ref().try_for_each(|found| {
            let view = found.record.view();
            let file = has_many_files
                .then(|| Escaped(found.path.as_os_str().as_encoded_bytes()).to_string());
            args.search(
                out,
                view,
                &pattern,
                is_many.then(|| Origin { file, host: view.host() }),
                &mut code,
            )
        })
    })?;
    Ok(reader.finish(code))
}

impl SearchArgs {
    fn search(
        &self,
        out: &mut impl Write,
        view: View<'_>,
        pattern: &Pattern,
        origin: Option<Origin>,
        code: &mut u8,
    ) -> io::Result<()> {
        let names = origin.iter().flat_map(|it| it.file.iter().chain([&it.host]));
        let prefix = String::from_iter(names.map(|name| format!("{name}:")));
        let streams = || {
            view.streams()
                .filter(|(name, _)| self.stream.as_ref().is_none_or(|only| only == name.as_str()))
        };
        for hit in streams().flat_map(|(name, _)| view.search_in(name, pattern)) {
            *code = 0;
            let (stream, offset, context) =
                (view.label(hit.stream), hit.offset, Unambiguous::line(view.context(&hit, 100)));
            if self.json {
                let (length, seq, context) = (hit.length, hit.seq, context.to_string());
                let mut hit = json!({"stream": stream, "offset": offset, "length": length, "seq": seq, "context": context});
                if let Some(Origin { file, host }) = &origin {
                    (hit["host"], hit["id"], hit["file"]) =
                        (json!(host), json!(view.facts().id), json!(file));
                }
                writeln!(out, "{hit}")?;
            } else {
                let seq = hit.seq.map_or("?".into(), |seq| seq.to_string());
                writeln!(out, "{prefix}{stream}:{offset}:{seq}: {context}")?;
            }
        }
        let is_partial = |stream: &Stream| stream.truncated || !has_ended(stream);
        for (name, _) in streams().filter(|(_, stream)| is_partial(stream)) {
            out.flush()?;
            let (label, state) = (view.label(name), view.describe(name));
            exit::say(format_args!("only what was kept of {prefix}{label} was searched ({state})"));
        }
        Ok(())
    }
}
