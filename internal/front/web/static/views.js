// The ways to read a change, and how the address names one.
import { ago, counted, h } from "./dom.js";

/** Returns [name, label] for each view. The chosen one is always among them. */
export function viewsOf({ commits, hasUncommitted, whole }, look, chosen) {
  const views = [["", `All changes (${counted(whole.files.length, "file")})`]];
  if (look) views.push([`since:${look}`, "Since your last look"]);
  if (chosen.startsWith("since:") && chosen !== `since:${look}`) views.push([chosen, "Since an earlier look"]);
  for (const { id, subject } of commits) views.push([`commit:${id}`, `${id.slice(0, 8)} ${subject.slice(0, 70)}`]);
  if (hasUncommitted) views.push(["uncommitted", "Not yet committed"]);
  return views;
}

export const viewInAddress = () => new URLSearchParams(location.search).get("view") ?? "";

export const fileInAddress = () => new URLSearchParams(location.hash.slice(1)).get("file");

export const addressOfView = (name) => location.pathname + (name ? `?${new URLSearchParams({ view: name })}` : "");

export const addressOfFile = (path) => `#${new URLSearchParams({ file: path })}`;

/** What stands above the files of a view: a commit's whole message, and remarks. */
export function drawPreface(name, { commit, remarks, files }) {
  const nothing = name.startsWith("since:") ? "Nothing has changed since your last look." : "No files change.";
  return [
    commit && h("div.card.commit", null,
      h("p.byline", null, h("code", null, name.slice("commit:".length)), " ", commit.author, " ", ago(commit.time)),
      h("p.said", null, commit.message)),
    remarks.map((remark) => h("p.card.note", null, remark)),
    files.length === 0 && h("p.card.note", null, nothing),
  ];
}
