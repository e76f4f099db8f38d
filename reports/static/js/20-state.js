// The URL's query is the page's whole state. Controls write to it, and `refresh` makes the page follow it.

const visited = new WeakMap(); // for each slot, the nodes of the views that it has shown
let refreshing = Promise.resolve();

function chosen(param, allowed, fallback) {
  const value = new URLSearchParams(location.search).get(param);
  return allowed.includes(value) ? value : fallback;
}

function choose(changes, resets = "") {
  const url = new URL(location.href);
  for (const param of resets.split(" ")) url.searchParams.delete(param);
  for (const [param, value] of Object.entries(changes)) {
    url.searchParams.delete(param);
    for (const each of [value ?? []].flat()) url.searchParams.append(param, each);
  }
  url.hash = "";
  if (url.href !== location.href) history.pushState(null, "", url);
  return readout.refresh();
}

function syncTabs() {
  const keys = all(".tabs [data-tab]").map((tab) => tab.dataset.tab);
  const current = chosen("tab", keys, keys.find((key) => location.hash === `#${key}`) ?? keys[0]);
  for (const key of keys) {
    document.getElementById(`tab-${key}`).ariaCurrent = key === current ? "page" : null;
    document.getElementById(key).classList.toggle("current", key === current);
  }
}

function syncControls() {
  const query = new URLSearchParams(location.search);
  for (const select of all("select[data-param]")) {
    const options = [...select.options];
    const fallback = options.find((option) => option.defaultSelected) ?? options[0];
    select.value = chosen(select.dataset.param, options.map((option) => option.value), fallback.value);
  }
  for (const group of all(".switch[data-param]")) {
    const buttons = all("button", group);
    const value = chosen(group.dataset.param, buttons.map((button) => button.value), group.dataset.default);
    for (const button of buttons) button.ariaPressed = button.value === value;
  }
  for (const fold of all("details[data-param]")) fold.open = query.has(fold.dataset.param);
  for (const group of all(".choices")) syncChoices(group, query.getAll(group.dataset.param));
  all(".panel:has(.choices)").forEach(syncSeries);
}

// Checkboxes that pick which series show in their panel, up to a limit.
function syncChoices(group, asked) {
  const boxes = all("input", group);
  const most = Number(group.dataset.most);
  let picked = boxes.filter((box) => asked.includes(box.value)).slice(0, most);
  if (!picked.length) picked = boxes.filter((box) => box.defaultChecked);
  for (const box of boxes) {
    box.checked = picked.includes(box);
    box.disabled = picked.length === (box.checked ? 1 : most);
  }
}

// A part belongs to the series in its `data-series`, and shows while all of them are ticked.
function syncSeries(panel) {
  const unticked = all(".choices input:not(:checked)", panel).map((box) => box.dataset.place);
  for (const part of all("[data-series]", panel)) {
    const hidden = part.dataset.series.split(" ").some((place) => unticked.includes(place));
    if (hidden === part.hasAttribute("hidden")) continue;
    part.toggleAttribute("hidden", hidden);
    if (!part.matches(".figure thead th")) continue;
    for (const row of part.closest("table").tBodies[0].rows) row.cells[part.cellIndex].hidden = hidden;
  }
  all(".plot.fluid", panel).forEach(fitAxis);
}

// The default of a pinned select moves on as data arrives. Its value goes into the URL, so that a copied link keeps
// its meaning. If the URL asks for a value that is gone, the reader is told.
function pinDefaults() {
  const url = new URL(location.href);
  for (const select of all("[data-pinned] select").filter(isShown)) {
    const [{ param }, holder] = [select.dataset, select.closest("[data-pinned]")];
    if (!url.searchParams.has(param)) url.searchParams.set(param, select.value);
    holder.querySelector(".notice")?.remove();
    if (url.searchParams.get(param) === select.value) continue;
    const text = `The ${param} that this link asks for is not in the report. The latest is shown.`;
    holder.append(Object.assign(element("div", element("p", text)), { className: "notice warn", role: "status" }));
  }
  if (url.href !== location.href) history.replaceState(null, "", url);
}

// Resolves to whether the slot took a new view, which may hold slots of its own.
async function fillSlot(slot) {
  const addresses = JSON.parse(slot.dataset.views);
  const value = chosen(slot.dataset.slot, Object.keys(addresses), slot.dataset.default);
  if (value === slot.dataset.shown) return false;
  if (!visited.has(slot)) visited.set(slot, new Map([[slot.dataset.shown, [...slot.childNodes]]]));
  const seen = visited.get(slot);
  slot.ariaBusy = true;
  try {
    if (!seen.has(value)) seen.set(value, await loadView(addresses[value]));
    slot.replaceChildren(...seen.get(value));
    slot.dataset.shown = value;
    return true;
  } catch {
    slot.replaceChildren(failureNotice());
    delete slot.dataset.shown;
    return false;
  } finally {
    slot.ariaBusy = null;
  }
}

async function follow() {
  const focused = document.activeElement?.id;
  syncTabs();
  syncControls();
  const done = new Set();
  for (let slot; (slot = all("[data-slot]").find((each) => !done.has(each) && isShown(each))); ) {
    done.add(slot);
    if (await fillSlot(slot)) syncControls();
  }
  pinDefaults();
  // A control inside a view is replaced with it, and the keyboard must not lose its place.
  if (focused && document.activeElement === document.body) {
    const twin = document.getElementById(focused);
    (twin?.disabled ? twin.parentElement.querySelector(":enabled") : twin)?.focus({ preventScroll: true });
  }
}

readout.refresh = () => {
  refreshing = refreshing.then(follow, follow);
  return refreshing.then(() => Promise.all([drawCharts(), fillTables()]));
};

document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-tab], [data-sets]");
  const button = event.target.closest(".switch[data-param] button");
  const fold = event.target.closest("details[data-param] > summary")?.parentElement;
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    const { tab, sets, resets } = link.dataset;
    choose({ ...(tab && { tab }), ...Object.fromEntries(new URLSearchParams(sets)) }, resets).then(() => {
      if (link.closest(".tabs")) return;
      // A link to another part of the page takes the reader there.
      if (tab) document.getElementById(`tab-${tab}`).focus();
      else if (link.hash) document.querySelector(link.hash).scrollIntoView();
    });
  } else if (button) {
    const { param, resets } = button.parentElement.dataset;
    choose({ [param]: button.value }, resets);
  } else if (fold) {
    event.preventDefault();
    choose({ [fold.dataset.param]: fold.open ? null : fold.dataset.value });
  }
});

document.addEventListener("change", ({ target }) => {
  const group = target.closest(".choices");
  if (group) choose({ [group.dataset.param]: all(":checked", group).map((box) => box.value) });
  else if (target.dataset.param) choose({ [target.dataset.param]: target.value }, target.dataset.resets);
});

addEventListener("popstate", readout.refresh);
addEventListener("DOMContentLoaded", readout.refresh);
