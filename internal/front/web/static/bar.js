// The bar that stays at the top of a change: its buttons, and any notice.
import { fill, h, prose, redrawer, tag } from "./dom.js";
import { backToList } from "./problem.js";

export class Bar {
  #views = h("select", { id: "view", "aria-label": "What to show" });
  #position = h("span.position");
  #split;
  #redrawTitle;
  #redrawViews = redrawer(this.#views, (views) => views.map(([name, label]) => h("option", { value: name }, label)));
  #redrawStanding;
  #news = h("div.notice", { id: "news", role: "status" });

  /** on has what the controls do: view(name), split(), step(by), keys() and showNew(). */
  constructor(actions, on) {
    const title = h("span.bar-title");
    const standing = h("div.notice.warn", { id: "standing", role: "alert" });
    this.#redrawTitle = redrawer(title, ([text, state]) => [tag(state), h("span.text", null, text)]);
    this.#redrawStanding = redrawer(standing, ({ message, hasMoved }) => [
      message && h("p", null, prose(message)),
      hasMoved && h("button", { onclick: on.showNew }, "Show the new version"),
    ]);
    this.#views.addEventListener("change", () => on.view(this.#views.value));
    this.#split = h("button.repeats.wide-only", { id: "split", onclick: on.split }, "Split");
    this.element = h("header.bar", null,
      h("div.bar-row", null, backToList(), title, actions),
      h("div.bar-row.tools", null,
        this.#views,
        h("button.repeats", { id: "previous", "aria-label": "Previous file", onclick: () => on.step(-1) }, "↑", h("span.wide-only", null, " Previous")),
        h("button.repeats", { id: "next", "aria-label": "Next file", onclick: () => on.step(1) }, "↓", h("span.wide-only", null, " Next")),
        this.#position,
        this.#split,
        h("button.wide-only", { onclick: on.keys }, "Keys")),
      standing,
      this.#news);
    // Whatever sticks or is scrolled to must stay below the bar, whose height changes.
    new ResizeObserver(() => document.documentElement.style.setProperty("--bar", `${this.element.offsetHeight}px`)).observe(this.element);
  }

  setTitle({ title, state }) {
    this.#redrawTitle([title, state]);
  }

  setViews(views, chosen) {
    this.#redrawViews(views);
    this.#views.value = chosen;
  }

  setSplit(isSplit) {
    this.#split.setAttribute("aria-pressed", isSplit);
  }

  setPosition(index, count) {
    this.#position.textContent = count > 0 ? `${index + 1} of ${count}` : "";
  }

  /** A notice that stays for as long as it is true. */
  setStanding(message, hasMoved) {
    this.#redrawStanding({ message, hasMoved });
  }

  /** The outcome of what the person did last. Without a message, it is taken away. */
  say(tone, message) {
    this.#news.className = `notice ${tone ?? ""}`;
    fill(this.#news, message && [h("p", null, prose(message)), tone !== "busy" && h("button.quiet", { "aria-label": "Dismiss", onclick: () => this.say() }, "✕")]);
  }
}
