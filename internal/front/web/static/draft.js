// What the person has typed and not sent, and the files marked as read. The browser
// keeps it at each key, and the server a moment later, for the next link.
import { post } from "./api.js";
import { preference, prefer } from "./preferences.js";

const largestQuote = 2048;

/** It fires "change" at every edit, and "replace" too when that came from another tab or from sending. */
export class Draft extends EventTarget {
  #key;
  #target;
  #timer;

  /** target returns the query that names the change to the server. */
  constructor(status, onServer, target) {
    super();
    this.#key = `draft ${status.id} ${status.created}`;
    this.#target = target;
    const here = JSON.parse(preference(this.#key));
    this.#take(here && here.saved >= onServer.saved ? here : onServer);
    addEventListener("storage", (event) => {
      if (event.key !== this.#key || !event.newValue) return;
      this.#take(JSON.parse(event.newValue));
      this.#fire("replace", "change");
    });
    document.addEventListener("visibilitychange", () => this.#timer && this.#upload());
  }

  #take(stored) {
    this.body = stored.body;
    this.comments = stored.comments ?? [];
    this.read = new Set(stored.read);
  }

  #fire(...names) {
    for (const name of names) this.dispatchEvent(new Event(name));
  }

  #stored() {
    return { saved: Date.now(), body: this.body, comments: this.written, read: [...this.read] };
  }

  #upload() {
    clearTimeout(this.#timer);
    this.#timer = null;
    // The browser's copy stands if this fails, and the next edit tries again.
    post("draft", this.#target(), this.#stored()).catch(() => {});
  }

  /** The line comments that have some text. */
  get written() {
    return this.comments.filter((comment) => comment.text.trim());
  }

  get isEmpty() {
    return !this.body.trim() && this.written.length === 0;
  }

  save() {
    prefer(this.#key, JSON.stringify(this.#stored()));
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#upload(), 300);
    this.#fire("change");
  }

  remove(comment) {
    this.comments = this.comments.filter((other) => other !== comment);
    this.save();
  }

  /** Returns what to send now, and a function that takes just that out of the draft. */
  batch(files) {
    const { body } = this;
    const sent = new Map(this.written.map((comment) => [comment, comment.text]));
    const forget = () => {
      if (this.body === body) this.body = "";
      this.comments = this.comments.filter((comment) => sent.get(comment) !== comment.text);
      this.save();
      this.#fire("replace");
    };
    return { body, comments: this.written.map((comment) => outgoing(comment, files)), forget };
  }
}

/** A comment says which version its line numbers count in, unless the file is still the same. */
function outgoing({ blob, label, ...comment }, files) {
  const isCurrent = files.some((file) => file.path === comment.path && file[comment.side] === blob);
  return isCurrent ? comment : { ...comment, text: `(The line numbers are those of ${label}.)\n${comment.text}` };
}

/** The lines as a comment quotes them, cut to what the server takes. */
export function quote(lines) {
  const code = lines.map((line) => `${line}\n`).join("");
  const { read } = new TextEncoder().encodeInto(code, new Uint8Array(largestQuote - 4));
  return read < code.length ? `${code.slice(0, read)}…\n` : code;
}
