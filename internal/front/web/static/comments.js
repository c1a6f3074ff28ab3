// Line comments: those that were sent, and those of the draft, beneath their lines.
import { ago, h, tag } from "./dom.js";
import { quote } from "./draft.js";

export function whereIs({ path, side, line, endLine }) {
  return `${path}:${line}${endLine > line ? `–${endLine}` : ""}${side === "old" ? " (before)" : ""}`;
}

export const quoted = (comment) => comment.code && h("pre.quote", null, comment.code);

/** A field that edits a comment of the draft. Whatever is typed is kept at once. */
export function commentField(draft, comment) {
  const field = h("textarea", { rows: 2, "aria-label": `Comment on ${whereIs(comment)}` });
  field.value = comment.text;
  field.addEventListener("input", () => {
    comment.text = field.value;
    draft.save();
  });
  return field;
}

/** The comments in one file's table. */
export class Threads {
  #file;
  #table;
  #review;
  /** The row of the table for each comment, or for the key of one that was sent. */
  #drawn = new Map();

  /** review has the draft, and gives the messages and the label of what is shown. */
  constructor(file, table, review) {
    this.#file = file;
    this.#table = table;
    this.#review = review;
  }

  /** Starts a comment on a row or, with extend, stretches the file's latest one to it. */
  begin(row, side, extend) {
    const { draft } = this.#review;
    const blob = this.#file[side];
    const here = draft.comments.filter((comment) => comment.path === this.#file.path && comment.side === side && comment.blob === blob);
    let comment = extend ? here.at(-1) : here.find((comment) => (comment.endLine || comment.line) === row[side]);
    if (!comment) {
      comment = { path: this.#file.path, side, line: row[side], endLine: 0, code: quote([row.text]), text: "", blob, label: this.#review.label() };
      draft.comments.push(comment);
    } else if (extend) {
      this.#stretch(comment, row[side]);
    }
    draft.save();
    this.update();
    this.#drawn.get(comment).querySelector("textarea").focus();
  }

  #stretch(comment, to) {
    const [first, last] = [Math.min(comment.line, to), Math.max(comment.line, to)];
    const rows = this.#table.items.filter((row) => !row.isGap && row[comment.side] >= first && row[comment.side] <= last);
    const lines = rows.flatMap((row, i) => (i > 0 && row[comment.side] > rows[i - 1][comment.side] + 1 ? ["…", row.text] : row.text));
    Object.assign(comment, { line: first, endLine: last > first ? last : 0, code: quote(lines) });
    this.#drawn.get(comment)?.remove();
  }

  /** Adds and removes rows, and leaves the rest alone, as one may have the focus. */
  update() {
    const wanted = new Map();
    this.#review.messages().forEach((message, m) => {
      message.comments.forEach((comment, c) => {
        if (comment.path === this.#file.path) wanted.set(`${m} ${c}`, () => this.#placeSent(message, comment));
      });
    });
    for (const comment of this.#review.draft.comments) {
      if (comment.path === this.#file.path) wanted.set(comment, () => this.#placeUnsent(comment));
    }
    for (const [key, row] of this.#drawn) {
      if (wanted.has(key) && this.#table.element.contains(row)) continue;
      row?.remove();
      this.#drawn.delete(key);
    }
    for (const [key, place] of wanted) if (!this.#drawn.has(key)) this.#drawn.set(key, place());
  }

  /** Finds the cell of a comment's last line: where it was, or else the only place that has its text. */
  #cellFor(comment) {
    const side = comment.side || "new";
    const number = comment.endLine || comment.line;
    const text = (comment.code ?? "").split("\n").at(-2);
    const rows = this.#table.items.filter((row) => !row.isGap && row[side]);
    const alike = rows.filter((row) => row.text === text);
    const unmoved = (comment.blob === this.#file[side] ? rows : alike).find((row) => row[side] === number);
    return this.#table.cellOf(unmoved ?? (alike.length === 1 && text.trim() ? alike[0] : null));
  }

  #insert(cell, content) {
    const row = h("tr.thread", null, h("td", { colspan: this.#table.columns }, content));
    let above = cell?.parentElement;
    while (above?.nextElementSibling?.matches(".thread")) above = above.nextElementSibling;
    if (above) above.after(row);
    else this.#table.element.tBodies[0].prepend(row);
    return row;
  }

  /** One whose line is gone is left to the conversation. */
  #placeSent(message, comment) {
    const cell = this.#cellFor(comment);
    if (!cell) return null;
    return this.#insert(cell, h("div.comment", null,
      h("p.byline", null, h("b", null, message.author), " ", ago(message.time)),
      h("p.said", null, comment.text)));
  }

  #placeUnsent(comment) {
    const { draft } = this.#review;
    const cell = this.#cellFor(comment);
    const field = commentField(draft, comment);
    const leave = (keep) => {
      (cell ?? this.#table.element.querySelector("td.code")).focus({ preventScroll: true });
      if (!keep) draft.remove(comment);
    };
    const done = () => leave(comment.text.trim());
    field.addEventListener("keydown", (event) => {
      if (event.key === "Escape" || (event.key === "Enter" && (event.ctrlKey || event.metaKey))) done();
    });
    return this.#insert(cell, h("div.comment.unsent", null,
      h("p.byline", null, tag({ text: "not sent yet", tone: "warn" }), " ", whereIs(comment), !cell && `, as in ${comment.label}`),
      (!cell || comment.endLine > 0) && quoted(comment),
      field,
      h("div.buttons", null, h("button", { onclick: () => leave(false) }, "Delete"), h("button", { onclick: done }, "Done"))));
  }
}
