// The page on which one dashboard is edited. Controls change the draft and call `changed`; the rest follows.

import { poll, server } from "./api.js";
import { chartList } from "./charts.js";
import { cohortCard } from "./cohort.js";
import { field, h, live, notice, textInput, updateAll } from "./dom.js";
import { liveCharts, readDraft, writeDraft } from "./draft.js";
import { fieldBrowser } from "./fields.js";
import { filterRows } from "./filters.js";
import { showMistakes } from "./mistakes.js";
import { saveBar } from "./saving.js";

const PAUSE = 150; // ms without a change before the server is asked

/** `saved` is the dashboard as the server has it, if it has it. With `asCopy`, a duplicate of it is edited. */
export async function showEditor(root, api, saved, asCopy = false) {
  await api.status();
  const draft = readDraft(saved);
  // The fields of all runs, and of the cohort at each grain, each with the request that it answers.
  const known = new Map([["all", { fields: await api.fields({}, "run"), asked: JSON.stringify([server.revision, {}]) }]]);
  let timer, pending;

  const editor = {
    api,
    saved,
    draft,
    browsedGrain: "run",
    saveMistakes: [],
    name: () => draft.name,
    content: () => writeDraft(draft),
    send: (over, check) => (over ? api.replace(over, editor.content(), check) : api.create(editor.content(), check)),
    rename: (name) => (draft.name = nameInput.value = name),
    allRuns: () => known.get("all").fields,
    // Until the cohort's own fields come, a chart that is added starts from those of all runs.
    fields: (grain) => known.get(grain)?.fields ?? (grain === "run" ? editor.allRuns() : undefined),
    cohortFields: () => (known.get("run")?.mistakes ? undefined : known.get("run")?.fields),
    /** Wraps a function that changes the draft. */
    action: (change) => (value) => {
      change(value);
      editor.changed();
    },
    bind: (owner, key) => ({ get: () => owner[key], set: editor.action((value) => (owner[key] = value)) }),
    changed() {
      editor.saveMistakes = [];
      editor.repaint();
      root.dataset.settled = false;
      clearTimeout(timer);
      timer = setTimeout(ask, PAUSE);
    },
    repaint() {
      updateAll(root);
      showMistakes(root, [...editor.saveMistakes, ...(known.get("run")?.mistakes ?? []), ...charts.mistakes()]);
    },
  };

  async function loadFields(name, cohort, grain) {
    const asked = JSON.stringify([server.revision, cohort]);
    if (known.get(name)?.asked === asked) return;
    const entry = { ...known.get(name), asked };
    known.set(name, entry);
    const answer = await api.fields(cohort, grain).catch((refused) => ({ refused }));
    if (known.get(name) !== entry) return;
    if (answer.refused?.isOutage) entry.asked = null;
    else Object.assign(entry, { mistakes: answer.refused?.mistakes }, answer.refused ? {} : { fields: answer });
    editor.repaint();
  }

  /** Asks for whatever the draft or the runs have made out of date. */
  async function ask() {
    const mine = timer;
    const { cohort } = editor.content();
    const grains = new Set(["run", editor.browsedGrain, ...liveCharts(draft).map((chart) => chart.grain)]);
    const fields = [loadFields("all", {}, "run"), ...[...grains].map((grain) => loadFields(grain, cohort, grain))];
    // What an earlier call asked for, and is still on its way, counts too.
    pending = Promise.all([pending, charts.refresh(), ...fields]).then(() => {});
    await pending;
    if (timer === mine) root.dataset.settled = true;
  }

  const charts = chartList(editor);
  const bar = saveBar(editor);
  const nameInput = textInput({ ...editor.bind(draft, "name"), maxLength: 200 });
  const description = textInput({ ...editor.bind(draft, "description"), tag: "textarea", rows: 1, placeholder: "The question that it answers" });
  const notes = h("div.stack.tight");
  live(notes, () => {
    const said = server.notes.length || editor.allRuns().run_count ? server.notes : ["There are no runs yet. Name them under sources in the project file."];
    if (notes.said !== (notes.said = said.join())) notes.replaceChildren(...said.map((note) => notice("warn", note)));
  });
  const filters = h(
    "section.card.stack.form",
    { "data-field": "filters", "aria-label": "Filters on every chart" },
    h("div.spread", {}, h("h2", {}, "Filters"), h("p.muted.small", {}, "On every chart")),
    filterRows(editor, draft, "filters", () => editor.fields("run")),
  );
  root.replaceChildren(
    bar.element,
    h("div.about", {}, field("Name", "name", nameInput), field("Description", "description", description)),
    notes,
    h("div.workbench", {}, h("div.stack", {}, cohortCard(editor), filters, fieldBrowser(editor)), charts.element),
  );
  if (asCopy) await bar.duplicate();
  await ask();
  poll(api, async () => {
    await bar.refresh();
    notes.update();
    if (!server.outage) ask();
  });
}
