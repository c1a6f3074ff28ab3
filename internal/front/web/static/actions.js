// The buttons that do something to a change, and their dialogs.
import { post } from "./api.js";
import { commentField, quoted, whereIs } from "./comments.js";
import { openDialog } from "./dialog.js";
import { counted, fill, h, prose } from "./dom.js";

export class Actions {
  #page;
  #draft;
  #isBusy = false;
  /** Each button in the document, with the name of its offer. */
  #buttons = new Map();
  #count = h("span.count");
  #landing = h("span.landing");
  /** What the open dialog does to catch up, if one is open. */
  #refreshDialog;

  /** page gives shown(), files(), offers(), hasMoved() and showNew(), and is told by say() and acted(hasLanded). */
  constructor(page, draft) {
    this.#page = page;
    this.#draft = draft;
    this.element = h("div.actions", null, h("button", { id: "review", onclick: () => this.openReview() }, "Review", this.#count), this.#landing);
    draft.addEventListener("change", () => this.update());
  }

  update() {
    const pending = this.#draft.written.length + (this.#draft.body.trim() ? 1 : 0);
    fill(this.#count, pending > 0 && [` ${pending}`, h("span.unseen", null, " not sent")]);
    // A button that is no longer offered stays, disabled, so that its neighbour does not take its place.
    for (const offer of this.#page.offers()) {
      if (offer.lands && !this.#landing.querySelector(`[value="${offer.name}"]`)) this.#landing.append(this.#button(offer));
    }
    for (const [button, name] of this.#buttons) {
      const obstacle = this.#obstacle(name);
      button.setAttribute("aria-disabled", Boolean(obstacle));
      button.title = obstacle ?? "";
    }
    this.#refreshDialog?.();
  }

  #offer(name) {
    return this.#page.offers().find((offer) => offer.name === name);
  }

  /** Says why an offer cannot be taken now. */
  #obstacle(name) {
    const offer = this.#offer(name);
    if (this.#isBusy) return "Something is being done already.";
    if (!offer) return "That can no longer be done.";
    if (this.#page.hasMoved()) return "Read the new version first.";
    if (offer.disabled) return `${offer.label} is not possible now: ${offer.disabled}.`;
    if (offer.needsText && this.#draft.isEmpty) return "Write something first.";
    return null;
  }

  /** A disabled button can still be reached and pressed, and then says why it does nothing. */
  #button(offer, take = () => this.#take(offer.name)) {
    const press = () => {
      const obstacle = this.#obstacle(offer.name);
      if (!obstacle) take();
      else if (!this.#isBusy) this.#complain(obstacle);
    };
    const button = h(`button.${offer.tone}`, { value: offer.name, onclick: press }, offer.label);
    this.#buttons.set(button, offer.name);
    return button;
  }

  #complain(message) {
    const inDialog = document.querySelector("dialog[open] .problem");
    if (inDialog) fill(inDialog, prose(message));
    else this.#page.say("bad", message);
  }

  #take(name) {
    const offer = this.#offer(name);
    if (offer.question) this.#confirm(offer);
    else this.#act(offer, []);
  }

  /** Notices come below the buttons, so that none of those moves. */
  #open(title, content, buttons) {
    document.querySelector("dialog[open]")?.close();
    const moved = h("div.notice.warn", { role: "alert" });
    const dialog = openDialog(title, [content, h("div.buttons", null, buttons), h("p.problem", { role: "alert" }), moved]);
    const showNew = () => {
      dialog.close();
      this.#page.showNew();
    };
    const refresh = () => {
      if (!this.#page.hasMoved()) fill(moved);
      else if (!moved.hasChildNodes()) fill(moved, h("p", null, "This has changed since you opened it. What you typed is kept."), h("button", { onclick: showNew }, "Show the new version"));
    };
    this.#refreshDialog = refresh;
    dialog.addEventListener("close", () => {
      for (const button of dialog.querySelectorAll("button")) this.#buttons.delete(button);
      if (this.#refreshDialog !== refresh) return;
      this.#refreshDialog = null;
      this.#draft.dispatchEvent(new Event("replace"));
    });
    this.update();
    return dialog;
  }

  openReview() {
    const draft = this.#draft;
    const body = h("textarea", { id: "body", rows: 4, autofocus: true, "aria-label": "Comment on the whole change", placeholder: "Comment on the whole change" });
    body.value = draft.body;
    body.addEventListener("input", () => {
      draft.body = body.value;
      draft.save();
    });
    const pending = draft.written.map((comment) => {
      const remove = () => {
        draft.remove(comment);
        item.remove();
        body.focus();
      };
      const item = h("li", null,
        h("p.byline", null, h("code", null, whereIs(comment)), h("button.inline", { onclick: remove, "aria-label": `Delete the comment on ${whereIs(comment)}` }, "Delete")),
        quoted(comment),
        commentField(draft, comment));
      return item;
    });
    const offers = this.#page.offers().filter((offer) => !offer.lands);
    this.#open(`Your review of ${this.#page.shown().label}`, [pending.length > 0 && h("ul.pending", null, pending), body], offers.map((offer) => this.#button(offer)));
  }

  #confirm(offer) {
    const boxes = (offer.options ?? []).map((option) => [option, h("input", { type: "checkbox", name: option.name })]);
    const go = () => {
      const missing = boxes.find(([option, box]) => option.isRequired && !box.checked);
      if (missing) this.#complain(`To go on, tick “${missing[0].label}”.`);
      else this.#act(offer, boxes.filter(([, box]) => box.checked).map(([option]) => option.name));
    };
    const typed = [this.#draft.body.trim() && "your comment", this.#draft.written.length && counted(this.#draft.written.length, "line comment")].filter(Boolean).join(" and ");
    const dialog = this.#open(
      offer.label,
      [
        h("p", null, prose(offer.question)),
        boxes.map(([option, box]) => h("label.option", null, box, option.label)),
        typed && h("p.muted", null, offer.sends ? `This also sends ${typed}.` : `This does not send ${typed}. What you typed is kept.`),
      ],
      [h("button", { autofocus: true, onclick: () => dialog.close() }, "Cancel"), this.#button(offer, go)],
    );
  }

  async #act(offer, options) {
    const { id, ...shown } = this.#page.shown();
    const { forget, ...typed } = offer.sends ? this.#draft.batch(this.#page.files()) : {};
    const dialog = document.querySelector("dialog[open]");
    this.#isBusy = true;
    this.update();
    // These may wait for checks, and the page goes on showing how they stand.
    if (offer.lands || !offer.sends) dialog?.close();
    this.#page.say("busy", `${offer.label}: working…`);
    try {
      const outcome = await post("act", { id }, { name: offer.name, options, ...shown, ...typed });
      forget?.();
      dialog?.close();
      await this.#page.acted(offer.lands);
      this.#page.say("good", outcome);
    } catch (error) {
      await this.#page.acted(false);
      this.#page.say();
      this.#complain(error.message);
    }
    this.#isBusy = false;
    this.update();
  }
}
