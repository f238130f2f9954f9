// Many calls: counts by outcome, and then groups of identical results, a table or a timeline.

/** How many items are drawn at first, and how many hosts in a group. */
const BATCH = 200;
const HOSTS_SHOWN = 40;
const isJournal = index.kind === "journal";
const VIEWS = isJournal ? ["calls", "results", "timeline"] : ["results", "calls", "timeline"];
const hasOneCommand = !isJournal && index.commands.length === 1 && !index.commands[0].endsWith("…");
const byName = new Intl.Collator("en", { numeric: true }).compare;
/** The place that the list was last drawn for. */
let listed = null;

const succeeded = (call) => call.result.outcome === "succeeded";
const endOf = (call) => call.start + (call.took ?? 0);
const seconds = (ms) => (ms === null ? "" : `${(ms / 1000).toFixed(ms < 10_000 ? 2 : 0)} s`);
const clock = (ms) => (Number.isNaN(ms) ? "" : `${new Date(ms).toISOString().slice(0, 19).replace("T", " ")} UTC`);
const callPlace = (call) => ({ ...listed, call: call.key });

function spanOf(calls) {
  const timed = calls.filter((call) => !Number.isNaN(call.start));
  return timed.reduce(
    ([from, to], call) => [Math.min(from, call.start), Math.max(to, endOf(call))],
    [Infinity, -Infinity],
  );
}

/** Failures come first: in a journal the newest, and otherwise the worst. */
function sorted(calls) {
  const newest = (a, b) => succeeded(a) - succeeded(b) || b.start - a.start;
  return calls.toSorted(isJournal ? newest : (a, b) => a.result.rank - b.result.rank || byName(a.host, b.host));
}

function describeOverview() {
  const [from, to] = spanOf(index.calls);
  const hosts = counted(new Set(index.calls.map((call) => call.host)).size, "host");
  ui.notices.replaceChildren(...index.notices.map(([tone, text]) => badge(tone, text)));
  ui.title.textContent = isJournal
    ? "Journal"
    : hasOneCommand
      ? index.commands[0]
      : counted(index.calls.length, "call");
  ui.span.textContent = `${counted(index.calls.length, "call")} on ${hosts}${from <= to ? `, from ${clock(from)} to ${clock(to)}` : ""}`;
  const outcomes = [...Map.groupBy(index.calls, (call) => call.result.rank)].sort(([a], [b]) => a - b);
  const count = ([, calls]) => {
    const { outcome, tone } = calls[0].result;
    const toggle = () => go({ ...listed, outcome: listed.outcome === outcome ? "" : outcome });
    const made = button(`count ${tone}`, toggle, element("b", "", calls.length.toLocaleString("en")), ` ${outcome}`);
    return Object.assign(made, { value: outcome });
  };
  ui.counts.replaceChildren(...outcomes.map(count));
  fillTabs(ui.views, VIEWS.map(capitalized), (at) => go({ ...listed, view: VIEWS[at] }));
  ui.filter.oninput = () => go({ ...listed, q: ui.filter.value }, { replaces: true });
}

function groupElement(calls) {
  const [{ result, command, host }] = calls;
  const hostLink = (call) => link(callPlace(call), "", call.host || call.key);
  const hosts = element("p", "hosts", ...calls.slice(0, HOSTS_SHOWN).map(hostLink));
  const showAll = () => {
    hosts.replaceChildren();
    for (const call of calls) hosts.append(hostLink(call));
  };
  if (calls.length > HOSTS_SHOWN) hosts.append(button("", showAll, `and ${calls.length - HOSTS_SHOWN} more`));
  const heading = [
    badge(result.tone, result.headline),
    element("b", "", counted(calls.length, isJournal ? "call" : "host")),
  ];
  const advice = element("span", "note", succeeded(calls[0]) ? "" : result.retry);
  const group = element("section", `group ${result.tone}`, element("h2", "", ...heading, advice));
  if (!hasOneCommand) group.append(element("code", "command", command));
  // An error's message is of one host.
  const example = calls.length > 1 && ["not reached", "cut off", "outcome unknown"].includes(result.outcome);
  if (result.gist) group.append(element("p", "gist", example ? `for example: ${result.gist}` : result.gist));
  group.append(hosts);
  return Object.assign(group, { ariaLabel: `${result.headline}: ${host}` });
}

