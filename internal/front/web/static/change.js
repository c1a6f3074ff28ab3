// The page of one change. It draws one version until the person asks for the next,
// and meanwhile keeps the status around that up to date.
import { Actions } from "./actions.js";
import { get, keepFresh, ServerError } from "./api.js";
import { Bar } from "./bar.js";
import { Checks } from "./checks.js";
import { drawConversation } from "./conversation.js";
import { Diff } from "./diff.js";
import { fill, h, isNarrow, painted, prose, redrawer, tag } from "./dom.js";
import { Draft } from "./draft.js";
import { authorityPanel, commitsPanel, dependenciesPanel, hostsPanel, warningsPanel } from "./evidence.js";
import { FileList } from "./filelist.js";
import { listenForKeys } from "./keys.js";
import { compareLink } from "./list.js";
import { preference, prefer } from "./preferences.js";
import { addressOfFile, addressOfView, drawPreface, fileInAddress, viewInAddress, viewsOf } from "./views.js";

/** The change comes with the document. */
export async function showChange() {
  const { change, error, status } = JSON.parse(document.getElementById("first").textContent);
  if (!change) throw new ServerError(status, error);
  await new ChangePage(change).start();
}

class ChangePage {
  /** The version that is drawn. Its status is the latest that was about that version. */
  #opened;
  /** The latest status, which may be of a later version. */
  #latest;
  /** What is drawn was landed from here, so it is no news that nothing of it is left to land. */
  #hasLanded = false;
  #view = { name: "", files: [] };
  #wantsSplit = preference("layout") === "split";
  /** Count the requests, so that a slow answer cannot replace a later one. */
  #turns = { status: 0, view: 0 };
  #draft;
  #actions;
  #bar;
  #checks;
  #diff;
  #fileList;
  #slots = Object.fromEntries(["heading", "authority", "warnings", "dependencies", "hosts", "commits", "files", "conversation", "diff"].map((name) => [name, h(`div.slot-${name}`)]));
  #redraw = {
    heading: redrawer(this.#slots.heading, drawHeading),
    warnings: redrawer(this.#slots.warnings, warningsPanel),
    hosts: redrawer(this.#slots.hosts, hostsPanel),
    conversation: redrawer(this.#slots.conversation, (messages) => drawConversation(messages, this.#linkTo.bind(this))),
  };

  constructor(opened) {
    this.#opened = opened;
    this.#latest = opened.status;
    this.#draft = new Draft(opened.status, opened.draft, () => ({ id: this.#latest.id, version: this.#latest.version }));
    this.#checks = new Checks(opened.status.id);
    this.#actions = new Actions({
      shown: () => (({ id, shown, version, label }) => ({ id, shown, version, label }))(this.#opened.status),
      files: () => this.#opened.whole.files,
      offers: () => this.#latest.offers ?? [],
      hasMoved: () => this.#hasMoved,
      showNew: () => this.#showNew(),
      say: (tone, message) => this.#bar.say(tone, message),
      acted: (hasLanded) => {
        this.#hasLanded ||= hasLanded;
        return this.#refresh();
      },
    }, this.#draft);
    this.#bar = new Bar(this.#actions.element, {
      view: (name) => this.#choose(name),
      split: () => this.#toggleSplit(),
      step: (by) => this.#diff.step(by, false),
      keys: this.#bindKeys(),
      showNew: () => this.#showNew(),
    });
  }

  async start() {
    const slots = this.#slots;
    fill(document.body, this.#bar.element,
      h("main.change", null,
        slots.heading,
        h("div.side", null, slots.authority, slots.warnings, slots.dependencies, slots.hosts, slots.commits, slots.files),
        h("div.middle", null, this.#checks.element, slots.conversation, h("h2.unseen", null, "Changes"), slots.diff)));
    await this.#drawVersion(viewInAddress());
    if (fileInAddress()) this.#goTo(fileInAddress());
    this.#draft.addEventListener("change", () => this.#catchUp());
    this.#draft.addEventListener("replace", () => {
      // The fields beneath the lines are made anew, as their text was edited elsewhere.
      for (const field of slots.diff.querySelectorAll(".unsent")) field.closest("tr").remove();
      this.#catchUp();
    });
    isNarrow.addEventListener("change", () => this.#applySplit());
    addEventListener("scroll", () => this.#markPosition(), { passive: true });
    addEventListener("visit", () => this.#markPosition());
    addEventListener("popstate", () => viewInAddress() !== this.#view.name && this.#drawView(viewInAddress()));
    keepFresh(() => this.#refresh());
  }

  get #hasMoved() {
    return this.#latest.version !== this.#opened.status.version;
  }

  get #isSplit() {
    return this.#wantsSplit && !isNarrow.matches;
  }

  #query(view) {
    const { id, version } = this.#opened.status;
    return { id, version, view };
  }

  async #drawVersion(view) {
    const opened = this.#opened;
    const linkTo = this.#linkTo.bind(this);
    fill(this.#slots.authority, authorityPanel(opened.whole.files, linkTo));
    fill(this.#slots.commits, commitsPanel(opened, this.#linkToView.bind(this), !isNarrow.matches && opened.commitCount <= 3));
    fill(this.#slots.dependencies);
    this.#drawStatus();
    if (!(await this.#drawView(view))) await this.#drawView("");
    painted()
      .then(() => get("dependencies", this.#query("")))
      .then((files) => dependenciesPanel(files, linkTo), (error) => h("p.problem", null, "The dependencies cannot be listed: ", prose(error.message)))
      .then((content) => opened === this.#opened && fill(this.#slots.dependencies, content));
  }

  #drawStatus() {
    const [latest, drawn] = [this.#latest, this.#opened.status];
    const { title, detail, tags, attempts, id, needs, hosts, noHosts } = latest;
    document.title = `${title} · ${document.body.dataset.program}`;
    this.#redraw.heading({ title, detail, tags, attempts, id, needs, label: drawn.label });
    this.#redraw.warnings(drawn.warnings);
    this.#redraw.hosts({ hosts, noHosts });
    this.#redraw.conversation(latest.messages);
    // Checks are about one version, so those of a later one are not shown beside this diff.
    this.#checks.update(drawn.checks);
    this.#bar.setTitle(latest);
    this.#bar.setViews(viewsOf(this.#opened, latest.look, this.#view.name), this.#view.name);
    const moved = latest.label === drawn.label ? "What this would change is no longer what is drawn." : `This has moved on to \`${latest.label}\`. You are reading \`${drawn.label}\`.`;
    const isNews = this.#hasMoved && !(this.#hasLanded && latest.isOver);
    this.#bar.setStanding(isNews && moved, isNews);
    this.#actions.update();
    this.#diff?.update();
  }

  /** Returns false if the view cannot be had. */
  async #drawView(name) {
    const turn = ++this.#turns.view;
    const query = this.#query(name);
    const contents = name ? await get("view", query).catch((error) => this.#bar.say("bad", error.message)) : this.#opened.whole;
    if (turn !== this.#turns.view) return true;
    if (contents) this.#drawFiles(name, contents, query);
    this.#bar.setViews(viewsOf(this.#opened, this.#latest.look, this.#view.name), this.#view.name);
    return Boolean(contents);
  }

  #drawFiles(name, contents, query) {
    const label = name.startsWith("commit:") ? `commit ${name.slice("commit:".length).slice(0, 12)}` : this.#opened.status.label;
    const review = { draft: this.#draft, messages: () => this.#latest.messages ?? [], label: () => label };
    this.#view = { name, files: contents.files };
    this.#diff?.close();
    this.#diff = new Diff(contents, query, review, this.#isSplit);
    this.#fileList = new FileList(contents.files, this.#draft, this.#linkTo.bind(this), !isNarrow.matches);
    fill(this.#slots.files, this.#fileList.element);
    fill(this.#slots.diff, drawPreface(name, contents), this.#diff.element);
    this.#bar.setSplit(this.#wantsSplit);
    this.#bar.setPosition(0, contents.files.length);
    painted().then(() => this.#markPosition());
  }

  async #choose(name) {
    if (!(await this.#drawView(name))) return;
    history.pushState(null, "", addressOfView(name));
    this.#diff.attachRest();
    this.#slots.diff.scrollIntoView();
  }

  async #refresh() {
    const turn = ++this.#turns.status;
    try {
      const status = await get("status", { id: this.#latest.id });
      if (turn !== this.#turns.status) return;
      this.#latest = status;
      if (!this.#hasMoved) this.#opened.status = status;
      this.#drawStatus();
    } catch (error) {
      this.#bar.setStanding(error.message, false);
    }
  }

  async #showNew() {
    const path = scrollY > 0 && this.#view.files[this.#diff.current?.index]?.path;
    try {
      this.#opened = await get("change", { id: this.#latest.id });
    } catch (error) {
      return this.#bar.say("bad", error.message);
    }
    this.#turns.status++;
    this.#hasLanded = false;
    this.#latest = this.#opened.status;
    const view = this.#view.name.startsWith("since:") ? this.#view.name : "";
    history.replaceState(null, "", addressOfView(view));
    this.#bar.say("good", `This is \`${this.#latest.label}\`. Files that have changed are no longer marked as read.`);
    await this.#drawVersion(view);
    const index = this.#view.files.findIndex((file) => file.path === path);
    if (index >= 0) this.#diff.goTo(this.#diff.cards[index]);
  }

  #catchUp() {
    this.#diff.update();
    this.#fileList.update();
  }

  #markPosition() {
    const index = this.#diff.current?.index;
    this.#bar.setPosition(index, this.#view.files.length);
    this.#fileList.markCurrent(index);
  }

  #toggleSplit() {
    this.#wantsSplit = !this.#wantsSplit;
    prefer("layout", this.#wantsSplit ? "split" : "unified");
    this.#applySplit();
  }

  #applySplit() {
    const current = scrollY > this.#slots.diff.offsetTop && this.#diff.current;
    this.#diff.setSplit(this.#isSplit);
    this.#bar.setSplit(this.#wantsSplit);
    this.#diff.goTo(current, false);
  }

  /** A file that this view lacks is looked for in the whole change. */
  async #goTo(path) {
    const find = () => this.#view.files.findIndex((file) => file.path === path);
    if (find() < 0 && this.#view.name) await this.#choose("");
    if (find() < 0) return this.#bar.say("warn", "That file is not in this version of the change.");
    history.replaceState(null, "", addressOfFile(path));
    this.#diff.goTo(this.#diff.cards[find()]);
  }

  #linkTo(path, ...content) {
    return localLink(addressOfFile(path), () => this.#goTo(path), content);
  }

  #linkToView(name, ...content) {
    return localLink(addressOfView(name), () => this.#choose(name), content);
  }

  #bindKeys() {
    const markRead = () => {
      const card = this.#diff.current;
      card?.toggleRead();
      if (card?.isRead) this.#diff.goTo(this.#diff.cards[card.index + 1]);
    };
    const findFile = () => {
      this.#fileList.element.open = true;
      this.#fileList.filter.focus();
    };
    return listenForKeys([
      ["j", "Next file", () => this.#diff.step(1, true)],
      ["k", "Previous file", () => this.#diff.step(-1, true)],
      ["n", "Next changed lines", () => this.#diff.stepChange(1)],
      ["p", "Previous changed lines", () => this.#diff.stepChange(-1)],
      ["↑ ↓", "Move through a file's lines, or a list"],
      ["c", "Comment on the line"],
      ["Shift C", "Stretch the last comment to the line"],
      ["m", "Mark the file as read, and go on", markRead],
      ["t", "Find a file", findFile],
      ["s", "Split or unified", () => this.#toggleSplit()],
      ["r", "Open your review", () => this.#actions.openReview()],
      ["b", "Go to the buttons at the top", () => document.getElementById("review").focus()],
    ]);
  }
}

/** A link that is followed without loading the page again, unless it is to open elsewhere. */
function localLink(href, follow, content) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    follow();
  };
  return h("a", { href, onclick }, content);
}

function drawHeading(status) {
  return [
    h("h1", null, status.title),
    h("p.meta", null,
      h("span.muted", null, status.detail, " · at ", h("code", { id: "shown" }, status.label), status.attempts && [" · ", compareLink(status)]),
      status.tags?.map(tag)),
    status.needs && h("p.needs", null, status.needs),
  ];
}
