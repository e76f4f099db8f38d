// The controls of a list of filters.

import { h, rows, select, textInput } from "./dom.js";
import { OPERATORS, edit, joinValues, splitValues } from "./draft.js";
import { dimension, dimensionChoices, likelyDimension } from "./fields.js";
import { picker } from "./picker.js";

const DAY = /^\d{4}-\d\d-\d\d$/;

function commonest(fields, key) {
  const values = dimension(fields, key)?.values.toSorted((a, b) => b.observation_count - a.observation_count) ?? [];
  return values.slice(0, 1).map((each) => each.value);
}

/** `owner` is the dashboard or a chart, and `fields` gives those of its grain. */
export function filterRows(editor, owner, path, fields) {
  function row(filter, number) {
    const box = h("div.wide");
    const setValues = editor.action((values) => edit(filter, { values }));
    const reshape = editor.action((changes) => {
      edit(filter, changes);
      drawValues();
    });

    function valuesControl() {
      const label = `Values of filter ${number}`;
      if (["in", "not_in"].includes(filter.operator)) {
        return picker({ label, none: "Choose values", get: () => filter.values, set: setValues, offered: () => dimension(fields(), filter.key) });
      }
      const get = () => joinValues(filter.values);
      if (filter.operator === "contains") {
        const set = (text) => setValues(splitValues(text).filter((value) => value.trim()));
        return textInput({ "aria-label": label, placeholder: "Any of these, with commas between", get, set });
      }
      const isDay = filter.key === "day" && filter.values.every((value) => DAY.test(value));
      return textInput({ "aria-label": label, type: isDay ? "date" : "text", get, set: (text) => setValues(text ? [text] : []) });
    }

    function drawValues() {
      box.hidden = filter.operator.endsWith("empty");
      box.replaceChildren(valuesControl());
    }

    function setOperator(operator) {
      const values = filter.values.length ? filter.values : commonest(fields(), filter.key);
      reshape({ operator, values: ["gte", "lte"].includes(operator) ? values.slice(0, 1) : values });
    }

    drawValues();
    return [
      select({
        "aria-label": `Field of filter ${number}`,
        className: "grows",
        get: () => filter.key,
        set: (key) => reshape({ key, operator: filter.operator || "in", values: commonest(fields(), key) }),
        choices: () => dimensionChoices(fields()),
      }),
      select({ "aria-label": `Test of filter ${number}`, get: () => filter.operator, set: setOperator, choices: () => OPERATORS }),
      box,
    ];
  }

  function add() {
    const key = likelyDimension(fields(), owner.filters.map((filter) => filter.key));
    owner.filters.push({ key, operator: "in", values: commonest(fields(), key) });
  }

  return rows({
    noun: "filter",
    items: () => owner.filters,
    pathOf: (filter) => `${path}.${owner.filters.indexOf(filter)}`,
    row,
    add: editor.action(add),
    remove: editor.action((filter) => (owner.filters = owner.filters.filter((each) => each !== filter))),
  });
}
