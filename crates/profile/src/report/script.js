"use strict";

const HINT = "Ctrl and scroll, or pinch, to zoom; drag to pan; point for details; click for the source. " +
  "Keys: arrows choose an event, Enter shows its source, + and - zoom, Home shows all.";
const STYLE = getComputedStyle(document.documentElement);
const [INK, RULE, BAND] = ["--ink", "--rule", "--band"].map((name) => STYLE.getPropertyValue(name));
const FONT = "12px system-ui, sans-serif";
const GUTTER = 180, AXIS = 22, ROW = 20, TICK_SPACING = 110, NARROWEST_LABELLED = 44;
const NARROWEST_BAR = 2, REACH = { mouse: 3, touch: 12 }, ZOOM_STEP = 2, LONGEST_TAP = 5;
const SHORTEST_VIEW = 100; // Nanoseconds, like every time here.

/** @typedef {{title: string, starts: Float64Array, ends: Float64Array, subjects: Uint32Array}} Row */
/** @typedef {{row: number, bar: number}} Spot */

/** @param {{title: string, bars: number[]}} packed @returns {Row} */
function unpack({ title, bars }) {
  const count = bars.length / 3;
  const row = { title, starts: new Float64Array(count), ends: new Float64Array(count), subjects: new Uint32Array(count) };
  for (let bar = 0, time = 0; bar < count; bar++) {
    row.starts[bar] = time += bars[3 * bar];
    row.ends[bar] = time += bars[3 * bar + 1];
    row.subjects[bar] = bars[3 * bar + 2];
  }
  return row;
}

/** @param {Row} row @param {number} time @returns {number} the first bar that ends after the time */
function barAfter(row, time) {
  let low = 0, high = row.ends.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (row.ends[middle] > time) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** @param {number} time @param {number} precision the smallest difference that must show @returns {string} */
function showTime(time, precision) {
  const [size, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "us"]].find(([size]) => time >= size) ?? [1, "ns"];
  const decimals = Math.max(0, Math.ceil(Math.log10(size / Math.max(precision, 1))));
  return `${(time / size).toFixed(decimals)} ${unit}`;
}

/** @param {CanvasRenderingContext2D} pen @param {string} text @param {number} width @returns {string} */
function shortened(pen, text, width) {
  const whole = pen.measureText(text).width;
  return whole <= width ? text : `${text.slice(0, Math.max(0, (text.length * width) / whole - 2))}\u2026`;
}

class Timeline {
  /** @param {HTMLCanvasElement} canvas @param {HTMLElement} detail @param {{subjects: object[], rows: object[]}} data */
  constructor(canvas, detail, data) {
    Object.assign(this, { canvas, detail, subjects: data.subjects, rows: data.rows.map(unpack) });
    const kinds = new Set(this.rows.flatMap((row) => [...new Set(row.subjects)].map((index) => data.subjects[index].kind)));
    this.colours = new Map([...kinds].map((kind) => [kind, STYLE.getPropertyValue(`--${kind}`)]));
    /** @type {Spot | undefined} */
    this.chosen = undefined;
    /** @type {Map<number, number>} the x of each pointer that is down */
    this.pressed = new Map();
    const filled = this.rows.filter((row) => row.starts.length > 0);
    this.first = filled.length > 0 ? Math.min(...filled.map((row) => row.starts[0])) : 0;
    this.whole = Math.max(SHORTEST_VIEW, ...filled.map((row) => row.ends.at(-1) - this.first));
    this.height = AXIS + ROW * this.rows.length;
    canvas.style.height = `${this.height}px`;
    detail.textContent = HINT;
    canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    canvas.addEventListener("keydown", (event) => this.key(event));
    canvas.addEventListener("pointerdown", (event) => this.press(event));
    canvas.addEventListener("pointermove", (event) => this.move(event));
    canvas.addEventListener("pointerup", (event) => this.release(event));
    canvas.addEventListener("pointercancel", (event) => this.pressed.delete(event.pointerId));
    canvas.addEventListener("dblclick", () => this.zoom(0));
    canvas.addEventListener("pointerleave", () => this.describe(this.chosen));
    window.addEventListener("resize", () => this.draw());
    this.show(this.first, this.whole);
  }

  /** @returns {number} nanoseconds for each pixel */
  get scale() {
    return this.length / Math.max(1, this.canvas.clientWidth - GUTTER);
  }

  /** @param {number} x @returns {number} */
  timeAt(x) {
    return this.start + (x - GUTTER) * this.scale;
  }

  /** @param {number} start @param {number} length */
  show(start, length) {
    this.length = length;
    this.start = Math.max(this.first, Math.min(start, this.first + this.whole - length));
    this.draw();
  }

  /** Keeps the time at `pivot` in place. @param {number} factor @param {number} [pivot] */
  zoom(factor, pivot = this.chosen ? this.middle(this.chosen) : this.start + this.length / 2) {
    const length = Math.min(this.whole, Math.max(SHORTEST_VIEW, this.length / factor));
    this.show(pivot - ((pivot - this.start) * length) / this.length, length);
  }

