// Attempts at one job, side by side: a column for each, and a row for each file that any of them changes.
import { get, pageOf } from "./api.js";
import { counted, fill, h, lineCounts, sumOf, tag } from "./dom.js";
import { colourCards, FileCard } from "./file.js";
import { plainHeader } from "./problem.js";

const [shownAtFirst, mostAtOnce] = [3, 6];

export async function showAttempts(id) {
  const status = await get("status", { id });
  const all = status.attempts ?? [status.id];
  const chosen = new Set([status.id, ...all].filter((name, i, names) => names.indexOf(name) === i).slice(0, shownAtFirst));
  const opened = new Map();
  const columns = h("div.attempts", { tabindex: 0, role: "region", "aria-label": "Attempts" });
  const problem = h("p.problem", { role: "alert" });
  const boxes = all.map((name) => h("input", { type: "checkbox", value: name, checked: chosen.has(name), onchange: draw }));
  async function draw() {
    const ticked = () => boxes.filter((box) => box.checked).map((box) => box.value);
    const names = ticked();
    for (const box of boxes) box.disabled = !box.checked && names.length >= mostAtOnce;
    for (const name of names) if (!opened.has(name)) opened.set(name, get("change", { id: name }));
    try {
      const attempts = await Promise.all(names.map((name) => opened.get(name)));
      if (ticked().join() !== names.join()) return;
      columns.style.setProperty("--columns", attempts.length);
      fill(columns, h("div.across", null, attempts.map(drawSummary)), drawFiles(attempts));
      fill(problem);
    } catch (error) {
      opened.clear();
      fill(problem, error.message);
    }
  }
  document.title = `Attempts · ${document.body.dataset.program}`;
  fill(document.body, plainHeader(),
    h("main.full", null,
      h("h1", null, "Attempts side by side"),
      h("div.choices", { role: "group", "aria-label": "Attempts to show" }, boxes.map((box) => h("label.option", null, box, box.value))),
      problem,
      columns));
  await draw();
}

function drawSummary({ status, whole: { files }, commitCount }) {
  const risky = files.filter((file) => file.risk).length;
  return h("section.card.attempt", null,
    h("h2", null, h("a", { href: pageOf(status.id) }, status.id), " ", tag(status.state)),
    h("p", null, counted(files.length, "file"), ", ", counted(commitCount, "commit"), " ", lineCounts(sumOf(files, "added"), sumOf(files, "deleted"))),
    h("p.tags", null, status.tags?.map(tag), risky > 0 && tag({ text: `${counted(risky, "file")} with authority`, tone: "warn" })));
}

function drawFiles(attempts) {
  const indexes = attempts.map(({ whole }) => new Map(whole.files.map((file, i) => [file.path, i])));
  const paths = [...new Set(indexes.flatMap((index) => [...index.keys()]))].sort();
  const fillers = new Map();
  const nearby = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      nearby.unobserve(target);
      fill(target, fillers.get(target)());
    }
  }, { rootMargin: "600px 0px" });
  return paths.map((path) => {
    const row = h("div.across.by-file");
    fillers.set(row, () => {
      const files = attempts.map(({ whole }, i) => whole.files[indexes[i].get(path)]);
      return attempts.map(({ status }, i) => {
        const same = files.findIndex((other) => other?.fingerprint === files[i]?.fingerprint);
        if (!files[i]) return h("p.card.note", null, `${status.id} does not change `, h("code", null, path));
        if (same < i) return h("p.card.note", null, h("code", null, path), ` is the same as in ${attempts[same].status.id}`);
        return loadCard(files[i], indexes[i].get(path), { id: status.id, version: status.version });
      });
    });
    nearby.observe(row);
    return row;
  });
}

function loadCard(file, index, query) {
  const card = new FileCard(file, index, query);
  const load = async () => {
    try {
      const [patch] = await get("patches", { ...query, files: index });
      card.show(patch);
      colourCards([card], query);
    } catch (error) {
      card.showFailure(error, load);
    }
  };
  load();
  return card.element;
}
