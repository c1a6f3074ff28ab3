// Finds the words that differ between a removed line and the one that replaces it.

const mostSteps = 90_000;

/** Returns the [from, to] ranges that changed on each side, or null if the lines have too little in common. */
export function changedWords(before, after) {
  const [a, b] = [before, after].map((line) => line.match(/[\p{L}\p{N}_]+|\s+|./gsu) ?? []);
  const [keptA, keptB] = commonWords(a, b);
  const shared = a.filter((_, i) => keptA[i]).join("").trim().length;
  if (shared < Math.max(before.trim().length, after.trim().length) / 3) return null;
  return [rangesOf(a, keptA), rangesOf(b, keptB)];
}

/** Marks a longest common subsequence. Of very long lines it finds only the common start and end. */
function commonWords(a, b) {
  const [keptA, keptB] = [[], []];
  const keep = (i, j) => (keptA[i] = keptB[j] = true);
  let [start, endA, endB] = [0, a.length, b.length];
  for (; start < endA && start < endB && a[start] === b[start]; start++) keep(start, start);
  while (endA > start && endB > start && a[endA - 1] === b[endB - 1]) keep(--endA, --endB);
  if ((endA - start) * (endB - start) > mostSteps) return [keptA, keptB];

  const table = Array.from({ length: endA - start + 1 }, () => new Uint16Array(endB - start + 1));
  const best = (i, j) => table[i - start][j - start];
  for (let i = endA - 1; i >= start; i--) {
    for (let j = endB - 1; j >= start; j--) {
      table[i - start][j - start] = a[i] === b[j] ? best(i + 1, j + 1) + 1 : Math.max(best(i + 1, j), best(i, j + 1));
    }
  }
  for (let i = start, j = start; i < endA && j < endB; ) {
    if (a[i] === b[j]) keep(i++, j++);
    else if (best(i + 1, j) >= best(i, j + 1)) i++;
    else j++;
  }
  return [keptA, keptB];
}

/** Changed words with only a space between them make one range. */
function rangesOf(words, kept) {
  const ranges = [];
  let at = 0;
  words.forEach((word, i) => {
    const joins = word === " " && i > 0 && !kept[i - 1] && i + 1 < words.length && !kept[i + 1];
    if (!kept[i] || joins) {
      if (ranges.at(-1)?.[1] === at) ranges.at(-1)[1] += word.length;
      else ranges.push([at, at + word.length]);
    }
    at += word.length;
  });
  return ranges;
}
