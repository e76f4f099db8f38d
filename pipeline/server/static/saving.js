// An editor's top bar: its status, and saving, duplicating and deleting.

import { server } from "./api.js";
import { button, h, live, notice, singleClick } from "./dom.js";

export function saveBar(editor) {
  const { api } = editor;
  const written = () => JSON.stringify(editor.content());
  const heading = h("h1");
  const state = h("p.muted.small", { role: "status" });
  const page = h("a.small", {}, "Published page");
  const question = h("div");
  let lastSaved = written();
  let lastTry; // {content, hasFailed} of the latest save
  let isSaving = false;

  /** `over` is the version to replace, and `check` whether to stop at a query that the runs cannot answer. */
  async function save({ over = editor.saved, check = true } = {}) {
    if (isSaving) return;
    [isSaving, lastTry, editor.saveMistakes] = [true, { content: written() }, []];
    question.replaceChildren();
    editor.repaint();
    try {
      editor.saved = await editor.send(over, check);
      lastSaved = lastTry.content;
      history.replaceState(null, "", `?dashboard=${encodeURIComponent(editor.saved.id)}`);
      editor.afterSave?.();
    } catch (refused) {
      lastTry.hasFailed = true;
      await explain(refused, { over, check });
    }
    isSaving = false;
    editor.repaint();
    if (editor.saveMistakes.length) document.querySelector("#builder .mistake")?.scrollIntoView({ block: "center" });
  }

  async function explain(refused, attempt) {
    if (refused.isOutage) return; // The status says it.
    if (["version", "id"].includes(refused.mistakes[0].field)) return askAboutConflict(refused, attempt);
    editor.saveMistakes = refused.mistakes;
    if (refused.status !== 412) return;
    const anyway = button("Save anyway", () => save({ ...attempt, check: false }));
    const keep = button("Keep editing", () => question.replaceChildren());
    ask("The runs cannot answer what is marked, so the published page would show an error in its place.", keep, anyway);
    question.isAbout = lastTry.content;
  }

  async function askAboutConflict(refused, attempt) {
    // Replacing names the version that this warning is about, so a later save of theirs brings a new warning.
    const theirs = (await api.list().catch(() => [])).find((each) => each.id === editor.saved.id);
    const asNew = editor.rename && button("Save mine as a new dashboard", () => duplicate().then(() => save({ check: attempt.check })));
    const again = attempt.over === editor.saved ? refused.message : "They have saved again since the last warning.";
    if (!theirs) return ask(refused.message, asNew);
    ask(
      again,
      h("a.button", { href: `?dashboard=${encodeURIComponent(theirs.id)}`, target: "_blank" }, "See theirs in a new tab"),
      asNew,
      button("Discard mine and load theirs", singleClick(() => leave(() => location.reload()))),
      button("Replace theirs with mine", singleClick(() => save({ ...attempt, over: theirs }))),
    );
  }

  function ask(text, ...choices) {
    question.isAbout = null;
    question.replaceChildren(h("div.stack.tight", { role: "alert" }, notice("warn", text), h("div.tools", {}, choices)));
  }

  /** Makes the draft a new dashboard under a free name. The saved one stays as it is. */
  async function duplicate() {
    if (isSaving) return;
    const taken = new Set((await api.list().catch(() => [])).map(({ name }) => name.toLowerCase()));
    const base = editor.name().trim();
    let name = base;
    for (let number = 1; taken.has(name.toLowerCase()); number++) name = `${base.slice(0, 185)} (copy${number > 1 ? ` ${number}` : ""})`;
    editor.rename(name);
    editor.saved = lastSaved = lastTry = undefined;
    question.replaceChildren();
    history.replaceState(null, "", "?new");
    editor.repaint();
  }

  async function remove() {
    if (!confirm(`Delete “${editor.saved.name}”? This cannot be undone.`)) return;
    try {
      await api.remove(editor.saved);
      leave(() => location.assign(location.pathname));
    } catch (refused) {
      editor.saveMistakes = [{ field: "", message: `Not deleted. ${refused.message}` }];
      editor.repaint();
    }
  }

  function leave(go) {
    lastSaved = written();
    go();
  }

  /** The one thing that the reader most needs to know. */
  function status(content) {
    const isUnsaved = content !== lastSaved;
    if (isSaving) return "Saving…";
    if (server.outage) return `${isUnsaved ? "Not saved. " : ""}${server.outage}`;
    if (lastTry?.hasFailed && lastTry.content === content) return "Not saved";
    if (isUnsaved) return "Unsaved changes";
    if (!lastTry || lastTry.hasFailed) return "";
    return document.getElementById("builder").dataset.publishes ? "Saved. The next run publishes it." : "Saved.";
  }

  /** Picks up the published page, which a run may have made since. */
  async function refresh() {
    const { saved } = editor;
    if (saved && !saved.page && !server.outage) saved.page = (await api.list().catch(() => [])).find(({ id }) => id === saved.id)?.page;
    element.update();
  }

  addEventListener("beforeunload", (event) => written() === lastSaved || event.preventDefault());
  addEventListener("keydown", (event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    save();
  });

  const copying = button("Duplicate", duplicate);
  const deleting = button("Delete", singleClick(remove));
  const saving = button("Save", () => save(), ".button.primary");
  const tools = h("div.tools", {}, h("div.tools.save-state", {}, state, page), copying, deleting, saving);
  const title = h("div", {}, h("a.small", { href: location.pathname }, "← All dashboards"), heading);
  const element = live(h("header.save-bar", { "data-field": "" }, h("div.spread", {}, title, tools), question), () => {
    const content = written();
    heading.textContent = editor.name().trim() || "New dashboard";
    document.title = `${heading.textContent} · Builder`;
    if (state.textContent !== status(content)) state.textContent = status(content);
    state.classList.toggle("broken", Boolean(server.outage) || state.textContent === "Not saved");
    if (question.isAbout && question.isAbout !== content) question.replaceChildren();
    saving.ariaDisabled = isSaving || null;
    copying.hidden = !editor.saved || !editor.rename;
    deleting.hidden = !editor.saved;
    page.hidden = !editor.saved?.page;
    page.href = editor.saved?.page ?? "";
  });
  return { element, duplicate, refresh };
}
