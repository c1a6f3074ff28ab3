// One file of a diff: its header, and its lines, images or the reason for neither.
import { addressOf, get } from "./api.js";
import { Threads } from "./comments.js";
import { counted, fill, h, lineCounts, prose, tag } from "./dom.js";
import { Table } from "./table.js";

const longestStickyName = 140;
const [headerHeight, lineHeight, linesAround] = [44, 24, 7];

export class FileCard {
  #file;
  #query;
  #review;
  #body = h("div.file-body");
  #facts = h("p.facts");
  #fold;
  #readBox;
  #threads;
  #isSplit = false;
  #lines;
  table;

  /** query names the view to the server. Without a review, the file takes no comments or marks. */
  constructor(file, index, query, review) {
    this.#file = file;
    this.index = index;
    this.#query = { ...query, files: index };
    this.#review = review;
    // It holds about the room that it will need, so that the scroll bar is true.
    this.element = h("div.card.file");
    const lines = this.isRead ? 0 : Math.min(file.added + file.deleted, 400) + linesAround;
    this.element.style.minHeight = `${headerHeight + lines * lineHeight}px`;
  }

  get isRead() {
    return Boolean(this.#review?.draft.read.has(this.#file.fingerprint));
  }

  get hasHeader() {
    return Boolean(this.#fold);
  }

  drawHeader() {
    if (this.hasHeader) return;
    const file = this.#file;
    const name = file.oldPath ? `${file.oldPath} → ${file.path}` : file.path;
    this.#fold = h("button.fold.repeats", { onclick: () => this.setFolded(!this.#body.hidden) }, name);
    this.#readBox = h("input", { type: "checkbox", "aria-label": `Read: ${file.path}`, onchange: () => this.toggleRead() });
    fill(this.#facts,
      file.risk && tag({ text: `runs with authority: ${file.risk}`, tone: "warn" }),
      file.status !== "modified" && tag({ text: file.status, tone: "plain" }),
      file.mode && tag({ text: file.mode, tone: "plain" }));
    fill(this.element,
      h(name.length > longestStickyName ? "div.file-head" : "div.file-head.sticks", null,
        h("h3", null, this.#fold),
        !file.isBinary && lineCounts(file.added, file.deleted),
        this.#review && h("label.read", null, this.#readBox, "Read")),
      this.#facts,
      fill(this.#body, h("p.note", null, "Loading…")));
    this.setFolded(this.isRead);
    this.update();
  }

  focus() {
    this.drawHeader();
    this.#fold.focus({ preventScroll: true });
  }

  setFolded(isFolded) {
    const wasAbove = this.element.contains(document.activeElement) && this.element.getBoundingClientRect().top < 0;
    this.#body.hidden = isFolded;
    this.#fold.setAttribute("aria-expanded", !isFolded);
    if (isFolded) this.element.style.minHeight = "";
    if (isFolded && wasAbove) this.element.scrollIntoView();
  }

  toggleRead() {
    const { draft } = this.#review;
    if (!draft.read.delete(this.#file.fingerprint)) draft.read.add(this.#file.fingerprint);
    draft.save();
    this.drawHeader();
    this.setFolded(this.isRead);
  }

  /** Catches up with the draft and the conversation. */
  update() {
    if (this.hasHeader) this.#readBox.checked = this.isRead;
    this.#threads?.update();
  }

  setSplit(isSplit) {
    this.#isSplit = isSplit;
    this.table?.draw(isSplit);
    this.update();
  }

  /** Draws a patch from the server. wasAsked says that it is the longest that the server gives. */
  show(patch, wasAsked = false) {
    this.drawHeader();
    this.element.style.minHeight = "";
    if (patch.hunks.length > 0) this.#makeTable(patch.hunks);
    fill(this.#body, this.#file.isImage && this.#images(), this.table?.element ?? this.#explain(patch, wasAsked));
    this.update();
  }

  showFailure(error, retry) {
    this.drawHeader();
    this.element.style.minHeight = "";
    fill(this.#body, h("p.note", null, prose(error.message), " ", h("button", { onclick: retry }, "Try again")));
  }

  #makeTable(hunks) {
    this.table = new Table(this.#file, hunks, this.#isSplit, {
      readLines: () => this.#readLines(),
      onDrawn: () => this.update(),
      onComment: this.#review && ((row, side, extend) => this.#threads.begin(row, side, extend)),
    });
    if (this.#review) this.#threads = new Threads(this.#file, this.table, this.#review);
    this.table.element.classList.toggle("takes-comments", Boolean(this.#review));
    if (this.table.isAllCRLF) this.#facts.append(tag({ text: "lines end in CRLF", tone: "plain" }));
  }

  async #readLines() {
    this.#body.querySelector(".problem")?.remove();
    try {
      return (this.#lines ??= await get("lines", this.#query));
    } catch (error) {
      this.#body.prepend(h("p.problem", { role: "alert" }, prose(error.message)));
      return null;
    }
  }

  #explain(patch, wasAsked) {
    const file = this.#file;
    const note = (...content) => h("p.note", null, content);
    const plain = h("a", { href: addressOf("plain", this.#query), target: "_blank" }, "Open it as plain text");
    const size = counted(file.added + file.deleted, "changed line");
    if (patch.isLong && wasAsked) return note(`This diff, of ${size}, is too long to lay out here. `, plain);
    if (patch.isLong) return note(`This is a long diff, of ${size}. `, h("button", { onclick: () => this.#loadLong() }, "Show it"), " ", plain);
    if (file.tooLarge) return note(`At ${(file.tooLarge / 2 ** 20).toFixed(1)} MiB this file is too large to compare, so its content is not shown.`);
    if (file.isImage) return null;
    if (file.isBinary) return note("This is a binary file, so its content is not shown.");
    if (file.added + file.deleted > 0) return note("The lines of this file could not be laid out. ", plain);
    return note(file.old && file.new ? "No lines changed." : "The file is empty.");
  }

  async #loadLong() {
    this.focus();
    try {
      const [patch] = await get("patches", { ...this.#query, long: "" });
      this.show(patch, true);
      await colourCards([this], this.#query);
    } catch (error) {
      this.showFailure(error, () => this.#loadLong());
    }
  }

  #images() {
    const figure = (side, title) => {
      const caption = h("figcaption", null, title);
      const image = h("img", {
        src: addressOf("image", { ...this.#query, side }),
        alt: `${this.#file.path}, ${title.toLowerCase()}`,
        onload: () => caption.append(`, ${image.naturalWidth} × ${image.naturalHeight}`),
        onerror: () => image.replaceWith(h("p.note", null, "The browser cannot show this file as an image.")),
      });
      return this.#file[side] && h("figure", null, caption, image);
    };
    return h("div.images", null, figure("old", "Before"), figure("new", "After"));
  }
}

/** Highlights cards of one view. They stay plain if the server has no highlighter. */
export async function colourCards(cards, query) {
  const drawn = cards.filter((card) => card.table);
  if (drawn.length === 0) return;
  const sides = await get("colours", { ...query, files: drawn.map((card) => card.index) }).catch(() => null);
  if (sides) drawn.forEach((card, i) => card.table.colour(sides[2 * i], sides[2 * i + 1]));
}
