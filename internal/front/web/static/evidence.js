// The panels beside the diff that say what it does not: risks, dependencies, hosts and commits.
import { counted, h, tag } from "./dom.js";
import { rove, stopAt } from "./roving.js";

const mostPackages = 300;

export function panel(title, count, isOpen, content) {
  return h("details.card.panel", { open: isOpen },
    h("summary", null, h("h2", null, title, " ", h("span.count", null, `${count}`))),
    content);
}

/** A list that may scroll. It is one stop for the Tab key, by its links if it has any. */
function rows(label, items) {
  const list = rove(h("ul.rows", { "aria-label": label }, items.map((item) => h("li", null, item))), "a");
  const links = list.querySelectorAll("a");
  links.forEach((link, i) => (link.tabIndex = stopAt(i)));
  if (links.length === 0) list.tabIndex = 0;
  return list;
}

function caution(id, title, items) {
  if (items.length === 0) return null;
  const element = panel(title, items.length, true, rows(title, items));
  element.classList.add("caution");
  element.id = id;
  return element;
}

export function authorityPanel(files, linkTo) {
  const risky = files.filter((file) => file.risk);
  return caution("authority", "Will run with authority", risky.map((file) => [linkTo(file.path, h("code", null, file.path)), h("p.muted", null, file.risk)]));
}

export const warningsPanel = (warnings) => caution("warnings", "Not in the diff", warnings ?? []);

export function dependenciesPanel(files, linkTo) {
  if (files.length === 0) return null;
  const describe = ({ name, before, after }) =>
    h("p.package", null,
      tag(!before ? { text: "new", tone: "warn" } : { text: after ? "changed" : "removed", tone: "plain" }), " ",
      h("code", null, name), " ", h("span.muted", null, [before, after].filter(Boolean).join(" → ")));
  const items = files.map((file) => [
    linkTo(file.path, h("code", null, file.path)),
    file.isUnread && h("p.muted", null, "Only its diff tells what changed."),
    file.packages.slice(0, mostPackages).map(describe),
    file.packages.length > mostPackages && h("p.muted", null, `Its diff has ${counted(file.packages.length - mostPackages, "more package")}.`),
  ]);
  const count = files.reduce((sum, file) => sum + Math.max(file.packages.length, 1), 0);
  return Object.assign(panel("Dependencies", count, true, rows("Dependencies", items)), { id: "dependencies" });
}

export function hostsPanel({ hosts, noHosts }) {
  if (!hosts?.length && !noHosts) return null;
  const items = (hosts ?? []).toSorted((a, b) => b.isDenied - a.isDenied).map((host) => [
    tag(host.isDenied ? { text: "denied", tone: "bad" } : { text: "reached", tone: "plain" }), " ",
    h("code", null, host.address), " ", h("span.muted", null, `× ${host.count}`),
  ]);
  const content = items.length ? rows("Hosts", items) : h("p.note", null, noHosts);
  return Object.assign(panel("Hosts", items.length, items.length > 0, content), { id: "hosts" });
}

/** linkToView(name, ...content) makes a link to a view. */
export function commitsPanel({ commits, commitCount }, linkToView, isOpen) {
  if (commitCount === 0) return null;
  const items = commits.map((commit) => [
    linkToView(`commit:${commit.id}`, commit.subject || "(no subject)"),
    h("p.muted", null, commit.author, " · ", h("code", null, commit.id.slice(0, 8))),
  ]);
  if (commitCount > commits.length) items.unshift(`${counted(commitCount - commits.length, "earlier commit")} not listed`);
  return Object.assign(panel("Commits", commitCount, isOpen, rows("Commits", items)), { id: "commits" });
}
