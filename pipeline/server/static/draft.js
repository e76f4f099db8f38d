// A dashboard while it is edited, and its conversion from and to what the API saves.
//
// The API names a measure by its text or its position. In a draft each measure, filter and chart is an object, and
// whatever refers to one holds that object, so that no edit can leave a reference pointing at something else.
// A filter, knob condition or measure keeps the `text` that it was read from until it is edited.

export const OPERATORS = [
  ["in", "is"],
  ["not_in", "is not"],
  ["contains", "contains"],
  ["gte", "is at least"],
  ["lte", "is at most"],
  ["is_empty", "is empty"],
  ["is_not_empty", "is not empty"],
];
const FILTER = new RegExp(`^(.+?):(${OPERATORS.map(([name]) => name).join("|")})(?::(.*))?$`, "s");

const list = (value) => [value ?? []].flat().map(String);

/** Changes a filter, knob condition or measure. */
export function edit(part, changes) {
  return Object.assign(part, changes, { text: undefined });
}

/** Commas separate values. `\,` is a comma inside one, and `\\` a backslash. */
export function splitValues(listed) {
  const values = listed ? [...`,${listed}`.matchAll(/,((?:\\[\\,]|[^,])*)/g)] : [];
  return [...new Set(values.map(([, value]) => value.replace(/\\([\\,])/g, "$1")))];
}

export function joinValues(values) {
  return values.map((value) => value.replace(/[\\,]/g, "\\$&")).join(",");
}

function readFilter(text) {
  const [, key = text, operator = "", listed] = FILTER.exec(text) ?? [];
  return { text, key, operator, values: splitValues(listed) };
}

function writeFilter({ text, key, operator, values }) {
  if (text !== undefined) return text;
  return operator.endsWith("empty") || !values.length ? `${key}:${operator}` : `${key}:${operator}:${joinValues(values) || ","}`;
}

function readKnob(text) {
  const [, name = text, operator = "", value = ""] = /^(.*?)(!=|>=|<=|==|=|>|<)(.*)$/s.exec(text) ?? [];
  return { text, name: name.trim(), operator: operator.replace("==", "="), value: value.trim() };
}

function writeKnob({ text, name, operator, value }) {
  return text ?? name + operator + value;
}

export function readMeasure(text) {
  const [, name = text, aggregate = ""] = /^(?:metric:(?=.*:))?(.*):(.*)$/s.exec(text.trim()) ?? [];
  return { text, name, aggregate };
}

function writeMeasure({ text, name, aggregate }) {
  return text ?? `${name}:${aggregate}`;
}

export function isSameMeasure(one, other) {
  return one.name === other.name && one.aggregate === other.aggregate;
}

/** A chart from a file may have mistakes. They are kept as they are, for the server to name and the user to mend. */
export function readChart({ title, kind, grain, group_by, measures, error_bars, filters, sort, sort_measure, ...unknown }) {
  const chart = {
    title: String(title ?? ""),
    kind: String(kind ?? "table"),
    grain: String(grain ?? "run"),
    groupBy: list(group_by),
    measures: list(measures).map(readMeasure), // the error bars' measure among them
    errorBars: error_bars == null ? null : readMeasure(String(error_bars)),
    filters: list(filters).map(readFilter),
    sort: String(sort ?? "group"),
    unknown, // keys that no chart has
  };
  chart.errorBars &&= chart.measures.findLast((each) => isSameMeasure(each, chart.errorBars)) ?? chart.errorBars;
  chart.sortBy = chart.measures[sort_measure ?? 0] ?? (sort_measure ? { position: sort_measure } : null);
  return chart;
}

export function writeChart(chart) {
  return {
    title: chart.title,
    kind: chart.kind,
    grain: chart.grain,
    group_by: chart.groupBy,
    measures: chart.measures.map(writeMeasure),
    error_bars: chart.errorBars && writeMeasure(chart.errorBars),
    filters: chart.filters.map(writeFilter),
    sort: chart.sort,
    sort_measure: chart.sortBy?.position ?? Math.max(chart.measures.indexOf(chart.sortBy), 0),
    ...chart.unknown,
  };
}

/** Whether the form can show all of a chart. One with other shapes in it is mended as text. */
export function fitsForm(chart) {
  const isPlain = (value) => value === null || typeof value !== "object";
  const isList = (key) => ["group_by", "measures", "filters"].includes(key);
  const { unknown } = readChart(chart);
  return Object.entries(chart).every(([key, value]) => Object.hasOwn(unknown, key) || (isList(key) ? [value].flat() : [value]).every(isPlain));
}

export function readDraft({ name = "", description = "", cohort = {}, filters = [], charts = [] } = {}) {
  const lists = Object.fromEntries(["scenario", "label", "status", "run_id"].map((key) => [key, list(cohort[key])]));
  return {
    name,
    description,
    cohort: { ...cohort, ...lists, knob: list(cohort.knob).map(readKnob) },
    filters: list(filters).map(readFilter),
    charts: charts.map(readChart), // a deleted one stays, with `isDeleted`, so that it can be brought back
  };
}

export function liveCharts(draft) {
  return draft.charts.filter((chart) => !chart.isDeleted);
}

export function writeDraft(draft) {
  return {
    name: draft.name,
    description: draft.description,
    cohort: { ...draft.cohort, knob: draft.cohort.knob.map(writeKnob) },
    filters: draft.filters.map(writeFilter),
    charts: liveCharts(draft).map(writeChart),
  };
}
