// The list of changes.
import { get, keepFresh, pageOf } from "./api.js";
import { ago, fill, h, prose, redrawer, tag } from "./dom.js";
import { listenForKeys } from "./keys.js";
import { plainHeader } from "./problem.js";

export async function showList() {
  const showsAll = new URLSearchParams(location.search).has("all");
  const load = () => get("list", showsAll ? { all: "" } : {});
  const { words, entries } = await load();
  const groups = h("div");
  const problem = h("p.problem", { role: "alert" });
  const redraw = redrawer(groups, (entries) => drawGroups(entries ?? [], words));
  const update = (entries) => {
    const focused = document.activeElement.href;
    redraw(entries);
    if (focused) [...groups.querySelectorAll("a")].find((link) => link.href === focused)?.focus({ preventScroll: true });
    const waiting = entries?.filter((entry) => entry.needs).length;
    document.title = `${waiting ? `(${waiting}) ` : ""}${words.plural} · ${words.program}`;
  };
  update(entries);
  fill(
    document.body,
    plainHeader(),
    h("main.narrow", null,
      h("div.heading", null,
        h("h1", null, words.plural),
        h("nav.tabs", { "aria-label": "Lists" },
          h("a", { href: "?", "aria-current": !showsAll && "page" }, words.some),
          h("a", { href: "?all", "aria-current": showsAll && "page" }, words.all))),
      problem,
      groups),
  );
  const step = (by) => {
    const links = [...groups.querySelectorAll("a.title")];
    links[links.indexOf(document.activeElement) + by]?.focus();
  };
  listenForKeys([["j", "Next in the list", () => step(1)], ["k", "Previous in the list", () => step(-1)]]);
  keepFresh(async () => {
    try {
      update((await load()).entries);
      fill(problem);
    } catch (error) {
      if (!problem.hasChildNodes()) fill(problem, prose(error.message));
    }
  });
}

function drawGroups(entries, words) {
  if (entries.length === 0) return h("p.card.note", null, prose(words.empty));
  const groupOf = (entry) => (entry.needs ? "Needs you" : entry.isOver ? "Ended" : "Under way");
  return [...Map.groupBy(entries, groupOf)].map(([name, members]) =>
    h("section.card", null,
      h("h2", null, name, " ", h("span.count", null, `${members.length}`)),
      h("ul.entries", null, members.map(drawEntry))));
}

function drawEntry(entry) {
  return h("li.entry", null,
    h("div.what", null,
      h("a.title", { href: pageOf(entry.id) }, entry.title),
      entry.needs && h("p.needs", null, entry.needs),
      h("p.muted", null, entry.detail, " · ", ago(entry.activity), entry.attempts && [" · ", compareLink(entry)])),
    h("div.tags", null, entry.tags?.map(tag), tag(entry.state)));
}

export const compareLink = (entry) => h("a", { href: `${pageOf(entry.id)}?attempts` }, `compare ${entry.attempts.length} attempts`);
