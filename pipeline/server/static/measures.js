// Edits of a chart's measures, which keep its error bars and its order true to what is drawn.

import { edit, isSameMeasure, readMeasure } from "./draft.js";
import { likelyDimension, likelyMeasure } from "./fields.js";

/** The spreads that can stand beside each aggregate. */
const SPREADS = { mean: ["sem", "stddev"], median: ["stddev"] };

export function hasErrorBars(kind) {
  return kind === "bar" || kind === "line";
}

export function drawnMeasures(chart) {
  return chart.measures.filter((each) => each !== chart.errorBars);
}

export function measureLabel({ name, aggregate }) {
  return `${name.replace(/^run_column:/, "")} (${aggregate})`;
}

/** The measure that the error bars are drawn on, chosen as the published page chooses it. */
function measureWithBars(chart) {
  const drawn = drawnMeasures(chart);
  return chart.errorBars && (drawn.find((each) => each.name === chart.errorBars.name) ?? drawn[0]);
}

export function newMeasure(chart, fields) {
  return readMeasure(likelyMeasure(fields, chart.measures.map(({ name, aggregate }) => `${name}:${aggregate}`)));
}

export function changeMeasure(chart, measure, changes) {
  const bars = measure === measureWithBars(chart) && chart.errorBars;
  const areItsOwn = bars && bars.name === measure.name;
  edit(measure, changes);
  if (!bars) return;
  // Bars that came from another metric, or that do not suit the new aggregate, would no longer describe this measure.
  if (areItsOwn && SPREADS[measure.aggregate]?.includes(bars.aggregate)) edit(bars, { name: measure.name });
  else setErrorBars(chart, null);
}

export function removeMeasure(chart, measure) {
  if (measure === measureWithBars(chart)) setErrorBars(chart, null);
  chart.measures = chart.measures.filter((each) => each !== measure);
  if (chart.sortBy === measure) Object.assign(chart, { sort: "group", sortBy: null });
}

/** What the error bars could be: a spread of a drawn measure, or another of the measures. */
export function errorBarChoices(chart) {
  if (!hasErrorBars(chart.kind)) return [];
  const drawn = drawnMeasures(chart);
  const series = chart.groupBy.length > 1 ? drawn.slice(0, 1) : drawn;
  const spreads = series.flatMap(({ name, aggregate }) => (SPREADS[aggregate] ?? []).map((each) => ({ name, aggregate: each })));
  return [...spreads, ...drawn.slice(1)];
}

export function setErrorBars(chart, wanted) {
  const old = chart.errorBars;
  chart.errorBars = null;
  if (old) removeMeasure(chart, old);
  if (!wanted) return;
  chart.errorBars = chart.measures.slice(1).find((each) => isSameMeasure(each, wanted)) ?? wanted;
  if (!chart.measures.includes(chart.errorBars)) chart.measures.push(chart.errorBars);
}

/** Adds what a kind of chart cannot do without, and removes error bars from one that cannot have them. */
export function fitToKind(chart, fields) {
  if (!hasErrorBars(chart.kind)) setErrorBars(chart, null);
  const keys = { table: 0, heatmap: 2 }[chart.kind] ?? 1;
  while (chart.groupBy.length < keys) chart.groupBy.push(likelyDimension(fields, chart.groupBy));
  while (chart.measures.length < (chart.kind === "scatter" ? 2 : 1)) chart.measures.push(newMeasure(chart, fields));
}
