// Keyboard shortcuts, and the dialog that lists them.
import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { preference, prefer } from "./preferences.js";

/** Takes [key, meaning, action] for each key. One without an action is only listed. Returns what shows the list. */
export function listenForKeys(bindings) {
  const explain = () => explainKeys(bindings);
  addEventListener("keydown", (event) => {
    const isTyping = event.target.closest("textarea, select, input:not([type=checkbox]), dialog");
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
    if (preference("keys") === "off") return;
    const action = event.key === "?" ? explain : bindings.find(([key]) => key === event.key)?.[2];
    if (!action) return;
    event.preventDefault();
    action();
  });
  return explain;
}

function explainKeys(bindings) {
  const toggle = h("input", { type: "checkbox", checked: preference("keys") !== "off", onchange: () => prefer("keys", toggle.checked ? "on" : "off") });
  openDialog("Keys", [
    h("dl.keys", null, bindings.map(([key, meaning]) => [h("dt", null, h("kbd", null, key)), h("dd", null, meaning)])),
    h("label.option", null, toggle, "Use single keys as shortcuts"),
  ]);
}