function callElement(call) {
  const { result } = call;
  const cells = [
    element("strong", "state", capitalized(result.headline) + (call.past_a_break ? ", past a break" : "")),
    element("span", "host", call.host || call.key),
    element("code", "command", hasOneCommand ? result.gist : call.command),
    element("span", "note", result.retry.startsWith("safe") ? "safe to retry" : seconds(call.took)),
    element("span", "note when", clock(call.start)),
  ];
  return link(callPlace(call), `listed ${result.tone}`, ...cells);
}

function barElement(call, [from, to]) {
  const share = (ms) => `${(100 * ms) / Math.max(1, to - from)}%`;
  const bar = element("span", "bar");
  Object.assign(bar.style, { left: share(call.start - from), width: share(call.took ?? 0) });
  const cells = [
    element("span", "host", call.host || call.key),
    element("span", "track", Number.isNaN(call.start) ? "" : bar),
    element("span", "state", [call.result.headline, seconds(call.took)].filter(Boolean).join(", ")),
  ];
  return Object.assign(link(callPlace(call), `timed ${call.result.tone}`, ...cells), {
    title: `${clock(call.start)} ${call.command}`,
  });
}

/** Each view's items, and how one is drawn. */
const LAYOUTS = {
  results: (calls) => {
    const groups = [...Map.groupBy(sorted(calls), (call) => call.group).values()];
    return [
      isJournal ? groups : groups.sort((a, b) => a[0].result.rank - b[0].result.rank || b.length - a.length),
      groupElement,
    ];
  },
  calls: (calls) => [sorted(calls), callElement],
  timeline: (calls) => {
    const span = spanOf(calls);
    const axis = [clock(span[0]), `+${seconds(span[1] - span[0])}`].map((text) => element("span", "", text));
    ui.list.append(element("p", "axis note", ...axis));
    const order = (call) => (Number.isNaN(call.start) ? Number.MAX_VALUE : call.start);
    return [calls.toSorted((a, b) => order(a) - order(b)), (call) => barElement(call, span)];
  },
};

function showOverview({ view, outcome = "", q = "" }) {
  const place = { view: VIEWS.includes(view) ? view : VIEWS[0], outcome, q };
  if (!listed) describeOverview();
  else if (hashOf(listed) === hashOf(place)) return;
  listed = place;
  ui.filter.value = q;
  selectTab(ui.views, VIEWS.indexOf(place.view));
  for (const count of ui.counts.children) count.ariaPressed = `${count.value === outcome}`;
  const words = q.toLowerCase().split(" ").filter(Boolean);
  const passes = (call) => {
    const text = words.length ? `${call.host} ${call.command} ${call.run ?? ""} ${call.id}`.toLowerCase() : "";
    return (!outcome || call.result.outcome === outcome) && words.every((word) => text.includes(word));
  };
  const calls = index.calls.filter(passes);
  ui.matching.textContent =
    calls.length < index.calls.length ? `${calls.length} of ${counted(index.calls.length, "call")}` : "";
  ui.list.replaceChildren();
  const hasTimes = calls.some((call) => !Number.isNaN(call.start));
  const [items, draw] = LAYOUTS[place.view === "timeline" && !hasTimes ? "calls" : place.view](calls);
  let drawn = 0;
  ui.more.onclick = () => {
    const next = Math.min(items.length, drawn + Math.max(BATCH, drawn));
    for (; drawn < next; drawn++) ui.list.append(draw(items[drawn]));
    Object.assign(ui.more, { hidden: drawn === items.length, textContent: `Show more (${items.length - drawn} left)` });
  };
  ui.more.onclick();
}
