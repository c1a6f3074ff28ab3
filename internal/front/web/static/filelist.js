// The list of a view's files, beside the diff.
import { fill, h, lineCounts, painted, sumOf } from "./dom.js";
import { panel } from "./evidence.js";
import { rove, stopAt } from "./roving.js";

const drawnAtFirst = 30;
const mostListed = 10_000;
const typingPause = 250;

export class FileList {
  #files;
  #draft;
  #links = new Map();
  #list = rove(h("ul.file-list"), "a");
  #progress = h("span");
  #current;
  #matching;

  /** linkTo(path, ...content) makes a link to a file. */
  constructor(files, draft, linkTo, isOpen) {
    this.#files = files;
    this.#draft = draft;
    this.linkTo = linkTo;
    this.filter = h("input", { type: "search", placeholder: "Find a file", "aria-label": "Find a file", oninput: () => this.#drawFirst(typingPause) });
    this.filter.addEventListener("keydown", (event) => {
      const first = this.#list.querySelector("a");
      if (!first || !["Enter", "ArrowDown"].includes(event.key)) return;
      event.preventDefault();
      if (event.key === "Enter") first.click();
      else first.focus();
    });
    this.element = panel("Files", files.length, isOpen, [
      h("p.totals", null, this.#progress, lineCounts(sumOf(files, "added"), sumOf(files, "deleted"))),
      this.filter,
      this.#list,
    ]);
    this.element.classList.add("file-panel");
    this.#drawFirst(0);
  }

  /** A long list would hold up the first screen, or the next key, so its rest comes after a pause. */
  #drawFirst(pause) {
    const words = this.filter.value.toLowerCase().split(/\s+/);
    const matching = this.#files.filter((file) => words.every((word) => file.path.toLowerCase().includes(word)));
    this.#matching = matching;
    this.#links.clear();
    fill(this.#list, matching.length === 0 && h("li.note", null, "No file matches."));
    this.#drawUpTo(drawnAtFirst);
    setTimeout(async () => {
      await painted();
      if (matching !== this.#matching) return;
      this.#drawUpTo(mostListed);
      if (matching.length > mostListed) this.#list.append(h("li.note", null, "There are more. Type a part of a name to find one."));
    }, pause);
  }

  #drawUpTo(limit) {
    for (const file of this.#matching.slice(this.#links.size, limit)) this.#list.append(this.#item(file, this.#links.size));
    this.update();
  }

  #item(file, position) {
    const slash = file.path.lastIndexOf("/");
    const link = this.linkTo(file.path,
      h(`span.kind.${file.status}`, { role: "img", "aria-label": file.status }, file.status[0].toUpperCase()),
      h(file.risk ? "span.name.risky" : "span.name", null, file.path.slice(slash + 1)),
      slash > 0 && h("span.folder", null, file.path.slice(0, slash)));
    link.tabIndex = stopAt(position);
    link.title = file.path;
    this.#links.set(file, link);
    return h("li", null, link);
  }

  /** Catches up with the marks of the draft. */
  update() {
    const isRead = (file) => this.#draft.read.has(file.fingerprint);
    for (const [file, link] of this.#links) link.classList.toggle("is-read", isRead(file));
    this.#progress.textContent = `${this.#files.filter(isRead).length} of ${this.#files.length} read`;
  }

  markCurrent(index) {
    const link = this.#links.get(this.#files[index]);
    if (link === this.#current) return;
    this.#current?.removeAttribute("aria-current");
    this.#current = link;
    link?.setAttribute("aria-current", "true");
    if (this.#list.matches(":hover, :focus-within")) return; // it must not move under the pointer
    const offset = link ? link.getBoundingClientRect().top - this.#list.getBoundingClientRect().top : 0;
    if (offset < 0 || offset > this.#list.clientHeight - 28) this.#list.scrollTop += offset - this.#list.clientHeight / 2;
  }
}
