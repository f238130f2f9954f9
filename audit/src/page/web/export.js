// Copy and Download.

/** How long we work, in milliseconds, before the browser has a turn. */
const TURN = 30;

/** The combined view, as `verbatim show` prints it. */
async function labelledBlob() {
  const table = tableOf(opened.tab, false);
  const blobs = [];
  for (let at = 0; at < table.length; ) {
    const [lines, end] = [[], performance.now() + TURN];
    while (at < table.length && performance.now() < end) lines.push(labelledLine(table.row(at++)));
    blobs.push(new Blob([lines.join("")]));
    ui.said.textContent = `Preparing: ${Math.floor((100 * at) / table.length)}%`;
    await new Promise((resolve) => setTimeout(resolve));
  }
  return new Blob(blobs);
}

/** A part as text. What is left of a character that a gap has cut is given as escapes. */
function originalText(part, at, parts) {
  if (part.kind !== "bytes") return `\n[${markerText(part)}]\n`;
  const { binary } = part;
  const before = (at > 0 && binary.match(/^[\x80-\xbf]{1,3}/)?.[0]) || "";
  const unfinished = /([\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})$/;
  const after = (at + 1 < parts.length && binary.slice(-3).match(unfinished)?.[0]) || "";
  const whole = strictText.decode(toBytes(binary.slice(before.length, binary.length - after.length)));
  return escapedText(before) + whole + escapedText(after);
}

function describeCopy(stream) {
  const isMasked = (stream ? [stream] : opened.streams).some((it) => it.is_masked);
  const text = isMasked
    ? "the masked text"
    : opened.facts.is_derived
      ? "this derived copy's text"
      : "the original text";
  if (!stream) return isMasked ? "Copied the masked text, with the labels." : "Copied, with the labels.";
  return `Copied ${text}${stream.parts.some((part) => part.kind !== "bytes") ? ", with a marker for what is missing" : ""}.`;
}

ui.copy.onclick = async () => {
  const stream = opened.streams[opened.tab];
  const done = describeCopy(stream);
  try {
    const text = stream ? stream.parts.map(originalText).join("") : await (await labelledBlob()).text();
    const refused = () => "Not copied: the browser did not allow it. Use Download.";
    ui.said.textContent = await navigator.clipboard.writeText(text).then(() => done, refused);
  } catch {
    ui.said.textContent =
      "Not copied: the clipboard takes only text, and this is not UTF-8. Download gives the exact bytes.";
  }
};

ui.download.onclick = async () => {
  const [stream, id] = [opened.streams[opened.tab], opened.call.id || "record"];
  // The parts of a stream are never joined, so each is a file that names its offset.
  const file = (part) => [stream.label + (stream.parts.length > 1 ? `.from-${part.offset}` : ""), toBytes(part.binary)];
  const kept = stream?.parts.filter((part) => part.kind === "bytes");
  const files = stream ? kept.map(file) : [["observed-order.txt", await labelledBlob()]];
  for (const [name, content] of files) {
    const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href, download: `${id}.${name}` }).click();
  }
  ui.said.textContent =
    ["There is nothing to download.", "Downloaded."][files.length] ?? `Downloaded ${files.length} separate parts.`;
};
