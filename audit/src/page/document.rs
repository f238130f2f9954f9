//! The HTML around a page's data.

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::listed::Index;
use super::store::Store;

const STYLE: &str = include_str!("web/page.css");
const BODY: &str = include_str!("web/body.html");
const SCRIPT: &str = concat!(
    "\"use strict\";\n",
    include_str!("web/dom.js"),
    include_str!("web/data.js"),
    include_str!("web/text.js"),
    include_str!("web/rows.js"),
    include_str!("web/scroller.js"),
    include_str!("web/call.js"),
    include_str!("web/search.js"),
    include_str!("web/export.js"),
    include_str!("web/overview.js"),
    include_str!("web/routes.js"),
);

/// Only our own script can run, and the parts that it loads, even if escaping were ever to fail.
pub(super) fn begin(out: &mut impl Write) -> io::Result<()> {
    let script = BASE64_STANDARD.encode(Sha256::digest(SCRIPT));
    write!(
        out,
        r#"<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{script}' 'strict-dynamic'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Verbatim</title><style>{STYLE}</style></head><body>{BODY}"#
    )
}

pub(super) fn data(out: &mut impl Write, id: &str, json: &str) -> io::Result<()> {
    // Nothing in it can then end the script element.
    writeln!(
        out,
        r#"<script type="application/json" id="{id}">{}</script>"#,
        json.replace('<', r"\u003c")
    )
}

pub(super) fn finish(out: &mut impl Write, index: &Index, store: &Store) -> io::Result<()> {
    data(out, "index", &json(&(index, store.ends())))?;
    writeln!(out, "<script>{SCRIPT}</script></body></html>")
}

pub(super) fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("it is JSON")
}
