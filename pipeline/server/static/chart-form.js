// The controls of one chart.

import { field, h, live, rows, select } from "./dom.js";
import { readMeasure, writeChart } from "./draft.js";
import { GRAINS, dimensionChoices, measureChoices } from "./fields.js";
import { filterRows } from "./filters.js";
import * as measures from "./measures.js";

const KINDS = [["bar", "Bar"], ["line", "Line"], ["scatter", "Scatter"], ["heatmap", "Heatmap"], ["table", "Table"]];
const AGGREGATES = ["mean", "median", "sum", "count", "min", "max", "stddev", "sem"].map((name) => [name]);

function measureRows(editor, chart, path, fields) {
  function row(measure, number) {
    const part = (key) => ({
      get: () => measure[key],
      set: editor.action((text) => measures.changeMeasure(chart, measure, { [key]: text })),
    });
    return [
      select({ "aria-label": `Measure ${number}`, className: "grows", ...part("name"), choices: () => measureChoices(fields()) }),
      select({ "aria-label": `Aggregate ${number}`, ...part("aggregate"), choices: () => AGGREGATES }),
    ];
  }

  return rows({
    noun: "measure",
    items: () => measures.drawnMeasures(chart),
    pathOf: (measure) => `${path}.measures.${chart.measures.indexOf(measure)}`,
    row,
    add: editor.action(() => chart.measures.push(measures.newMeasure(chart, fields()))),
    remove: editor.action((measure) => measures.removeMeasure(chart, measure)),
  });
}

function errorBars(editor, chart) {
  const keyOf = ({ name, aggregate }) => `${name}:${aggregate}`;
  function choices() {
    const offered = [...measures.errorBarChoices(chart), ...(chart.errorBars ? [chart.errorBars] : [])];
    return [["", "None"], ...new Map(offered.map((each) => [keyOf(each), measures.measureLabel(each)]))];
  }
  return select({
    get: () => chart.errorBars && keyOf(chart.errorBars),
    set: editor.action((key) => measures.setErrorBars(chart, key ? readMeasure(key) : null)),
    choices,
  });
}

function sorting(editor, chart) {
  const byMeasure = (measure, place) => [
    [`measure_descending ${place}`, `${measures.measureLabel(measure)}, highest first`],
    [`measure_ascending ${place}`, `${measures.measureLabel(measure)}, lowest first`],
  ];
  function get() {
    const { sort, sort_measure: place } = writeChart(chart);
    return sort === "group" && chart.sortBy?.position === undefined ? "group" : `${sort} ${place}`;
  }
  function set(choice) {
    const [sort, place] = choice.split(" ");
    Object.assign(chart, { sort, sortBy: chart.measures[place] ?? null });
  }
  return select({ get, set: editor.action(set), choices: () => [["group", "Group"], ...chart.measures.flatMap(byMeasure)] });
}

export function chartForm(editor, chart, path) {
  const fields = () => editor.fields(chart.grain);
  const key = (place) =>
    select({
      get: () => chart.groupBy[place],
      set: editor.action((name) => (chart.groupBy = Object.assign([...chart.groupBy], { [place]: name }).filter(Boolean))),
      choices: () => [["", "Nothing"], ...dimensionChoices(fields())],
    });
  const setKind = editor.action((kind) => measures.fitToKind(Object.assign(chart, { kind }), fields()));
  const bars = field("Error bars", "", errorBars(editor, chart));
  return h(
    "div.chart-form",
    {},
    field("Kind", `${path}.kind`, select({ get: () => chart.kind, set: setKind, choices: () => KINDS })),
    field("Grain", `${path}.grain`, select({ ...editor.bind(chart, "grain"), choices: () => GRAINS })),
    field("Group by", `${path}.group_by.0 ${path}.group_by`, key(0)),
    field("Then by", `${path}.group_by.1`, key(1)),
    // A file may name more than the two that a chart can have. They are shown, so that they can be taken out.
    chart.groupBy.slice(2).map((_, extra) => field("And by", `${path}.group_by.${extra + 2}`, key(extra + 2))),
    wide(field("Measures", `${path}.measures`, measureRows(editor, chart, path, fields))),
    wide(field("This chart's filters", `${path}.filters`, filterRows(editor, chart, `${path}.filters`, fields))),
    wide(live(bars, () => (bars.dataset.field = `${path}.error_bars ${path}.measures.${chart.measures.indexOf(chart.errorBars)}`))),
    wide(field("Sort by", `${path}.sort ${path}.sort_measure`, sorting(editor, chart))),
  );
}

function wide(element) {
  element.classList.add("double");
  return element;
}
