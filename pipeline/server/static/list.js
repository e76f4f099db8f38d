// A group's dashboards.

import { button, counted, h, notice } from "./dom.js";

export async function showList(root, api, group, groups) {
  const dashboards = await api.list();
  const failure = h("div", { role: "alert" });

  async function remove(dashboard) {
    if (!confirm(`Delete “${dashboard.name}”? This cannot be undone.`)) return;
    try {
      await api.remove(dashboard);
      await showList(root, api, group, groups);
    } catch (refused) {
      failure.replaceChildren(notice("bad", `Not deleted. ${refused.message}`));
    }
  }

  function item(dashboard) {
    const { id, name, description, chart_count: charts, page, error } = dashboard;
    const title = h("a", { href: `?dashboard=${encodeURIComponent(id)}` }, h("bdi", {}, name));
    const copying = !error && h("a", { href: `?copy=${encodeURIComponent(id)}`, "aria-label": `Duplicate ${name}` }, "Duplicate");
    const deleting = Object.assign(button("Delete", () => remove(dashboard), ".link"), { ariaLabel: `Delete ${name}` });
    return h(
      "li",
      {},
      h("div.name", {}, title, h("p.muted.small", {}, error ? "Has a mistake. Open it to mend it." : counted(charts, "chart"))),
      h(error ? "p.says.broken" : "p.says", {}, error?.replaceAll("`", "") ?? description),
      h("div.state.small", {}, page && h("a", { href: page, "aria-label": `Published page of ${name}` }, "Published page"), copying, deleting),
    );
  }

  const link = (name) => h("a", { href: `/g/${encodeURIComponent(name)}/analysis`, ariaCurrent: name === group ? "page" : null }, name);
  const nothing = h("div.empty", {}, h("p.empty-title", {}, "No dashboards yet"), h("p", {}, "Start one with New dashboard: pick some runs, add charts, and save."));
  root.replaceChildren(
    h(
      "header.heading.spread",
      {},
      h("div", {}, h("p.eyebrow", {}, "Builder"), h("h1", {}, "Dashboards")),
      h("a.button.primary", { href: "?new" }, "New dashboard"),
    ),
    ...(groups.length > 1 ? [h("nav.tabs.groups", { "aria-label": "Groups" }, groups.map(link))] : []),
    failure,
    dashboards.length ? h("ul.reports.card.flush", {}, dashboards.map(item)) : nothing,
  );
  root.dataset.settled = true;
}
