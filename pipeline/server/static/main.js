// The builder: a group's list, or with ?dashboard=ID, ?copy=ID or ?new, the editor.

import { call, groupApi, poll, server } from "./api.js";
import { h, notice } from "./dom.js";
import { fitsForm } from "./draft.js";
import { showEditor } from "./editor.js";
import { showList } from "./list.js";
import { showTextEditor } from "./text-editor.js";

const root = document.getElementById("builder");
const api = groupApi(root.dataset.group);
const query = new URLSearchParams(location.search);

document.getElementById("sign-out")?.addEventListener("click", async () => {
  try {
    await call("DELETE", "/api/session");
    location.reload();
  } catch {
    alert("You are still signed in, because the server does not answer. Try again.");
  }
});

async function open(id, asCopy) {
  let saved;
  try {
    saved = await api.read(id);
  } catch (refused) {
    if (refused.status !== 422) throw refused;
    return showTextEditor(root, api, id, refused.message);
  }
  const misfit = saved.charts.findIndex((chart) => !fitsForm(chart));
  if (misfit < 0) return showEditor(root, api, saved, asCopy);
  return showTextEditor(root, api, id, `Chart ${misfit + 1} has a list or nested keys where plain text is due.`);
}

root.replaceChildren(h("p.muted", {}, "Loading…"));
try {
  if (query.has("dashboard") || query.has("copy")) await open(query.get("dashboard") ?? query.get("copy"), query.has("copy"));
  else if (query.has("new")) await showEditor(root, api);
  else await showList(root, api, root.dataset.group, JSON.parse(root.dataset.groups));
} catch (error) {
  if (!error.mistakes) console.error(error);
  root.replaceChildren(notice("bad", `${error.message} `, h("a", { href: location.pathname }, "All dashboards")));
  if (error.isOutage) poll(api, () => server.outage || location.reload());
}
