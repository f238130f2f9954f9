"use strict";
// From the page's data to rows. A table holds only where each row starts, so millions are cheap.

/** A longer line goes on in the next row. */
const MAX_ROW = 500;
const HEX_ROW = 16;
const NEWLINE = 10;
const HIDDEN = /[\0-\x08\n-\x1f\x7f-\x9f\p{Cf}\p{Default_Ignorable_Code_Point}\p{Zl}\p{Zp}]/u;
const strictText = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

function readData() {
  const data = JSON.parse(document.getElementById("data").textContent);
  for (const stream of data.streams) {
    stream.events = data.events.filter((event) => event.stream === stream.label);
    for (const part of stream.parts) {
      part.stream = stream;
      if (part.kind === "bytes") {
        // One character for each byte, which is what `indexOf` is fast on.
        part.binary = atob(part.data);
        part.length = part.binary.length;
      }
    }
  }
  return data;
}

function toBytes(binary) {
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
}

/** The start of the character that `index` falls in. */
function characterStart(binary, index) {
  for (let start = index; start >= Math.max(0, index - 3); start--) {
    const byte = binary.charCodeAt(start);
    if ((byte & 0xc0) !== 0x80) return start === index || byte >= 0xc0 ? start : index;
  }
  return index;
}

/** The text of some bytes, as pieces that are either plain or an escape. */
function pieces(binary) {
  const found = [];
  for (const [piece, plain] of binary.matchAll(/([\t -~]+)|[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}|[^]/g)) {
    let text = plain ?? decodeOrNull(piece);
    const escaped = text === null || HIDDEN.test(text);
    if (escaped) text = escapeOf(piece, text);
    if (found.at(-1)?.escaped === escaped) found.at(-1).text += text;
    else found.push({ text, escaped });
  }
  return found;
}

function decodeOrNull(binary) {
  try {
    return strictText.decode(toBytes(binary));
  } catch {
    return null;
  }
}

const hex = (byte) => byte.charCodeAt(0).toString(16).padStart(2, "0");

function escapeOf(binary, character) {
  if (character > "\x7f") return `\\u{${character.codePointAt(0).toString(16)}}`;
  return { "\r": "\\r", "\n": "\\n" }[binary] ?? [...binary].map((byte) => `\\x${hex(byte)}`).join("");
}

class Table {
  /** Each run is a range of one part, with its event if it has one. */
  constructor(runs, isHex) {
    this.runs = runs;
    this.isHex = isHex;
    this.starts = [];
    for (const run of runs) {
      run.firstRow = this.starts.length;
      const { binary } = run.part;
      if (binary === undefined) this.starts.push(0);
      for (let at = run.start, newline = -1; binary && at < run.end; ) {
        this.starts.push(at);
        if (isHex) {
          at += HEX_ROW;
          continue;
        }
        if (newline < at) newline = binary.indexOf("\n", at);
        if (newline < 0) newline = Infinity;
        at = newline <= at + MAX_ROW ? newline + 1 : characterStart(binary, at + MAX_ROW);
      }
    }
  }

  get length() {
    return this.starts.length;
  }

  row(index) {
    const at = lastAtMost(this.runs.length, (it) => this.runs[it].firstRow, index);
    const { part, event, end } = this.runs[at];
    if (part.binary === undefined) return { part };
    const isLast = index + 1 === (this.runs[at + 1]?.firstRow ?? this.length);
    const [start, stop] = [this.starts[index], isLast ? end : this.starts[index + 1]];
    const finished = !this.isHex && part.binary.charCodeAt(stop - 1) === NEWLINE;
    return { part, event, offset: part.offset + start, binary: part.binary.slice(start, stop - finished), finished };
  }

  /** The row that shows the byte at `index` of `part`. */
  find(part, index) {
    const at = this.runs.findIndex((run) => run.part === part && run.start <= index && index < run.end);
    const [first, next] = [this.runs[at].firstRow, this.runs[at + 1]?.firstRow ?? this.length];
    return first + lastAtMost(next - first, (it) => this.starts[first + it], index);
  }
}

function lastAtMost(count, valueAt, limit) {
  let [low, high] = [0, count - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (valueAt(middle) <= limit) low = middle;
    else high = middle - 1;
  }
  return low;
}

const streamRuns = (stream) => stream.parts.map((part) => ({ part, start: 0, end: part.length }));

/** Both streams in observed order. A marker comes just before its stream goes on, or else last. */
function observedRuns({ streams, events }) {
  if (events.length === 0) return streams.flatMap(streamRuns);
  const markers = new Set(streams.flatMap((stream) => stream.parts.filter((part) => part.kind !== "bytes")));
  const runs = [];
  for (const event of events) {
    for (const part of streams.find((stream) => stream.label === event.stream).parts) {
      if (part.offset >= event.offset + event.length) break;
      if (markers.delete(part)) runs.push({ part });
      if (part.kind !== "bytes") continue;
      // A character that was split between two events is shown whole, with the later one.
      const index = (offset) => characterStart(part.binary, Math.min(Math.max(offset - part.offset, 0), part.length));
      const [start, end] = [index(event.offset), index(event.offset + event.length)];
      if (start < end) runs.push({ part, event, start, end });
    }
  }
  return [...runs, ...[...markers].map((part) => ({ part }))];
}

function markerText({ kind, length, stream }) {
  const count = length?.toLocaleString("en");
  if (kind === "omitted") return `${count} bytes of ${stream.label} are in the record, but left out of this page`;
  return count ? `gap in ${stream.label}: ${count} bytes were not kept` : `gap in ${stream.label}, at an unknown place`;
}

const seqText = (event) => `${event?.seq ?? ""}${!event || event.ordered === false ? "?" : ""}`;

/** The combined view as text, in the form of `verbatim show`. */
function labelledText(table) {
  const lines = [];
  for (let index = 0; index < table.length; index++) {
    const { part, event, binary, finished } = table.row(index);
    const text = () => pieces(binary).map((piece) => piece.text).join("");
    const label = `${seqText(event).padStart(5)} ${part.stream.label} ${finished ? "|" : ":"}`;
    lines.push(binary === undefined ? `-- ${markerText(part)} --\n` : `${label} ${text()}\n`);
  }
  return lines.join("");
}
