// From a call's streams to the rows of `verbatim show`. A table holds only where each starts, so millions are cheap.

/** A longer line goes on in the next row. */
const MAX_ROW = 4096;
const HEX_ROW = 16;
const NEWLINE = 10;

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
      let newline = -1;
      for (let at = run.start; binary && at < run.end; ) {
        this.starts.push(at);
        if (isHex) {
          at += HEX_ROW;
          continue;
        }
        if (newline < at) newline = binary.indexOf("\n", at);
        if (newline < 0) newline = Infinity;
        at =
          newline <= at + MAX_ROW
            ? newline + 1
            : run.end - at > MAX_ROW
              ? characterStart(binary, at + MAX_ROW)
              : run.end;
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
    for (const part of event.stream.parts) {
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
  if (kind === "omitted") return `${length} bytes of ${stream.label} are in the record, but left out of this page`;
  return `${stream.label} gap: ${length ? `${length} bytes not kept` : "bytes not kept, at an unknown place"}`;
}

/** A `?` marks a row whose place among the other stream's was not observed. */
const seqText = (event) => `${event?.seq ?? ""}${event?.ordered ? " " : "?"}`;

function labelledLine({ part, event, binary, finished }) {
  if (binary === undefined) return `-- ${markerText(part)} --\n`;
  return `${seqText(event).padStart(6)} ${part.stream.label} ${finished ? "|" : ":"} ${escapedText(binary)}\n`;
}