  /** A plain wheel scrolls the page. A touchpad's pinch comes with Ctrl. @param {WheelEvent} event */
  wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.zoom(Math.exp((-event.deltaY * (event.deltaMode === 0 ? 1 : 30)) / 300), this.timeAt(Math.max(GUTTER, event.offsetX)));
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    const actions = {
      ArrowLeft: () => this.step(-1), ArrowRight: () => this.step(1), ArrowUp: () => this.climb(-1), ArrowDown: () => this.climb(1),
      "+": () => this.zoom(ZOOM_STEP), "=": () => this.zoom(ZOOM_STEP), "-": () => this.zoom(1 / ZOOM_STEP),
      Home: () => this.zoom(0), Enter: () => this.showSource(), Escape: () => this.choose(undefined),
    };
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  }

  /** @param {number} direction */
  step(direction) {
    if (!this.chosen) return this.climb(1);
    const { row, bar } = this.chosen;
    if (bar + direction in this.rows[row].starts) this.choose({ row, bar: bar + direction });
  }

  /** Goes to the nearest bar of the next row that has any. @param {number} direction */
  climb(direction) {
    const time = this.chosen ? this.rows[this.chosen.row].starts[this.chosen.bar] : this.start;
    for (let row = this.chosen ? this.chosen.row + direction : 0; row in this.rows; row += direction) {
      const count = this.rows[row].starts.length;
      if (count > 0) return this.choose({ row, bar: Math.min(count - 1, barAfter(this.rows[row], time)) });
    }
  }

  /** @param {PointerEvent} event */
  press(event) {
    if (event.isTrusted) this.canvas.setPointerCapture(event.pointerId);
    this.travel = this.pressed.size > 0 ? Infinity : 0;
    this.pressed.set(event.pointerId, event.offsetX);
  }

  /** One pointer pans, and two zoom. @param {PointerEvent} event */
  move(event) {
    const x = event.offsetX, last = this.pressed.get(event.pointerId);
    if (last === undefined) return this.describe(this.spotAt(event) ?? this.chosen);
    const other = [...this.pressed].find(([id]) => id !== event.pointerId)?.[1];
    this.pressed.set(event.pointerId, x);
    this.travel += Math.abs(x - last);
    if (other === undefined) this.show(this.start - (x - last) * this.scale, this.length);
    else this.zoom(Math.max(1, Math.abs(x - other)) / Math.max(1, Math.abs(last - other)), this.timeAt(other));
  }

  /** A finger cannot point, so its tap shows the details, which have a link to the source. @param {PointerEvent} event */
  release(event) {
    if (!this.pressed.delete(event.pointerId) || this.travel > LONGEST_TAP) return;
    this.choose(this.spotAt(event));
    if (event.pointerType !== "touch") this.showSource();
  }

  /** @param {Spot} spot @returns {number} */
  middle({ row, bar }) {
    return (this.rows[row].starts[bar] + this.rows[row].ends[bar]) / 2;
  }

  /** Of the bars within reach, the nearest that is too thin to point at, or else the one there. @param {PointerEvent} event */
  spotAt({ offsetX: x, offsetY: y, pointerType }) {
    const row = Math.floor((y - AXIS) / ROW), bars = this.rows[row];
    if (!bars || x < GUTTER) return undefined;
    const time = this.timeAt(x), reach = (REACH[pointerType] ?? REACH.mouse) * this.scale;
    let best, least = Infinity;
    for (let bar = barAfter(bars, time - reach); bars.starts[bar] <= time + reach; bar++) {
      const distance = Math.max(0, bars.starts[bar] - time, time - bars.ends[bar]);
      const cost = distance + (bars.ends[bar] - bars.starts[bar] > 3 * reach ? reach : 0);
      if (cost < least) [best, least] = [{ row, bar }, cost];
    }
    return best;
  }

  /** @param {Spot | undefined} spot */
  choose(spot) {
    this.chosen = spot;
    this.describe(spot);
    const isInView = !spot || Math.abs(this.middle(spot) - this.start - this.length / 2) <= this.length / 2;
    this.show(isInView ? this.start : this.middle(spot) - this.length / 2, this.length);
  }

  /** @param {Spot} spot @returns {{kind: string, title: string, place: string}} */
  subject({ row, bar }) {
    return this.subjects[this.rows[row].subjects[bar]];
  }

  showSource() {
    const line = this.chosen && document.getElementById(this.subject(this.chosen).place);
    if (line) location.hash = encodeURIComponent(line.id);
    line?.scrollIntoView();
  }

  /** @param {Spot | undefined} spot */
  describe(spot) {
    if (!spot) return this.detail.replaceChildren(HINT);
    const { title, place } = this.subject(spot), start = this.rows[spot.row].starts[spot.bar];
    const duration = this.rows[spot.row].ends[spot.bar] - start;
    const link = Object.assign(document.createElement("a"), { textContent: place, href: `#${encodeURIComponent(place)}` });
    const where = place ? [" (", document.getElementById(place) ? link : place, ")"] : [];
    const times = `: ${showTime(duration, duration / 100)}, from ${showTime(start - this.first, this.scale)}`;
    this.detail.replaceChildren(title, ...where, times);
  }

  draw() {
    const ratio = window.devicePixelRatio, pen = this.canvas.getContext("2d");
    this.canvas.width = this.canvas.clientWidth * ratio;
    this.canvas.height = this.height * ratio;
    pen.scale(ratio, ratio);
    pen.textBaseline = "middle";
    pen.font = FONT;
    this.drawAxis(pen);
    this.rows.forEach((row, index) => this.drawRow(pen, row, AXIS + index * ROW));
    if (!this.chosen) return;
    const [left, width] = this.extent(this.rows[this.chosen.row], this.chosen.bar);
    pen.strokeStyle = INK;
    if (width >= 0) pen.strokeRect(GUTTER + left, AXIS + this.chosen.row * ROW + 1, Math.max(NARROWEST_BAR, width), ROW - 2);
  }

  /** @param {Row} row @param {number} bar @returns {[number, number]} the left and the width of the part in view, in pixels */
  extent(row, bar) {
    const left = Math.max(0, (row.starts[bar] - this.start) / this.scale);
    return [left, (Math.min(row.ends[bar], this.start + this.length) - this.start) / this.scale - left];
  }

  /** @param {CanvasRenderingContext2D} pen */
  drawAxis(pen) {
    const scale = this.scale, least = Math.max(1, TICK_SPACING * scale), power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10), from = this.start - this.first;
    for (let time = Math.ceil(from / step) * step; time < from + this.length; time += step) {
      const x = GUTTER + (time - from) / scale;
      pen.fillStyle = RULE;
      pen.fillRect(x, 0, 1, this.height);
      pen.fillStyle = INK;
      const label = showTime(time, step);
      if (x + 4 + pen.measureText(label).width <= this.canvas.clientWidth) pen.fillText(label, x + 4, AXIS / 2);
    }
  }

  /**
   * Draws at most one bar for each pixel, so the cost does not grow with the number of events. Thin bars come last,
   * so that no neighbour paints over them.
   * @param {CanvasRenderingContext2D} pen @param {Row} row @param {number} y
   */
  drawRow(pen, row, y) {
    const scale = this.scale, end = this.start + this.length, isHeading = row.starts.length === 0;
    if (isHeading) {
      pen.fillStyle = BAND;
      pen.fillRect(0, y, this.canvas.clientWidth, ROW);
    }
    pen.fillStyle = INK;
    pen.font = isHeading ? `bold ${FONT}` : FONT;
    pen.fillText(row.title, isHeading ? 4 : 12, y + ROW / 2);
    const thin = [], right = this.canvas.clientWidth;
    for (let bar = barAfter(row, this.start); bar < row.starts.length && row.starts[bar] < end; ) {
      const { kind, title } = this.subjects[row.subjects[bar]], [left, width] = this.extent(row, bar);
      pen.fillStyle = this.colours.get(kind);
      if (width > NARROWEST_BAR + 1) pen.fillRect(GUTTER + left, y + 1, width - 1, ROW - 2);
      else thin.push([kind, left, Math.max(NARROWEST_BAR, width)]);
      if (width >= NARROWEST_LABELLED) {
        pen.fillStyle = INK;
        pen.fillText(shortened(pen, title, width - 8), GUTTER + left + 4, y + ROW / 2);
      }
      bar = Math.max(bar + 1, barAfter(row, this.start + (left + Math.max(1, width)) * scale - 1));
    }
    for (const [kind, left, width] of thin) {
      pen.fillStyle = this.colours.get(kind);
      pen.fillRect(Math.min(GUTTER + left, right - width), y + 1, width, ROW - 2);
    }
  }
}

