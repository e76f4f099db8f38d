// Picks several values from those in the data. Enter takes the highlighted match, and any other value can be typed.

import { button, h, live, shown } from "./dom.js";

/** `offered` gives {values: [{value, observation_count}], distinct_count}. */
export function picker({ label, none, get, set, offered }) {
  const summary = h("summary", { "aria-label": label });
  const search = h("input", { type: "search", placeholder: "Find, and press Enter", "aria-label": `Find in ${label}` });
  const list = h("div.values");
  const literal = button("", () => pick(search.value), ".link");
  const more = h("p.muted.small");
  const box = h("details.picker", {}, summary, h("div.menu", {}, search, list, literal, more));
  let listed, best;

  function toggle(value, isPicked) {
    set([...get().filter((each) => each !== value), ...(isPicked ? [value] : [])]);
    update();
  }

  function pick(value) {
    search.value = "";
    search.focus();
    toggle(value, true);
  }

  function option([value, count]) {
    const tick = h("input", { type: "checkbox", value, onchange: () => toggle(value, tick.checked) });
    return h("label", {}, tick, h("bdi", {}, shown(value)), h("span.muted", { "aria-hidden": true }, count?.toLocaleString("en")));
  }

  function update() {
    const picked = get();
    summary.replaceChildren(h(picked.length ? "bdi" : "span.muted", {}, picked.map(shown).join(", ") || none));
    if (!box.open) return;
    const { values = [], distinct_count: total = 0 } = offered() ?? {};
    const counts = new Map(values.map((each) => [each.value, each.observation_count]));
    const every = [...picked.filter((value) => !counts.has(value)).map((value) => [value]), ...counts];
    const typed = search.value.trim().toLowerCase();
    const matches = every.filter(([value]) => shown(value).toLowerCase().includes(typed));
    const first = (test) => matches.find(([value]) => test(value))?.[0];
    best = first((value) => value === search.value) ?? first((value) => value.toLowerCase() === typed) ?? first(() => true);
    const found = matches.slice(0, 300);
    if (listed !== (listed = JSON.stringify(found))) list.replaceChildren(...found.map(option));
    for (const tick of list.querySelectorAll("input")) {
      tick.checked = picked.includes(tick.value);
      tick.parentElement.classList.toggle("best", typed !== "" && tick.value === best);
    }
    literal.hidden = !typed || best === search.value;
    literal.textContent = `Use “${search.value}” as typed`;
    const partly = total > values.length ? `The commonest ${values.length} of ${total.toLocaleString("en")}.` : "";
    more.textContent = found.length ? partly : "Nothing like that in these runs.";
  }

  search.addEventListener("input", update);
  search.addEventListener("keydown", ({ key }) => {
    if (key === "Enter" && search.value.trim()) pick(best ?? search.value);
  });
  box.addEventListener("toggle", update);
  box.addEventListener("keydown", ({ key }) => {
    if (key !== "Escape") return;
    box.open = false;
    summary.focus();
  });
  return live(box, update);
}

for (const type of ["pointerdown", "focusin"]) {
  document.addEventListener(type, ({ target }) => {
    for (const box of document.querySelectorAll(".picker[open]")) box.open = box.contains(target);
  });
}
