// A file's diff as a list of rows and gaps, apart from how it is drawn.
// A row is {sign, text, ending, old, new, words}. A gap is {isGap, old, new, size, heading};
// the size of the one after the last hunk is not known until the file has been read.
import { changedWords } from "./words.js";

const contextLines = 3;

export function rowsOf(file, hunks) {
  const items = [];
  // A file that changes kind comes as a removal and an addition, each from line 1.
  const next = { old: 1, new: 1 };
  for (const hunk of hunks) {
    if (hunk.new > next.new) items.push({ isGap: true, ...next, size: hunk.new - next.new, heading: hunk.heading });
    Object.assign(next, { old: hunk.old, new: hunk.new });
    for (const row of hunk.rows) {
      items.push({ ...row, old: row.sign !== "+" && next.old++, new: row.sign !== "-" && next.new++ });
    }
  }
  const tail = items.slice(-contextLines);
  const mayGoOn = tail.length === contextLines && tail.every((row) => row.sign === " " && row.ending !== "none");
  if (file.old && file.new && mayGoOn) items.push({ isGap: true, ...next, size: Infinity, heading: "" });
  for (const [before, after] of pairs(items)) {
    if (before && after && before !== after) [before.words, after.words] = changedWords(before.text, after.text) ?? [];
  }
  return items;
}

/** Puts each removed row beside the one that replaces it. Any other row, or a gap, is on both sides. */
export function pairs(items) {
  const paired = [];
  for (let i = 0; i < items.length; ) {
    const [removed, added] = [[], []];
    while (items[i]?.sign === "-") removed.push(items[i++]);
    while (items[i]?.sign === "+") added.push(items[i++]);
    if (removed.length + added.length === 0) paired.push([items[i], items[i++]]);
    for (let k = 0; k < Math.max(removed.length, added.length); k++) paired.push([removed[k], added[k]]);
  }
  return paired;
}

/** Returns items with up to count of a gap's lines opened, from its "top" or its "bottom". */
export function opened(items, gap, lines, count, end) {
  const size = Math.min(gap.size, lines.length - gap.new + 1);
  const taken = Math.min(count, size);
  const skipped = end === "top" ? 0 : size - taken;
  const rows = Array.from({ length: taken }, (_, i) => {
    const offset = skipped + i;
    return { sign: " ", text: lines[gap.new + offset - 1], old: gap.old + offset, new: gap.new + offset };
  });
  const passed = end === "top" ? taken : 0;
  const rest = taken < size ? [{ ...gap, old: gap.old + passed, new: gap.new + passed, size: size - taken }] : [];
  return items.flatMap((item) => (item !== gap ? item : end === "top" ? [...rows, ...rest] : [...rest, ...rows]));
}
