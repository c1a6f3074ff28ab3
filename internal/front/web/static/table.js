// Draws a file's rows, unified or split.
import { paint } from "./code.js";
import { counted, h } from "./dom.js";
import { rove } from "./roving.js";
import { opened, pairs, rowsOf } from "./rows.js";

const linesPerPress = 20;
const kindOf = { "+": "add", "-": "del", " ": "same" };
const stops = "td.code, .gap button";

export class Table {
  #file;
  #hooks;
  #colours = {};
  #marksCRLF;
  /** The row and side that each cell of code shows. */
  cells = new Map();

  /** hooks has readLines(), onDrawn() and, if lines take comments, onComment(row, side, extend). */
  constructor(file, hunks, isSplit, hooks) {
    this.#file = file;
    this.#hooks = hooks;
    this.items = rowsOf(file, hunks);
    const ended = this.items.filter((row) => !row.isGap && row.ending !== "none");
    this.isAllCRLF = ended.length > 0 && ended.every((row) => row.ending === "crlf");
    this.#marksCRLF = !this.isAllCRLF;
    this.element = rove(h("table.diff", { role: "grid", "aria-label": `Changes in ${file.path}` }), stops);
    this.element.addEventListener("click", (event) => this.#comment(event, event.target.closest("td.number")?.parentElement));
    this.element.addEventListener("keydown", (event) => this.#pressed(event));
    // A selection in the split view keeps to the side on which it began.
    this.element.addEventListener("pointerdown", (event) => (this.element.dataset.selecting = event.target.closest("td")?.dataset.side ?? ""));
    this.draw(isSplit);
  }

  /** A file with only one side is never split. */
  draw(isSplit) {
    this.isSplit = isSplit && Boolean(this.#file.old && this.#file.new);
    this.columns = this.isSplit ? 4 : 3;
    this.cells.clear();
    const body = h("tbody");
    for (const [left, right] of this.isSplit ? pairs(this.items) : this.items.map((item) => [item, item])) {
      if (left?.isGap) body.append(this.#gapRow(left));
      else if (this.isSplit) body.append(h("tr", null, this.#half(left, "old"), this.#half(right, "new")));
      else body.append(h("tr", null, this.#number(left, "old"), this.#number(left, "new"), this.#code(left, left.new ? "new" : "old")));
    }
    const kinds = this.isSplit ? ["number", "code", "number", "code"] : ["number", "number", "code"];
    this.element.replaceChildren(h("colgroup", null, kinds.map((kind) => h(`col.${kind}-column`))), body);
    this.element.classList.toggle("split", this.isSplit);
    this.element.querySelector("td.code").tabIndex = 0;
  }

  /** Takes the highlighter's lines for each side. It repaints in place, so that nothing being typed is disturbed. */
  colour(before, after) {
    this.#colours = { old: before, new: after };
    for (const [cell, { row }] of this.cells) this.#paint(cell, row);
  }

  #paint(cell, row) {
    const side = row.new ? "new" : "old";
    paint(cell, row, this.#colours[side]?.[row[side] - 1], this.#marksCRLF);
  }

  #half(row, side) {
    return row ? [this.#number(row, side), this.#code(row, side)] : [h("td.blank"), h("td.blank")];
  }

  #number(row, side) {
    return h(`td.number.${kindOf[row.sign]}`, { "data-side": side }, row[side] && `${row[side]}`);
  }

  #code(row, side) {
    const cell = h(`td.code.${kindOf[row.sign]}`, { tabindex: -1, "data-side": side });
    this.cells.set(cell, { row, side });
    this.#paint(cell, row);
    return cell;
  }

  #gapRow(gap) {
    const button = (label, count, end) => h("button.inline.repeats", { tabindex: -1, onclick: () => this.#open(gap, count, end) }, label);
    const [isFirst, isLast] = [gap === this.items[0], gap === this.items.at(-1)];
    const isLong = gap.size > linesPerPress;
    return h("tr.gap", null, h("td", { colspan: this.columns },
      isLong && !isFirst && button(`↓ ${linesPerPress} more`, linesPerPress, "top"),
      isLong && !isLast && button(`↑ ${linesPerPress} more`, linesPerPress, "bottom"),
      button(gap.size === Infinity ? "Show the rest" : `Show ${counted(gap.size, "line")}`, Infinity, "top"),
      h("span.muted", null, gap.heading)));
  }

  async #open(gap, count, end) {
    const lines = await this.#hooks.readLines();
    const at = this.items.indexOf(gap);
    if (!lines || at < 0) return;
    const mostAtOnce = 5000;
    this.items = opened(this.items, gap, lines, Math.min(count, mostAtOnce), end);
    this.draw(this.isSplit);
    this.#hooks.onDrawn();
    const nearest = this.items.slice(at).find((item) => !item.isGap) ?? this.items.at(-1);
    this.cellOf(nearest)?.focus({ preventScroll: true });
  }

  cellOf(wanted) {
    return [...this.cells].findLast(([, { row }]) => row === wanted)?.[0];
  }

  #comment(event, line) {
    const cells = [...(line?.querySelectorAll("td.code") ?? [])];
    const cell = cells.find((cell) => cell.dataset.side === event.target.dataset.side) ?? cells[0];
    if (!cell) return;
    const { row } = this.cells.get(cell);
    this.#hooks.onComment?.(row, row.new ? "new" : "old", event.shiftKey);
  }

  #pressed(event) {
    if (!this.cells.has(event.target) || event.ctrlKey || event.metaKey || event.altKey) return;
    if (!["Enter", "c", "C"].includes(event.key)) return;
    event.preventDefault();
    this.#comment(event, event.target.parentElement);
  }
}
