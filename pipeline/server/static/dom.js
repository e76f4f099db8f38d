// Elements and plain controls. Text only ever becomes text nodes.
// A control reads and writes its value through `get` and `set`. One whose choices follow the data has `update`.

let lastId = 0;

/** h("a.button", {href}, "text"). Properties are set as such, but for names with a dash, which are attributes. */
export function h(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-")) made.setAttribute(name, value);
    else made[name] = value;
  }
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
}

export function live(element, update) {
  element.dataset.live = "";
  element.update = update;
  update();
  return element;
}

export function updateAll(within) {
  for (const element of within.querySelectorAll("[data-live]")) element.update();
}

export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function shown(value) {
  return value === "" ? "(empty)" : value;
}

export function notice(tone, ...children) {
  return h(`div.notice.${tone}`, {}, h("p", {}, ...children));
}

export function button(text, onclick, selector = "") {
  return h(`button${selector || ".button"}`, { type: "button", onclick }, text);
}

/** Ignores the second click of a double click, which would land on whatever the first one moved under the pointer. */
export function singleClick(onclick) {
  return (event) => {
    if (event.detail <= 1) onclick();
  };
}

export function iconButton(sign, label, onclick) {
  return h("button.icon", { type: "button", title: label, "aria-label": label, onclick: singleClick(onclick) }, sign);
}

/** A labelled control. Refusals of the part of the dashboard at `path` appear inside it. */
export function field(label, path, control) {
  control.id = `control-${++lastId}`;
  const isOne = control.matches("input, select, textarea");
  const name = h(isOne ? "label" : "span.label", isOne ? { htmlFor: control.id } : { id: `${control.id}-name` }, label);
  if (!isOne) {
    control.role = "group";
    control.setAttribute("aria-labelledby", name.id);
  }
  return h("div.field", { "data-field": path }, name, control);
}

export function textInput({ get, set, tag = "input", ...properties }) {
  const input = h(tag, { autocomplete: "off", ...properties });
  input.value = get() ?? "";
  input.addEventListener("input", () => set(input.value));
  return input;
}

/** `choices` gives [value, label, heading]. The current value is always among them, even if the runs lack it. */
export function select({ get, set, choices, ...properties }) {
  const control = h("select", { ...properties, onchange: () => set(control.value) });
  let listed;
  return live(control, () => {
    const value = get() ?? "";
    const all = choices();
    const every = all.some(([each]) => each === value) ? all : [[value, value || "Choose…"], ...all];
    if (listed !== (listed = JSON.stringify(every))) {
      const options = (some) => some.map(([each, label]) => h("option", { value: each }, label ?? each));
      const sections = [...Map.groupBy(every, ([, , heading]) => heading)];
      control.replaceChildren(
        ...sections.flatMap(([label, some]) => (label ? h("optgroup", { label }, options(some)) : options(some))),
      );
    }
    control.value = value;
  });
}

/** A row of controls for each item of a list, with buttons to remove one and to add one. `row` gets the item itself. */
export function rows({ noun, items, pathOf, row, add, remove }) {
  const list = h("div.rows");
  const adding = button(`+ Add ${noun}`, singleClick(addOne), ".link");
  let drawn = [];

  function addOne() {
    add();
    list.lastElementChild.querySelector("select, input").focus();
  }

  function draw(item, place) {
    const removing = iconButton("✕", `Remove ${noun} ${place + 1}`, () => {
      remove(item);
      adding.focus();
    });
    return h("div.row", {}, h("div.parts", {}, row(item, place + 1)), removing);
  }

  return live(h("div.list", {}, list, adding), () => {
    const now = [...items()];
    if (now.length !== drawn.length || now.some((item, place) => item !== drawn[place])) list.replaceChildren(...now.map(draw));
    drawn = now;
    now.forEach((item, place) => (list.children[place].dataset.field = pathOf(item)));
  });
}
