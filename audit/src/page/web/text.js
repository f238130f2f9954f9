// Bytes as text, with the escapes of `verbatim show`. A "binary" has one character for each byte.

const HIDDEN = /[\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}\p{Zl}\p{Zp}]/u;
/** A run of plain ASCII, a well-formed character of UTF-8, or any other byte. */
const PIECE =
  /([\t -~]+)|([\xc2-\xdf][\x80-\xbf]|(?:\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef][\x80-\xbf]|(?:\xf0[\x90-\xbf]|\xf4[\x80-\x8f]|[\xf1-\xf3][\x80-\xbf])[\x80-\xbf])[\x80-\xbf])|./gs;
const strictText = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
const hex = (byte) => byte.charCodeAt(0).toString(16).padStart(2, "0");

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

/** The text of some bytes, as pieces that are either plain or escapes. */
function pieces(binary) {
  const found = [];
  for (const [bytes, ascii, wide] of binary.matchAll(PIECE)) {
    let text = ascii ?? (wide && strictText.decode(toBytes(wide)));
    const escaped = !ascii && (!wide || HIDDEN.test(text));
    if (escaped && wide) text = `\\u{${text.codePointAt(0).toString(16)}}`;
    else if (escaped) text = bytes === "\r" ? "\\r" : `\\x${hex(bytes)}`;
    if (found.at(-1)?.escaped === escaped) found.at(-1).text += text;
    else found.push({ text, escaped });
  }
  for (const piece of found) {
    if (!piece.escaped) piece.text = unambiguous(piece.text, piece !== found.at(-1));
  }
  return found;
}

/** Doubles the backslashes that stand before an escape, or before text that reads as one. */
function unambiguous(text, isBeforeAnEscape) {
  return text.replace(/\\+/g, (run, at) => {
    const after = text.slice(at + run.length, at + run.length + 3);
    return (after ? /^(r|u\{|x[0-9a-fA-F]{2})/.test(after) : isBeforeAnEscape) ? run + run : run;
  });
}

const escapedText = (binary) =>
  pieces(binary)
    .map((piece) => piece.text)
    .join("");
const textNodes = (binary) =>
  pieces(binary).map(({ text, escaped }) => (escaped ? element("span", "escape", text) : text));

/** The nodes for `binary`, with `length` bytes from `start` marked. */
function markedNodes(binary, start, length) {
  const [from, to] = [start, start + length].map((index) => Math.min(Math.max(index, 0), binary.length));
  if (from === to) return textNodes(binary);
  const marked = element("mark", "", ...textNodes(binary.slice(from, to)));
  return [...textNodes(binary.slice(0, from)), marked, ...textNodes(binary.slice(to))];
}
