// Which runs the dashboard is about. Its choices come from all runs, so that a cohort can be widened as well.

import { counted, field, h, live, rows, select, textInput } from "./dom.js";
import { edit } from "./draft.js";
import { dimension, likelyDimension } from "./fields.js";
import { picker } from "./picker.js";

const COMPARISONS = ["=", "!=", ">=", "<=", ">", "<"].map((sign) => [sign]);
let lastList = 0;

function under(fields, prefix) {
  const dimensions = (fields?.dimensions ?? []).filter(({ key }) => key.startsWith(prefix));
  return dimensions.map((each) => ({ ...each, name: each.key.slice(prefix.length) }));
}

function labels(fields) {
  const flags = under(fields, "label_flag.").map((each) => ({ value: each.name, observation_count: each.rows_with_value }));
  const pairs = under(fields, "label.").flatMap(({ name, values }) => values.map((each) => ({ ...each, value: `${name}=${each.value}` })));
  return { values: [...flags, ...pairs] };
}

function knobRows(editor) {
  const { cohort } = editor.draft;
  const knobs = () => under(editor.allRuns(), "knob.");
  const valuesOf = (name) => dimension(editor.allRuns(), `knob.${name}`)?.values.map(({ value }) => value || "null") ?? [];

  function row(knob, number) {
    const part = (key) => ({
      get: () => knob[key],
      set: editor.action((text) => {
        edit(knob, { [key]: text });
        if (key === "name") value.value = knob.value = valuesOf(text)[0] ?? "";
      }),
    });
    const known = h("datalist", { id: `knob-values-${++lastList}` });
    const value = textInput({ "aria-label": `Value of knob ${number}`, className: "value", ...part("value") });
    value.setAttribute("list", known.id);
    value.addEventListener("focus", () => known.replaceChildren(...valuesOf(knob.name).map((each) => h("option", { value: each }))));
    return [
      select({ "aria-label": `Knob ${number}`, className: "wide", ...part("name"), choices: () => knobs().map(({ name }) => [name]) }),
      select({ "aria-label": `Comparison of knob ${number}`, ...part("operator"), choices: () => COMPARISONS }),
      value,
      known,
    ];
  }

  function add() {
    const name = likelyDimension({ dimensions: knobs() }).replace(/^knob\./, "");
    cohort.knob.push({ name, operator: "=", value: valuesOf(name)[0] ?? "" });
  }

  return rows({
    noun: "knob condition",
    items: () => cohort.knob,
    pathOf: (knob) => `cohort.knob.${cohort.knob.indexOf(knob)}`,
    row,
    add: editor.action(add),
    remove: editor.action((knob) => (cohort.knob = cohort.knob.filter((each) => each !== knob))),
  });
}

export function cohortCard(editor) {
  const { cohort } = editor.draft;
  const bound = (key) => editor.bind(cohort, key);
  const picking = (label, key, offered) => field(label, `cohort.${key}`, picker({ label, none: "Any", ...bound(key), offered }));
  const agents = () => [["", "Any"], ...under(editor.allRuns(), "agent_model.").map(({ name }) => [name])];
  const ids = textInput({
    tag: "textarea",
    rows: 3,
    get: () => cohort.run_id.join("\n"),
    set: (text) => bound("run_id").set(text.split("\n").map((id) => id.trim()).filter(Boolean)),
  });
  const size = h("p.muted.small", { role: "status" });
  live(size, () => {
    const fields = editor.cohortFields();
    const gone = fields?.missing_run_ids ?? [];
    const matching = fields && (fields.run_count ? `${fields.run_count.toLocaleString("en")} of ${counted(fields.total_run_count, "run")}` : "No runs match");
    size.textContent = (matching ?? "") + (gone.length ? `. No longer there: ${gone.slice(0, 20).join(", ")}` : "");
  });
  return h(
    "section.card.stack.form",
    { "data-field": "cohort" },
    h("div.spread", {}, h("h2", {}, "Cohort"), size),
    picking("Scenario", "scenario", () => dimension(editor.allRuns(), "scenario_name")),
    picking("Labels (all of)", "label", () => labels(editor.allRuns())),
    picking("Status", "status", () => dimension(editor.allRuns(), "status")),
    field("Knobs (all of)", "cohort.knob", knobRows(editor)),
    h(
      "details.fold",
      { open: Boolean(cohort.run_id_contains || cohort.contains_agent_id || cohort.run_id.length) },
      h("summary", {}, "By agent or run id"),
      h(
        "div.stack.form",
        {},
        field("Has the agent", "cohort.contains_agent_id", select({ ...bound("contains_agent_id"), choices: agents })),
        field("Run id contains", "cohort.run_id_contains", textInput(bound("run_id_contains"))),
        field("Or exactly these runs, one id a line", "cohort.run_id", ids),
      ),
    ),
  );
}
