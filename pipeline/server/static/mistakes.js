// Shows each refusal beside the control that caused it.

import { h } from "./dom.js";

let lastId = 0;

/** The element whose `data-field` is the longest start of the path. The page as a whole has "". */
function placeOf(root, path) {
  const places = [...root.querySelectorAll("[data-field]")];
  for (const steps = path.split("."); steps.length; steps.pop()) {
    const found = places.find((place) => place.dataset.field.split(" ").includes(steps.join(".")));
    if (found) return found;
  }
  return root.querySelector('[data-field=""]');
}

/** The server words a mistake for files too. Beside a control, its path and its hints on syntax are only noise. */
function inScreenWords(message) {
  const sentences = message.replace(/^`[^`]*`: /, "").split(/(?<=[.?]) (?=[A-Z])/);
  const text = sentences.filter((sentence, place) => place === 0 || !sentence.includes("`")).join(" ");
  return text[0].toUpperCase() + text.slice(1);
}

export function showMistakes(root, mistakes, { asWritten = false } = {}) {
  const wanted = Map.groupBy(mistakes, ({ field }) => placeOf(root, field));
  for (const old of root.querySelectorAll(".mistake")) {
    if (wanted.has(old.parentElement)) continue;
    for (const control of root.querySelectorAll(`[aria-describedby="${old.id}"]`)) {
      control.removeAttribute("aria-invalid");
      control.removeAttribute("aria-describedby");
    }
    old.remove();
  }
  for (const [place, found] of wanted) {
    const text = [...new Set(found.map(({ message }) => (asWritten ? message : inScreenWords(message)).replaceAll("`", "")))].join(" ");
    const shown = place.querySelector(":scope > .mistake") ?? place.appendChild(h("p.mistake", { role: "alert", id: `mistake-${++lastId}` }));
    if (shown.textContent === text) continue;
    shown.textContent = text;
    for (const control of place.querySelectorAll(":scope > :is(input, select, textarea), :scope > .parts > :is(input, select)")) {
      control.setAttribute("aria-invalid", true);
      control.setAttribute("aria-describedby", shown.id);
    }
    place.closest("details.fold")?.toggleAttribute("open", true);
    place.closest(".chart-form[hidden]")?.parentElement.querySelector("[aria-expanded]").click();
  }
}
