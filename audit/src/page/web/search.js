// Searching the open call's output.

const hitList = new Scroller(ui.hitList);
/** The hits, as each part with the indices in it, and which one is chosen. */
let hits = { found: [], count: 0 };

function find(text) {
  const needle = String.fromCharCode(...new TextEncoder().encode(text));
  // Letter case counts only if the search has a capital in it, and only in ASCII.
  const folds = !/[A-Z]/.test(needle);
  const either = (byte) => (folds && /[a-z]/.test(byte) ? `[${byte}${byte.toUpperCase()}]` : `\\x${hex(byte)}`);
  const pattern = new RegExp([...needle].map(either).join(""), "g");
  const found = opened.streams
    .flatMap((stream) => stream.parts)
    .map((part) => {
      const indices = [];
      while (part.binary && pattern.test(part.binary)) indices.push(pattern.lastIndex - needle.length);
      return { part, indices };
    });
  return { found, length: needle.length, count: countOf(found), chosen: -1 };
}

const countOf = (found) => found.reduce((sum, { indices }) => sum + indices.length, 0);

function hitAt(number) {
  let rest = number;
  for (const { part, indices } of hits.found) {
    if (rest < indices.length) return { part, index: indices[rest], length: hits.length };
    rest -= indices.length;
  }
}

function hitElement(number) {
  const { part, index, length } = hitAt(number);
  const offset = part.offset + index;
  const event = part.stream.events.findLast((it) => it.offset <= offset);
  const before = part.binary
    .slice(characterStart(part.binary, Math.max(0, index - 30)), index)
    .split("\n")
    .at(-1);
  const after = part.binary.slice(index + length, characterStart(part.binary, index + length + 80)).split("\n")[0];
  const place = element("span", "place", `${part.stream.label} · offset ${offset} · seq ${event?.seq ?? "unknown"}`);
  const context = markedNodes(before + part.binary.slice(index, index + length) + after, before.length, length);
  const made = button("hit", () => chooseHit(number), place, element("span", "text", ...context));
  // Enter steps through them, so that the output stays one Tab away.
  return Object.assign(made, { tabIndex: -1, ariaCurrent: number === hits.chosen ? "true" : null });
}

function chooseHit(number) {
  const hit = hitAt(number);
  hits.chosen = number;
  hitList.show(hits.count, hitElement, hitList.centring(number));
  const isCombined = opened.tab === opened.streams.length;
  choose({ tab: isCombined ? opened.tab : opened.streams.indexOf(hit.part.stream), mode: "text" }, hit);
}

function describeHits() {
  const has = (kind) => hits.found.some(({ part }) => part.kind === kind);
  const shares = opened.streams.map((stream) => [
    countOf(hits.found.filter(({ part }) => part.stream === stream)),
    stream.label,
  ]);
  const isSplit = shares.filter(([count]) => count > 0).length > 1;
  const split = isSplit ? `: ${shares.map(([count, label]) => `${count} in ${label}`).join(", ")}` : "";
  const limits = [
    has("omitted") && "`verbatim search` covers what it leaves out.",
    (has("gap") || opened.facts.is_lossy) && "Only what was kept was searched.",
    opened.streams.some((stream) => stream.is_masked) && "Masked text cannot be found.",
  ];
  const count = `${counted(hits.count, "match", "matches")}${has("omitted") ? " on this page" : ""}${split}.`;
  return [count, ...limits.filter(Boolean)].join(" ");
}

ui.search.oninput = () => {
  ui.hits.hidden = !ui.search.value;
  hits = ui.search.value ? find(ui.search.value.slice(0, 1000)) : { found: [], count: 0 };
  ui.found.textContent = describeHits();
  hitList.show(hits.count, hitElement);
};

ui.search.onkeydown = (event) => {
  if (event.key !== "Enter" || ui.hits.hidden || hits.count === 0) return;
  chooseHit((event.shiftKey ? Math.max(hits.chosen, 0) + hits.count - 1 : hits.chosen + 1) % hits.count);
};
