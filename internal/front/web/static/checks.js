// The checks, each with its log.
import { get } from "./api.js";
import { fill, h, prose, redrawer, tag } from "./dom.js";

const failure = /\b(fail(ed|ure|ing)?|error|panic|fatal|exception|traceback)\b|^\s*not ok\b|[✗✖❌]/i;
// Test runners mark the failing test itself in these ways, which a mere mention of an error does not have.
const failedTest = /--- FAIL|\bFAIL(ED)?\b|^\s*not ok\b|^panic:|\berror(\[\w+\])?:|^Traceback|[✗✖]/;

export class Checks {
  #id;
  #drawn = new Map();
  #list = h("div");
  element = h("section.card.checks", { id: "checks" }, h("h2", null, "Checks"), this.#list);

  constructor(id) {
    this.#id = id;
  }

  /** A check whose log is the same keeps its element, and so its place in that log. */
  update(checks) {
    const former = this.#drawn;
    this.#drawn = new Map();
    for (const check of checks ?? []) {
      const key = `${check.name} ${check.log}`;
      this.#drawn.set(key, former.get(key) ?? new Check(this.#id, check));
      this.#drawn.get(key).update(check);
    }
    if ([...former.keys()].join() !== [...this.#drawn.keys()].join()) fill(this.#list, [...this.#drawn.values()].map((check) => check.element));
    this.element.hidden = this.#drawn.size === 0;
  }
}

class Check {
  #query;
  #tone;
  #redrawLine;
  #log;
  #shownLines;

  constructor(id, check) {
    const line = h(check.log ? "summary" : "p.line");
    this.#redrawLine = redrawer(line, ({ name, state, detail }) => [tag(state), " ", h("b", null, name), " ", h("span.muted", null, prose(detail))]);
    this.#query = { id, log: check.log };
    this.#log = check.log && h("pre.log", { tabindex: 0, role: "region", "aria-label": `Log of ${check.name}` });
    this.element = h(check.log ? "details.check" : "div.check", { ontoggle: () => this.#read() }, line, this.#log);
  }

  update(check) {
    const former = this.#tone;
    this.#tone = check.state.tone;
    this.#redrawLine(check);
    if (!this.#log) return;
    if (this.#tone === "bad" && former !== "bad" && !this.element.open) this.element.open = true;
    else if (this.#tone === "busy" || former !== this.#tone) this.#read();
  }

  async #read() {
    if (!this.element.open) return;
    const tone = this.#tone;
    const { lines, isCut } = await get("log", this.#query).catch((error) => ({ lines: [error.message] }));
    if (this.#shownLines === `${tone} ${lines.length} ${lines.at(-1)}`) return;
    this.#shownLines = `${tone} ${lines.length} ${lines.at(-1)}`;
    const log = this.#log;
    const wasAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 4;
    const isFailure = (line) => tone === "bad" && (failure.test(line) || failedTest.test(line));
    fill(log,
      isCut && "[The start of this log is left out.]\n",
      lines.map((line) => (isFailure(line) ? h("mark", null, `${line}\n`) : `${line}\n`)),
      lines.length === 0 && "It has printed nothing.");
    log.normalize();
    const marks = [...log.querySelectorAll("mark")];
    const first = marks.find((mark) => failedTest.test(mark.textContent)) ?? marks[0];
    if (first) log.scrollTop = first.offsetTop - log.clientHeight / 3;
    else if (wasAtEnd) log.scrollTop = log.scrollHeight;
  }
}
