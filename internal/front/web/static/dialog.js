// A modal dialog. The browser keeps the focus inside it, closes it on Escape, and gives the focus back.
import { h } from "./dom.js";

let opened = 0;

export function openDialog(title, content) {
  const id = `dialog-${++opened}`;
  const dialog = h("dialog", { "aria-labelledby": id, onclose: () => dialog.remove() },
    h("div.dialog-head", null,
      h("h2", { id }, title),
      h("button.quiet", { "aria-label": "Dismiss", onclick: () => dialog.close() }, "✕")),
    content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
