//! Comparing a record with what a case expects.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use verbatim_sync::{Link, LinkKind, Record, StreamName};

use super::{Call, Case};
use crate::frontend::link;

/// The record without its payloads, and with what a case can say about them more readably.
fn facts(call: &Call, record: &Record) -> Value {
    let mut outline = record.clone();
    (outline.stdout.data, outline.stderr.data) = Default::default();
    let mut facts = serde_json::to_value(outline).unwrap();
    for name in StreamName::BOTH {
        let (stream, facts) = (record.stream(name), &mut facts[name.to_string()]);
        let start = &stream.data[..stream.data.len().min(4096)];
        facts["text"] = String::from_utf8_lossy(start).into();
        facts["hex"] = hex::encode(start).into();
        facts["tail_hex"] = json!(
            stream.tail.as_ref().map(|tail| hex::encode(&tail.data[..tail.data.len().min(64)]))
        );
        facts["is_the_input"] =
            (call.input_size > 0 && *stream.data == crate::noise(call.input_size)).into();
    }
    facts["event_count"] = record.events.len().into();
    facts["all_ordered"] = record.events.iter().all(|event| event.ordered).into();
    facts
}

/// An object expects only the keys that it names. `{"min": …}` and `{"max": …}` bound a number, and
/// `{"has": …}` looks for a part of a string.
fn compare(path: &str, expected: &Value, actual: &Value, faults: &mut Vec<String>) {
    let Value::Object(fields) = expected else {
        return faults
            .extend((expected != actual).then(|| format!("{path} is {actual}, not {expected}")));
    };
    for (key, expected) in fields {
        let holds = match key.as_str() {
            "min" => actual.as_u64() >= expected.as_u64(),
            "max" => actual.as_u64().is_some_and(|number| Some(number) <= expected.as_u64()),
            "has" => actual
                .as_str()
                .zip(expected.as_str())
                .is_some_and(|(text, part)| text.contains(part)),
            _ => {
                compare(&format!("{path}.{key}"), expected, &actual[key], faults);
                continue;
            }
        };
        faults.extend((!holds).then(|| format!("{path} is {actual}, against {key} {expected}")));
    }
}

pub(super) fn faults(case: &Case, call: &Call, record: &Record, scratch: &Path) -> Vec<String> {
    let (facts, mut faults) = (facts(call, record), Vec::new());
    compare("record", &case.expect, &facts, &mut faults);

    // What holds for every record.
    let origin = if call.host.is_some() { ["ssh", "wire"] } else { ["local", "collector"] };
    let always = json!({
        "version": 1, "id": {"has": "c_"}, "command": call.command, "argv": call.argv, "cwd": call.cwd,
        "env_names": call.env.keys().collect::<Vec<_>>(), "unused_events": null, "duration_ms": {"min": 0},
        "target": {"kind": origin[0], "alias": call.host}, "order": origin[1], "success": record.success(), "finished_at": {"has": "Z"},
    });
    compare("record", &always, &facts, &mut faults);
    if let Some(carrier) = record.target.as_ref().and_then(|target| target.link.as_ref())
        && (*carrier == LinkKind::OpenSsh) != (link() == Link::OpenSsh)
    {
        faults.push(format!("it was carried by {carrier}"));
    }
    let json = record.to_json();
    if verbatim_sync::read_record(json.as_bytes(), Some(scratch)).ok().as_ref() != Some(record) {
        faults.push("the record does not load as it was written".into());
    }
    faults.extend(
        call.env
            .values()
            .filter(|it| it.len() > 5 && json.contains(*it))
            .map(|it| format!("{it} leaked")),
    );

    if let Some(line) = &case.then {
        let stdout = facts["stdout"]["text"].as_str().unwrap().replace('\0', "");
        let mut shell = Command::new("sh");
        shell.args(["-c", line]).env("STDOUT", stdout.trim()).env("SCRATCH", scratch);
        faults.extend(
            (!shell.status().unwrap().success()).then(|| format!("this failed afterwards: {line}")),
        );
    }
    faults
}

/// What another run of the case would also give.
pub(super) fn repeatable(case: &Case, call: &Call, record: &Record) -> Value {
    let facts = facts(call, record);
    let fields = [
        "success",
        "termination",
        "dispatch",
        "timed_out",
        "cancelled",
        "may_be_running",
        "retry_safe",
        "order",
    ];
    let exact_text = ["stdout", "stderr"]
        .map(|name| case.expect[name]["text"].is_string().then(|| &facts[name]["hex"]));
    json!([
        fields.map(|field| &facts[field]),
        facts["transport_error"]["code"],
        facts["stdout"]["end"],
        exact_text
    ])
}
