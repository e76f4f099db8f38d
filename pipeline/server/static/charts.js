// The dashboard's charts, each with its controls and its live preview.

import { server } from "./api.js";
import { chartForm } from "./chart-form.js";
import { button, h, iconButton, singleClick, textInput } from "./dom.js";
import { liveCharts, readChart, writeChart, writeDraft } from "./draft.js";
import { fitToKind } from "./measures.js";
import { unknownKeys } from "./unknown-keys.js";

export function chartList(editor) {
  const { draft } = editor;
  const { charts } = draft;
  const list = h("div.stack");
  const views = new WeakMap(); // each chart's preview and controls, kept while charts move

  function viewOf(chart) {
    if (!views.has(chart)) views.set(chart, { box: h("div.preview"), title: "", isOpen: false });
    return views.get(chart);
  }

  /** Draws the list anew after a change to it, and puts the focus on a control of `chart`. */
  function redraw(chart, selector = "input") {
    draw();
    editor.changed();
    (viewOf(chart).element.querySelector(selector) ?? add).focus();
  }

  function tools(chart, number, form) {
    const view = viewOf(chart);
    const edit = h("button.button", { type: "button", "aria-expanded": view.isOpen, "aria-label": `Edit chart ${number}` }, "Edit");
    edit.addEventListener("click", () => {
      edit.ariaExpanded = view.isOpen = !view.isOpen;
      form.hidden = !view.isOpen;
    });
    const move = (sign, word, other) => {
      const swap = () => {
        const [from, to] = [charts.indexOf(chart), charts.indexOf(other)];
        [charts[from], charts[to]] = [other, chart];
        redraw(chart, ".icon:enabled");
      };
      return Object.assign(iconButton(sign, `Move chart ${number} ${word}`, swap), { disabled: !other });
    };
    const duplicate = () => {
      const copy = structuredClone(chart);
      charts.splice(charts.indexOf(chart) + 1, 0, copy);
      redraw(copy);
    };
    const live = liveCharts(draft);
    return h(
      "div.tools",
      {},
      edit,
      Object.assign(button("Duplicate", singleClick(duplicate)), { ariaLabel: `Duplicate chart ${number}` }),
      move("↑", "up", live[number - 2]),
      move("↓", "down", live[number]),
      iconButton("✕", `Delete chart ${number}`, () => redraw(Object.assign(chart, { isDeleted: true }), "button")),
    );
  }

  function card(chart) {
    const place = liveCharts(draft).indexOf(chart);
    const [path, number, view] = [`charts.${place}`, place + 1, viewOf(chart)];
    const form = Object.assign(chartForm(editor, chart, path), { hidden: !view.isOpen });
    view.input = textInput({
      className: "title",
      "aria-label": `Title of chart ${number}`,
      placeholder: view.title || "Title",
      maxLength: 300,
      ...editor.bind(chart, "title"),
    });
    return h(
      "section.card.chart",
      { "aria-label": `Chart ${number}` },
      h("div.chart-head", {}, view.input, tools(chart, number, form)),
      unknownKeys(chart, path, () => redraw(chart)),
      form,
      h("div", { "data-field": path }),
      view.box,
    );
  }

  function deletedCard(chart) {
    const name = chart.title || viewOf(chart).title || "a chart";
    const undo = button("Undo", singleClick(() => redraw(Object.assign(chart, { isDeleted: false }))), ".link");
    return h("p.card.deleted.small", {}, h("span.muted", {}, "Deleted ", h("bdi", {}, name), "."), undo);
  }

  function draw() {
    const nothing = h("div.empty", {}, h("p.empty-title", {}, "No charts yet"), h("p", {}, "Pick a cohort, then add a chart. It is drawn as you change it."));
    const cards = charts.map((chart) => (viewOf(chart).element = chart.isDeleted ? deletedCard(chart) : card(chart)));
    list.replaceChildren(...(cards.length ? cards : [nothing]));
  }

  async function refresh(chart, { cohort, filters }) {
    const view = viewOf(chart);
    const request = { cohort, filters, chart: { ...writeChart(chart), title: "" } };
    const asked = JSON.stringify([server.revision, request]);
    if (view.asked === asked) return;
    view.asked = asked;
    view.box.ariaBusy = true;
    const answer = await editor.api.preview(request).catch((refused) => ({ refused }));
    if (view.asked !== asked) return;
    // During an outage the old preview stays, greyed out, and the next poll asks again.
    if (answer.refused?.isOutage) view.asked = null;
    else await show(view, answer);
    editor.repaint();
  }

  async function show(view, { title, html, refused }) {
    const { box } = view;
    const wasOpen = box.querySelector("details")?.open;
    view.mistakes = refused?.mistakes.map((each) => ({ ...each, field: each.field || "chart" }));
    box.style.minHeight = `${box.offsetHeight}px`;
    if (refused) {
      box.replaceChildren(h("p.muted.small", {}, "No preview. Correct what is marked in red."));
    } else {
      // The server's own escaped markup: the same that the published page has.
      box.innerHTML = html;
      view.input.placeholder = view.title = title;
      if (wasOpen) box.querySelector("details")?.toggleAttribute("open");
      await readout.refresh();
    }
    box.style.minHeight = "";
    box.ariaBusy = null;
  }

  function addChart() {
    const chart = readChart({ kind: "bar" });
    fitToKind(chart, editor.fields("run"));
    viewOf(chart).isOpen = true;
    charts.push(chart);
    redraw(chart);
  }

  const add = button("+ Add chart", singleClick(addChart));
  draw();
  return {
    element: h("div.stack", { "data-field": "charts" }, list, h("div", {}, add)),
    refresh() {
      const written = writeDraft(draft);
      return Promise.all(liveCharts(draft).map((chart) => refresh(chart, written)));
    },
    mistakes: () =>
      liveCharts(draft).flatMap((chart, place) =>
        (viewOf(chart).mistakes ?? []).map((each) => ({ ...each, field: each.field.replace(/^chart\b/, `charts.${place}`) })),
      ),
  };
}