/** @param {HTMLTableElement} table @param {HTMLTableCellElement} heading */
function sortBy(table, heading) {
  const sign = heading.getAttribute("aria-sort") === "descending" ? 1 : -1;
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const compare = (a, b) =>
    (a.dataset.value ?? 0) - (b.dataset.value ?? 0) || a.textContent.localeCompare(b.textContent, "en", { numeric: true });
  const body = table.tBodies[0], column = heading.cellIndex;
  body.append(...[...body.rows].sort((a, b) => sign * compare(a.cells[column], b.cells[column])));
}

for (const table of document.querySelectorAll("table.sortable")) {
  for (const heading of table.tHead.rows[0].cells) heading.addEventListener("click", () => sortBy(table, heading));
}
const view = new Timeline(
  document.getElementById("timeline"),
  document.getElementById("detail"),
  JSON.parse(document.getElementById("data").textContent),
);
for (const [id, factor] of [["zoom-in", ZOOM_STEP], ["zoom-out", 1 / ZOOM_STEP], ["zoom-all", 0]]) {
  document.getElementById(id).addEventListener("click", () => view.zoom(factor));
}
for (const [kind, colour] of [...view.colours].sort()) {
  const key = document.getElementById("legend").appendChild(document.createElement("span"));
  key.textContent = kind;
  key.style.borderColor = colour;
}
