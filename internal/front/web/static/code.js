// Paints one line of code.
import { fill, h } from "./dom.js";

const longestAtFirst = 3000;

/** Fills a cell with a row's text in the highlighter's runs, and marks changed words, trailing space and the line's ending. */
export function paint(cell, row, runs, marksCRLF) {
  const text = row.isUnfolded ? row.text : row.text.slice(0, longestAtFirst);
  const marks = [...(runs ?? []), ...(row.words ?? []).map(([from, to]) => ({ from, to, class: "word" }))];
  const end = row.text.trimEnd().length;
  if (row.sign !== " " && end < text.length) marks.push({ from: end, to: text.length, class: "trailing" });
  const unfold = () => {
    row.isUnfolded = true;
    paint(cell, row, runs, marksCRLF);
    cell.focus({ preventScroll: true });
  };
  fill(
    cell,
    pieces(text, marks),
    text.length < row.text.length && h("button.inline", { onclick: unfold }, `Show ${(row.text.length - text.length).toLocaleString("en")} more characters`),
    row.ending === "crlf" && marksCRLF && h("span.ending", null, "CRLF"),
    row.ending === "none" && h("span.ending", null, "no newline at the end"),
  );
}

/** Cuts text wherever a mark begins or ends. Each piece gets the classes of the marks over it. */
function pieces(text, marks) {
  const classesAt = new Map([[0, []], [text.length, []]]);
  const inside = marks.filter((mark) => mark.from < text.length);
  for (const { from, to } of inside) classesAt.set(from, []).set(Math.min(to, text.length), []);
  const cuts = [...classesAt.keys()].sort((a, b) => a - b);
  const positions = new Map(cuts.map((cut, i) => [cut, i]));
  for (const mark of inside) {
    for (let i = positions.get(mark.from); cuts[i] < mark.to; i++) classesAt.get(cuts[i]).push(mark.class);
  }
  return cuts.slice(0, -1).map((from, i) => {
    const [piece, classes] = [text.slice(from, cuts[i + 1]), classesAt.get(from)];
    return classes.length ? h(`span.${classes.join(".")}`, null, piece) : piece;
  });
}
