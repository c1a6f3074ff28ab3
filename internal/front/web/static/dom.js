// Makes elements. A string only ever becomes a text node or an attribute's value.

/**
 * Makes an element from a name with classes, as in "div.card.wide". An attribute
 * whose name starts with "on" is a listener. False and null are left out, as are empty children.
 */
export function h(name, attributes, ...children) {
  const [kind, ...classes] = name.split(".");
  const element = document.createElement(kind);
  if (classes.length) element.className = classes.join(" ");
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Replaces an element's children. */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

/** Returns a function that redraws an element only when its data differs, so that focus and selection last. */
export function redrawer(element, draw) {
  let drawn;
  return (data) => {
    const text = JSON.stringify(data);
    if (text !== drawn) fill(element, draw(data));
    drawn = text;
  };
}

/** One of the program's own messages, whose words between backticks are code. */
export function prose(message) {
  const sentence = message.replace(/^nothing /, "Nothing ");
  return sentence.split(/`([^`\n]+)`/).map((part, i) => (i % 2 ? h("code", null, part) : part));
}

export const tag = ({ text, tone }) => h(`span.tag.${tone}`, null, text);

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const lineCounts = (added, deleted) => h("span.stat", null, h("span.added", null, `+${added}`), " ", h("span.deleted", null, `−${deleted}`));

export const sumOf = (files, key) => files.reduce((sum, file) => sum + file[key], 0);

export function ago(time) {
  const date = new Date(time);
  if (date.getFullYear() <= 1) return null;
  return h("time", { datetime: time, title: date.toLocaleString() }, ageOf(date));
}

function ageOf(date) {
  const minutes = Math.floor((Date.now() - date) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${counted(minutes, "minute")} ago`;
  if (minutes < 48 * 60) return `${counted(Math.floor(minutes / 60), "hour")} ago`;
  return `${counted(Math.floor(minutes / 60 / 24), "day")} ago`;
}

setInterval(() => {
  for (const time of document.querySelectorAll("time")) time.textContent = ageOf(new Date(time.dateTime));
}, 30_000);

/** Waits until what is in the document now is on the screen, so that further work does not hold that up. */
export async function painted() {
  await new Promise(requestAnimationFrame);
  await new Promise((resolve) => {
    // The first frame is slow to reach the screen, and not every browser tells when it has.
    setTimeout(resolve, 300);
    new PerformanceObserver((entries) => entries.getEntriesByName("first-contentful-paint").length && resolve()).observe({ type: "paint", buffered: true });
  });
}

export const isNarrow = matchMedia("(max-width: 860px)");
