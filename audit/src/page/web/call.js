// One call's audit view.

const outputList = new Scroller(ui.panel);
/** Where the reader was in each tab and mode of each call. */
const readingPlaces = new Map();
/** The call that is open, with its tab, mode and tables. */
let opened = null;

const badge = (tone, text) => element("strong", `badge ${tone}`, capitalized(text));
const retryBadge = ({ retry }) => badge(`advice ${retry.startsWith("safe") ? "good" : "neutral"}`, retry);

function describeCall(call, { facts, entries }) {
  const { result } = call;
  const warnings = [
    facts?.is_lossy && badge("lost", "evidence lost: some output is missing"),
    facts?.is_derived && badge("neutral", "derived copy, not the original"),
    call.past_a_break && badge("bad", "past a break in the chain"),
  ];
  ui.badges.replaceChildren(badge(result.tone, result.headline), retryBadge(result), ...warnings.filter(Boolean));
  const [[, command], ...status] = facts?.status ?? [
    ["", call.command],
    ["host", call.host],
    ["started", call.started],
  ];
  ui.command.textContent = command === "unknown" ? call.command : command;
  const fact = ([name, value]) =>
    element("div", name === "ending" ? name : "", element("dt", "", name), element("dd", "", value));
  const names = [
    ["call", call.id],
    ["run", call.run && link({ q: call.run }, "", call.run)],
  ];
  ui.facts.replaceChildren(...[...status, ...names.filter(([, value]) => value)].map(fact));
  const entry = ([heading, text]) => {
    const details = element("details", "", element("summary", "", heading), element("pre", "", text));
    return Object.assign(details, { open: !facts });
  };
  ui.entries.replaceChildren(...entries.map(entry));
  ui.closing.className = result.tone;
  ui.closing.replaceChildren(...(facts?.closing ?? []).map((line) => element("p", "", line)));
  ui.output.hidden = ui.closing.hidden = !facts;
}

async function openCall(call) {
  const loaded = await loadCall(call).catch((error) => ({ entries: [["Missing", error.message]], streams: [] }));
  opened = { ...loaded, call, tables: new Map() };
  describeCall(call, loaded);
  const labels = loaded.streams.map((stream) => stream.label);
  fillTabs(ui.tabs, labels.length > 1 ? [...labels, "observed order"] : labels, (tab) => choose({ tab }));
  ui.search.value = "";
  ui.hits.hidden = true;
}

/** Goes to another tab or mode of the open call. */
const choose = (change, hit) => go({ ...currentPlace(), tab: opened.tab, mode: opened.mode, ...change }, { hit });

function tableOf(tab, isHex) {
  const [key, stream] = [`${tab} ${isHex}`, opened.streams[tab]];
  if (!opened.tables.has(key))
    opened.tables.set(key, new Table(stream ? streamRuns(stream) : observedRuns(opened), isHex));
  return opened.tables.get(key);
}

const placeKey = () => `${opened.call.key} ${opened.tab} ${opened.mode}`;

function leaveOutput() {
  if (opened && !ui.call.hidden) readingPlaces.set(placeKey(), [outputList.top, ui.panel.scrollLeft]);
}

function showOutput(place, hit) {
  // A command that printed only errors is best opened on them.
  const first = Math.max(
    0,
    opened.streams.findIndex((stream) => stream.parts.length > 0),
  );
  const tab = ui.tabs.children[place.tab] ? Number(place.tab) : first;
  const stream = opened.streams[tab];
  const mode = stream && ["hex", "screen"].includes(place.mode) ? place.mode : "text";
  Object.assign(opened, { tab, mode });
  Object.assign(ui.mode, { value: mode, disabled: !stream });
  selectTab(ui.tabs, tab);
  ui.note.textContent = mode === "text" ? noteOn(stream) : "";
  ui.said.textContent = DERIVED[mode] ?? "";
  ui.screen.hidden = mode !== "screen";
  ui.panel.hidden = mode === "screen";
  ui.panel.ariaLabel = ui.tabs.children[tab].textContent;
  if (mode === "screen") return ui.screen.replaceChildren(...screenNodes(stream));

  const table = tableOf(tab, mode === "hex");
  const [top, left] = hit
    ? [outputList.centring(table.find(hit.part, hit.index)), 0]
    : (readingPlaces.get(placeKey()) ?? [0, 0]);
  const row = (at) => (table.length ? rowElement(table, at, !stream, hit) : element("div", "row empty", "No output."));
  outputList.show(Math.max(table.length, 1), row, top);
  ui.panel.scrollLeft = left;
  if (hit) ui.panel.querySelector("mark")?.scrollIntoView({ block: "nearest", inline: "center" });
}

const DERIVED = {
  hex: "Derived view: the same bytes, in hex.",
  screen:
    "Derived view: the last screen of a terminal fed the end of this stream. Output can hide or overwrite text here.",
};

/** What a tab shows, and how far to trust it. */
function noteOn(stream) {
  if (opened.facts.is_terminal) return "Output, errors and echoed input, as one stream.";
  if (stream?.is_masked) return `The bytes of ${stream.label} in order. Some are masked with *.`;
  const standing = opened.facts.is_derived ? "" : " This view is authoritative.";
  if (stream) return `The bytes of ${stream.label} in order.${standing}`;
  if (opened.events.length === 0) return "No order between the streams was recorded.";
  const by = opened.facts.by_wire ? "SSH delivered them" : "they were read";
  return `Both streams in the order in which ${by}, which need not be the order of writing. A ? marks a row whose place was not observed.`;
}

function screenNodes({ screen, parts }) {
  const styled = ([text, style]) => Object.assign(element("span", "", text), { style });
  if (screen) return screen.map(styled);
  const end = parts.findLast((part) => part.binary)?.binary.slice(-(256 << 10)) ?? "";
  return [end.split("\n").slice(-500).map(escapedText).join("\n")];
}

function rowElement(table, at, isLabelled, hit) {
  const { part, event, offset, binary, finished } = table.row(at);
  if (binary === undefined) return element("div", `row marker ${part.kind}`, markerText(part));
  const { label } = part.stream;
  const gutter = isLabelled
    ? [element("span", "seq", seqText(event)), element("span", "label", label)]
    : [element("span", "offset", table.isHex ? offset.toString(16).padStart(8, "0") : `${offset}`)];
  const start = hit?.part === part ? part.offset + hit.index - offset : -Infinity;
  const content = table.isHex
    ? [
        `${[...binary]
          .map(hex)
          .join(" ")
          .padEnd(3 * HEX_ROW)} ${binary.replace(/[^ -~]/g, ".")}`,
      ]
    : markedNodes(binary, start, hit?.length ?? 0);
  const text = element("span", finished || table.isHex ? "text" : "text unfinished", ...content);
  return element("div", `row ${label}`, element("span", "gutter", ...gutter), text);
}

ui.mode.onchange = () => choose({ mode: ui.mode.value });
