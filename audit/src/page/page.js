// The tabs, the search and the buttons.

const MAX_HITS = 200;
const [search, mode, hits, panel, said] = ["search", "mode", "hits", "panel", "said"].map((id) => document.getElementById(id));
const [tabs, notes, screens] = ["[role=tab]", ".note", ".screen"].map((selector) => [...document.querySelectorAll(selector)]);
const data = readData();
const list = new List(panel);
const tables = new Map();
let current = 0;

function tableOf(index, isHex) {
  const key = `${index} ${isHex}`;
  const stream = data.streams[index];
  if (!tables.has(key)) tables.set(key, new Table(stream ? streamRuns(stream) : observedRuns(data), isHex));
  return tables.get(key);
}

function select(index, hit) {
  current = index;
  const isCombined = index === data.streams.length;
  mode.disabled = isCombined;
  if (isCombined || hit) mode.value = "text";
  tabs.forEach((tab, it) => Object.assign(tab, { ariaSelected: `${it === index}`, tabIndex: it === index ? 0 : -1 }));
  notes.forEach((note, it) => (note.hidden = it !== index || mode.value !== "text"));
  screens.forEach((screen, it) => (screen.hidden = it !== index || mode.value !== "screen"));
  panel.hidden = mode.value === "screen";
  panel.ariaLabel = tabs[index].textContent;
  said.textContent = {
    hex: "Derived view: the same bytes, in hex.",
    screen: "Derived view: the last screen of a terminal fed the end of this stream. Output can hide or overwrite text here.",
  }[mode.value] ?? "";
  list.show(tableOf(index, mode.value === "hex"), isCombined, hit);
}

function find(text) {
  const needle = String.fromCharCode(...new TextEncoder().encode(text));
  // Letter case counts only if the search has a capital in it.
  const fold = /[A-Z]/.test(needle) ? "g" : "gi";
  const pattern = new RegExp([...needle].map((byte) => (/\w/.test(byte) ? byte : `\\x${hex(byte)}`)).join(""), fold);
  const found = [];
  for (const part of data.streams.flatMap((stream) => stream.parts)) {
    for (const match of part.binary?.matchAll(pattern) ?? []) {
      // Folding would also match unrelated bytes outside ASCII.
      if (match[0].replace(/\w/g, "") !== needle.replace(/\w/g, "")) continue;
      if (found.push({ part, index: match.index, length: needle.length }) > MAX_HITS) return found;
    }
  }
  return found;
}

function hitElement(hit) {
  const { part, index, length } = hit;
  const offset = part.offset + index;
  const event = part.stream.events.findLast((it) => it.offset <= offset);
  const before = part.binary.slice(characterStart(part.binary, Math.max(0, index - 30)), index).split("\n").at(-1);
  const after = part.binary.slice(index + length, characterStart(part.binary, index + length + 80)).split("\n")[0];
  const place = element("span", "place", `${part.stream.label} · offset ${offset} · seq ${event?.seq ?? "unknown"}`);
  const context = markedNodes(before + part.binary.slice(index, index + length) + after, before.length, length);
  const button = element("button", "", place, element("span", "text", ...context));
  button.onclick = () => {
    hits.querySelector("[aria-current]")?.removeAttribute("aria-current");
    button.ariaCurrent = "true";
    select(current === data.streams.length ? current : data.streams.indexOf(part.stream), hit);
  };
  return element("li", "", button);
}

search.oninput = () => {
  const found = search.value ? find(search.value.slice(0, 1000)) : [];
  const isPartial = data.streams.some((stream) => stream.parts.some((part) => part.kind === "omitted"));
  const count = found.length > MAX_HITS ? `The first ${MAX_HITS} matches` : `${found.length} ${found.length === 1 ? "match" : "matches"}`;
  hits.hidden = !search.value;
  hits.firstElementChild.textContent = count + (isPartial ? " on this page. `verbatim search` covers what it leaves out." : ".");
  hits.lastElementChild.replaceChildren(...found.slice(0, MAX_HITS).map(hitElement));
};

search.onkeydown = (event) => {
  const buttons = [...hits.querySelectorAll("button")];
  if (event.key !== "Enter" || buttons.length === 0) return;
  const at = buttons.findIndex((button) => button.ariaCurrent);
  const next = buttons.at((event.shiftKey ? Math.max(at, 0) - 1 : at + 1) % buttons.length);
  next.click();
  next.scrollIntoView({ block: "nearest" });
};

tabs.forEach((tab, index) => {
  tab.onclick = () => select(index);
  tab.onkeydown = (event) => {
    const next = { ArrowRight: index + 1, ArrowLeft: index - 1, Home: 0, End: -1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    tabs.at(next % tabs.length).focus();
    document.activeElement.click();
  };
});

document.onkeydown = (event) => {
  if (event.target === search || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/") {
    event.preventDefault();
    search.focus();
  }
  if (/^\d$/.test(event.key)) tabs[event.key - 1]?.click();
};

mode.onchange = () => select(current);

document.getElementById("copy").onclick = async () => {
  const parts = data.streams[current]?.parts;
  const original = (part) => (part.kind === "bytes" ? decodeOrNull(part.binary) : `\n[${markerText(part)}]\n`);
  const texts = parts ? parts.map(original) : [labelledText(tableOf(current, false))];
  if (texts.includes(null)) {
    said.textContent = "Not copied: the clipboard takes only text, and this is not UTF-8. Download gives the exact bytes.";
    return;
  }
  const marked = parts?.some((part) => part.kind !== "bytes") ? ", with a marker for what is missing" : "";
  said.textContent = await navigator.clipboard.writeText(texts.join("")).then(
    () => (parts ? `Copied the original text${marked}.` : "Copied, with the labels."),
    () => "Not copied: the browser did not allow it. Use Download.",
  );
};

document.getElementById("download").onclick = () => {
  const stream = data.streams[current];
  // The parts of a stream are never joined, so each is a file that names its offset.
  const file = (part) => [stream.label + (stream.parts.length > 1 ? `.from-${part.offset}` : ""), toBytes(part.binary)];
  const kept = stream?.parts.filter((part) => part.kind === "bytes");
  const files = stream ? kept.map(file) : [["observed-order.txt", labelledText(tableOf(current, false))]];
  for (const [name, content] of files) {
    const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href, download: `${data.name}.${name}` }).click();
  }
  said.textContent = ["There is nothing to download.", "Downloaded."][files.length] ?? `Downloaded ${files.length} separate parts.`;
};

// A command that printed only errors is best opened on them.
select(Math.max(0, data.streams.findIndex((stream) => stream.parts.length > 0)));
