// Makes a long list one stop for the Tab key, inside which the arrow keys move.

export function rove(container, selector) {
  container.addEventListener("keydown", (event) => {
    if (!event.target.matches(selector) || event.altKey || event.ctrlKey || event.metaKey) return;
    const items = [...container.querySelectorAll(selector)];
    const at = items.indexOf(event.target);
    const to = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: items.length - 1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    items[to]?.focus();
  });
  container.addEventListener("focusin", (event) => {
    if (!event.target.matches(selector)) return;
    for (const former of container.querySelectorAll('[tabindex="0"]')) if (former.matches(selector)) former.tabIndex = -1;
    event.target.tabIndex = 0;
  });
  return container;
}

/** The tabindex of a list's item to begin with. */
export const stopAt = (position) => (position === 0 ? 0 : -1);
