// The list of calls, and each call's bulk on demand.

const [index, partEnds] = JSON.parse(ui.index.textContent);
const parts = new Map();
const awaitedParts = new Map();
const callsByKey = new Map();

for (const [place, call] of index.calls.entries()) {
  call.key = call.id && !callsByKey.has(call.id) ? call.id : `${place}`;
  call.group = `${call.command} ${call.result}`;
  call.command = index.commands[call.command];
  call.result = index.results[call.result];
  call.start = Date.parse(call.started);
  callsByKey.set(call.key, call);
}

/** A journal's parts are scripts beside the page, which call this. */
window.receivePart = (number, values) => awaitedParts.get(number)(values);

function loadPart(number) {
  const embedded = ui[`part-${number}`];
  if (embedded) return JSON.parse(embedded.textContent);
  return new Promise((resolve, reject) => {
    const src = `part-${number}.js`;
    const onerror = () => reject(new Error(`${src} is not beside this page`));
    awaitedParts.set(number, resolve);
    document.head.append(Object.assign(document.createElement("script"), { src, onerror }));
  });
}

async function stored(number) {
  const part = partEnds.findIndex((end) => number < end);
  if (!parts.has(part)) parts.set(part, loadPart(part));
  return (await parts.get(part))[number - (partEnds[part - 1] ?? 0)];
}

/** A call that has no record has no `facts` and no streams. */
async function loadCall(call) {
  const entries = await Promise.all((call.entries ?? []).map(stored));
  if (call.facts === null) return { entries, streams: [] };
  const [facts, rawEvents, ...outputs] = await Promise.all([call.facts, call.events, ...call.streams].map(stored));
  const streams = outputs.map((output) => {
    const stream = { ...output };
    // One character for each byte, which is what `indexOf` is fast on.
    const decoded = (binary) => ({ binary, length: binary.length });
    stream.parts = output.parts.map((part) => ({
      ...part,
      stream,
      ...(part.kind === "bytes" && decoded(atob(part.data))),
    }));
    return stream;
  });
  const events = rawEvents.map(([at, offset, length, seq, ordered]) => ({
    stream: streams[at],
    offset,
    length,
    seq,
    ordered,
  }));
  for (const stream of streams) stream.events = events.filter((event) => event.stream === stream);
  return { entries, facts, streams, events };
}

// An attempt that never started is no longer safe to retry once a later one may have run.
const workThatRan = new Set();
for (const call of index.calls.toReversed()) {
  const work = `${call.host} ${call.command}`;
  if (!call.result.retry.startsWith("safe")) workThatRan.add(work);
  else if (workThatRan.has(work)) {
    call.result = { ...call.result, retry: "it never started, but a later call sent this command to this host" };
    call.group += " retried";
  }
}
