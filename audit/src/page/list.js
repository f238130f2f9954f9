// A scrolling list that has elements only for the rows in sight.

const ROW_HEIGHT = 20;
/** Browsers lay out nothing much taller. Past it, a pixel of scrolling moves by more than one. */
const MAX_HEIGHT = 8e6;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

const textNodes = (binary) => pieces(binary).map(({ text, escaped }) => (escaped ? element("span", "escape", text) : text));

/** The nodes for `binary`, with `length` bytes from `start` marked. */
function markedNodes(binary, start, length) {
  const [from, to] = [start, start + length].map((index) => Math.min(Math.max(index, 0), binary.length));
  if (from === to) return textNodes(binary);
  const marked = element("mark", "", ...textNodes(binary.slice(from, to)));
  return [...textNodes(binary.slice(0, from)), marked, ...textNodes(binary.slice(to))];
}

class List {
  constructor(panel) {
    this.panel = panel;
    this.spacer = panel.firstElementChild;
    this.rows = this.spacer.firstElementChild;
    panel.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(panel);
  }

  show(table, isLabelled, hit) {
    Object.assign(this, { table, isLabelled, hit, drawn: null });
    this.spacer.style.height = `${Math.min(table.length * ROW_HEIGHT, MAX_HEIGHT)}px`;
    const row = hit ? table.find(hit.part, hit.index) : 0;
    this.panel.scrollTop = (row * ROW_HEIGHT - this.panel.clientHeight / 2) / this.scale();
    this.draw();
    if (hit) this.rows.querySelector("mark")?.scrollIntoView({ block: "nearest", inline: "center" });
  }

  scale() {
    const inSight = this.panel.clientHeight;
    return Math.max(1, (this.table.length * ROW_HEIGHT - inSight) / (MAX_HEIGHT - inSight));
  }

  draw() {
    if (!this.table) return;
    const { scrollTop, clientHeight } = this.panel;
    const top = scrollTop * this.scale();
    // Drawn a block at a time, so that a little scrolling keeps the reader's selection.
    const first = Math.max(0, Math.floor(top / ROW_HEIGHT / 50) * 50 - 50);
    const last = Math.min(this.table.length, first + 150 + Math.ceil(clientHeight / ROW_HEIGHT));
    this.rows.style.top = `${scrollTop - top + first * ROW_HEIGHT}px`;
    if (this.drawn === `${first} ${last}`) return;
    this.drawn = `${first} ${last}`;
    const rows = Array.from({ length: last - first }, (_, index) => this.rowElement(this.table.row(first + index)));
    this.rows.replaceChildren(...(rows.length ? rows : [element("div", "row empty", "No output.")]));
  }

  rowElement({ part, event, offset, binary, finished }) {
    if (binary === undefined) return element("div", `row marker ${part.kind}`, markerText(part));
    const { label } = part.stream;
    const { hit, table } = this;
    const gutter = this.isLabelled
      ? [element("span", "seq", seqText(event)), element("span", "label", label)]
      : [element("span", "offset", table.isHex ? offset.toString(16).padStart(8, "0") : `${offset}`)];
    const start = hit?.part === part ? part.offset + hit.index - offset : -Infinity;
    const content = table.isHex
      ? [`${[...binary].map(hex).join(" ").padEnd(3 * HEX_ROW)} ${binary.replace(/[^ -~]/g, ".")}`]
      : markedNodes(binary, start, hit?.length ?? 0);
    const text = element("span", finished || table.isHex ? "text" : "text unfinished", ...content);
    return element("div", `row ${label}`, element("span", "gutter", ...gutter), text);
  }
}
