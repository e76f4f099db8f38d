// The dimensions and measures of a cohort: as choices for controls, and as a list to browse.

import { counted, field, h, live, select, shown } from "./dom.js";

export const GRAINS = [["run", "Per run"], ["round", "Per round"], ["agent", "Per agent"], ["keyed", "Per keyed number"]];

const HEADINGS = { knob: "Knobs", label: "Labels", label_flag: "Labels", key: "Keys", lineage: "Lineage" };
const ORDER = ["This grain", "Keys", "Knobs", "Labels", "The run", "Agents", "Lineage"];

function heading(key) {
  if (key.includes(".")) return HEADINGS[key.split(".")[0]] ?? "Agents";
  return key === "round_number" || key.startsWith("agent_") ? "This grain" : "The run";
}

export function dimension(fields, key) {
  return fields?.dimensions.find((each) => each.key === key);
}

export function dimensionChoices(fields) {
  const choices = (fields?.dimensions ?? []).map(({ key }) => [key, key, heading(key)]);
  return choices.sort((a, b) => ORDER.indexOf(a[2]) - ORDER.indexOf(b[2]));
}

/** A dimension that makes a readable chart, to start from. */
export function likelyDimension(fields, taken = []) {
  const keys = dimensionChoices(fields).map(([key]) => key).filter((key) => !taken.includes(key));
  const sizeOf = (key) => dimension(fields, key).distinct_count;
  return keys.find((key) => sizeOf(key) > 1 && sizeOf(key) <= 20) ?? keys[0] ?? "status";
}

export function measureName({ source, key }) {
  return source === "metric" ? key : `${source}:${key}`;
}

export function measureChoices(fields) {
  return (fields?.measures ?? []).map((each) => [
    measureName(each),
    each.rows_with_value ? each.key : `${each.key} (no values)`,
    each.source === "metric" ? "Metrics" : "Run columns",
  ]);
}

export function likelyMeasure(fields, taken = []) {
  const measures = (fields?.measures ?? []).filter((each) => each.rows_with_value).map((each) => `${measureName(each)}:mean`);
  return measures.find((each) => !taken.includes(each)) ?? "run_column:total_cost_usd:sum";
}

export function fieldBrowser(editor) {
  const list = h("div.field-list");
  const search = h("input", { type: "search", placeholder: "Find a field", "aria-label": "Find a field", oninput: update });
  let drawn = [];

  function entry(name, note, details) {
    const fold = h("details", {}, h("summary", {}, h("bdi", { title: name }, name), h("span.muted", {}, note)));
    fold.addEventListener("toggle", () => fold.append(details()), { once: true });
    return fold;
  }

  function valuesOf({ values, distinct_count: total }) {
    const pairs = values.flatMap((each) => [h("dt", {}, shown(each.value)), h("dd", {}, each.observation_count.toLocaleString("en"))]);
    const rest = total > values.length && h("p.muted", {}, `The commonest ${values.length} of ${total.toLocaleString("en")}.`);
    return h("div", {}, h("dl.pairs", {}, pairs), rest);
  }

  function update() {
    const fields = editor.fields(editor.browsedGrain);
    if (!fields || (drawn[0] === fields && drawn[1] === search.value)) return;
    drawn = [fields, search.value];
    const isFound = ({ key }) => key.toLowerCase().includes(search.value.toLowerCase());
    const about = (each) => () => h("p.muted", {}, `${each.source === "metric" ? "A metric" : "A run column"}. Unit: ${each.score_unit || "none claimed"}.`);
    list.replaceChildren(
      h("h3", {}, "Measures"),
      ...fields.measures.filter(isFound).map((each) => entry(each.key, counted(each.rows_with_value, "row"), about(each))),
      h("h3", {}, "Dimensions"),
      ...fields.dimensions.filter(isFound).map((each) => entry(each.key, counted(each.distinct_count, "value"), () => valuesOf(each))),
    );
  }

  const grain = select({ ...editor.bind(editor, "browsedGrain"), choices: () => GRAINS });
  const body = h("div.stack.tight", {}, field("Grain of these fields", "browsed", grain), search, live(list, update));
  return h("details.card", {}, h("summary", {}, h("h2", {}, "Fields")), body);
}
