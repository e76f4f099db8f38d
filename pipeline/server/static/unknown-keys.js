// A key that no chart has stays in the draft, and so blocks a save, until the user says what should become of it.

import { button, h } from "./dom.js";
import { fitsForm, readChart, writeChart } from "./draft.js";

const KNOWN = Object.keys(writeChart(readChart({})));

const stem = (key) => key.toLowerCase().replace(/[^a-z]|s$/g, "");

export function unknownKeys(chart, path, redraw) {
  return Object.entries(chart.unknown).map(([key, value]) => {
    const meant = KNOWN.find((name) => stem(name) === stem(key) && fitsForm({ [name]: value }));

    function resolve(keep) {
      const written = writeChart(chart);
      delete written[key];
      if (keep) written[meant] = Array.isArray(written[meant]) ? written[meant].concat(value ?? []) : value;
      Object.assign(chart, readChart(written));
      redraw();
    }

    return h(
      "div.unknown",
      { "data-field": `${path}.${key}` },
      h("code", {}, `${key}: ${JSON.stringify(value)}`),
      h("div.tools", {}, meant && button(`Use it as ${meant}`, () => resolve(true)), button("Remove it", () => resolve(false))),
    );
  });
}
