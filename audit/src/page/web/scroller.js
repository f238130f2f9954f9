// A scrolling list that has elements only for the rows in sight.

const ROW_HEIGHT = 20;
/** Browsers lay out nothing much taller. Past it, a pixel of the scroll bar moves by more than one. */
const MAX_HEIGHT = 8e6;

class Scroller {
  length = 0;
  /** How far down the rows we are, in pixels. */
  top = 0;

  constructor(panel) {
    this.panel = panel;
    this.spacer = panel.firstElementChild;
    this.rows = this.spacer.firstElementChild;
    panel.onscroll = () => {
      if (panel.scrollTop !== this.scrollTop) this.moved(panel.scrollTop * this.scale());
    };
    panel.onkeydown = (event) => {
      const screenful = panel.clientHeight - ROW_HEIGHT;
      const space = event.shiftKey ? -screenful : screenful;
      const steps = {
        ArrowDown: ROW_HEIGHT,
        ArrowUp: -ROW_HEIGHT,
        PageDown: screenful,
        PageUp: -screenful,
        " ": space,
      };
      this.step(event, steps[event.key]);
    };
    const onWheel = (event) => {
      const unit = [1, ROW_HEIGHT, panel.clientHeight][event.deltaMode];
      if (Math.abs(event.deltaY) > Math.abs(event.deltaX) && !event.ctrlKey) this.step(event, event.deltaY * unit);
    };
    panel.addEventListener("wheel", onWheel, { passive: false });
    new ResizeObserver(() => this.draw()).observe(panel);
  }

  show(length, rowElement, top = 0) {
    Object.assign(this, { length, rowElement, drawn: null });
    this.spacer.style.height = `${Math.min(length * ROW_HEIGHT, MAX_HEIGHT)}px`;
    this.scrollTo(top);
  }

  /** The `top` that puts a row in the middle. */
  centring(row) {
    return (row + 0.5) * ROW_HEIGHT - this.panel.clientHeight / 2;
  }

  /** Left to the browser, a step in a very long list would skip rows. */
  step(event, distance) {
    if (!distance || this.scale() === 1) return;
    event.preventDefault();
    this.scrollTo(this.top + distance);
  }

  scrollTo(wanted) {
    const top = Math.max(0, Math.min(wanted, this.length * ROW_HEIGHT - this.panel.clientHeight));
    this.panel.scrollTop = top / this.scale();
    this.moved(top);
  }

  moved(top) {
    Object.assign(this, { top, scrollTop: this.panel.scrollTop });
    this.draw();
  }

  scale() {
    const inSight = this.panel.clientHeight;
    return Math.max(1, (this.length * ROW_HEIGHT - inSight) / (MAX_HEIGHT - inSight));
  }

  draw() {
    if (!this.rowElement) return;
    // Drawn a block at a time, so that a little scrolling keeps the reader's selection.
    const first = Math.max(0, Math.floor(this.top / ROW_HEIGHT / 50) * 50 - 50);
    const last = Math.min(this.length, first + 150 + Math.ceil(this.panel.clientHeight / ROW_HEIGHT));
    this.rows.style.top = `${this.scrollTop - this.top + first * ROW_HEIGHT}px`;
    if (this.drawn === `${first} ${last}`) return;
    this.drawn = `${first} ${last}`;
    this.rows.replaceChildren(...Array.from({ length: last - first }, (_, index) => this.rowElement(first + index)));
  }
}
