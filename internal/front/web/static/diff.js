// The files of one view, each read from the server when it comes near the screen.
import { get } from "./api.js";
import { h, painted, sumOf } from "./dom.js";
import { colourCards, FileCard } from "./file.js";

const filesAtOnce = 20;
// A change up to this size is drawn whole, so that the browser's own search finds all of it.
const [mostLinesUnasked, mostFilesUnasked] = [4000, 150];

export class Diff {
  #query;
  #asked = new Set();
  #waiting = [];
  #isLoading = false;
  #isClosed = false;
  #nearby;
  #visited;

  /** contents is the server's description of the view that query names. */
  constructor(contents, query, review, isSplit) {
    this.#query = query;
    this.cards = contents.files.map((file, i) => new FileCard(file, i, query, review));
    this.setSplit(isSplit);
    const first = this.cards.slice(0, contents.patches.length);
    for (const card of first) {
      this.#asked.add(card);
      card.show(contents.patches[card.index]);
    }
    this.element = h("div.files", null, first.map((card) => card.element));
    const cardOf = new Map(this.cards.map((card) => [card.element, card]));
    this.element.addEventListener("focusin", (event) => (this.#visited = cardOf.get(event.target.closest(".file"))));
    this.#nearby = new IntersectionObserver(
      (entries) => this.#want(entries.filter((entry) => entry.isIntersecting).map((entry) => cardOf.get(entry.target))),
      { rootMargin: "1200px 0px" },
    );
    painted().then(() => this.#goOn(first, contents.files));
  }

  #goOn(first, files) {
    if (this.#isClosed) return;
    this.attachRest();
    colourCards(first, this.#query);
    for (const card of this.cards) this.#nearby.observe(card.element);
    if (files.length <= mostFilesUnasked && sumOf(files, "added") + sumOf(files, "deleted") <= mostLinesUnasked) this.#want(this.cards);
  }

  /** The first screen is painted without the others. */
  attachRest() {
    for (const card of this.cards.slice(this.element.childElementCount)) this.element.append(card.element);
  }

  close() {
    this.#isClosed = true;
    this.#nearby.disconnect();
  }

  setSplit(isSplit) {
    for (const card of this.cards) card.setSplit(isSplit);
  }

  update() {
    for (const card of this.cards) card.update();
  }

  /** What was wanted last is read first, as that is where the person is. */
  async #want(cards) {
    const fresh = cards.filter((card) => !this.#asked.has(card));
    for (const card of fresh) {
      this.#asked.add(card);
      card.drawHeader();
    }
    this.#waiting.unshift(...fresh);
    if (this.#isLoading) return;
    this.#isLoading = true;
    while (this.#waiting.length > 0 && !this.#isClosed) await this.#load(this.#waiting.splice(0, filesAtOnce));
    this.#isLoading = false;
  }

  async #load(cards) {
    try {
      const patches = await get("patches", { ...this.#query, files: cards.map((card) => card.index) });
      this.#keepingPlace(() => cards.forEach((card, i) => card.show(patches[i])));
      colourCards(cards, this.#query);
    } catch (error) {
      for (const card of cards) card.showFailure(error, () => this.#load([card]));
    }
  }

  /** Files above the one in view may grow without moving it. */
  #keepingPlace(redraw) {
    const { element } = this.current;
    const before = element.getBoundingClientRect().top;
    redraw();
    if (scrollY > 0) scrollBy(0, element.getBoundingClientRect().top - before);
  }

  /** The file last visited while that is in view, and else the first that is. */
  get current() {
    const top = document.querySelector(".bar").offsetHeight;
    const box = this.#visited?.element.getBoundingClientRect();
    if (box && box.bottom > top && box.top < innerHeight) return this.#visited;
    let [low, high] = [0, this.element.childElementCount - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.cards[middle].element.getBoundingClientRect().bottom > top) high = middle;
      else low = middle + 1;
    }
    return this.cards[low];
  }

  goTo(card, takesFocus = true) {
    if (!card) return;
    this.attachRest();
    this.#want([card]);
    this.#visited = card;
    card.element.scrollIntoView();
    if (takesFocus) card.focus();
    // A scroll event would come a frame later, or never at the end of the page.
    this.element.dispatchEvent(new Event("visit", { bubbles: true }));
  }

  step(by, takesFocus) {
    const { current } = this;
    if (!current) return;
    // From above the diff, the first step is to the first file.
    const isReached = current === this.#visited || current.element.getBoundingClientRect().top < innerHeight / 3;
    this.goTo(this.cards[current.index + (isReached ? by : 0)], takesFocus);
  }

  /** Moves the focus to the start of the next or previous run of changed lines. */
  stepChange(by) {
    const isChanged = (line) => line?.querySelector(".code.add, .code.del");
    const above = (line) => (line.previousElementSibling?.matches(".thread") ? above(line.previousElementSibling) : line.previousElementSibling);
    const starts = [...this.element.querySelectorAll(".file-body:not([hidden]) tr")].filter((line) => isChanged(line) && !isChanged(above(line)));
    const from = this.current?.element.contains(document.activeElement) ? document.activeElement : this.current?.element;
    const side = by > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
    const ahead = starts.filter((line) => !line.contains(from) && from.compareDocumentPosition(line) & side);
    const line = ahead.at(by > 0 ? 0 : -1);
    isChanged(line)?.focus({ preventScroll: true });
    line?.scrollIntoView({ block: "center" });
  }
}
