// The page on which a dashboard that the form cannot show is mended, as YAML.

import { poll } from "./api.js";
import { field, h, notice, textInput, updateAll } from "./dom.js";
import { showMistakes } from "./mistakes.js";
import { saveBar } from "./saving.js";

export async function showTextEditor(root, api, id, reason) {
  const [{ text, version }, listed] = await Promise.all([api.readText(id), api.list()]);
  const saved = { ...listed.find((each) => each.id === id), id, version };
  const input = textInput({ tag: "textarea", className: "source", rows: 24, spellcheck: false, wrap: "off", get: () => text, set: () => editor.repaint() });
  const editor = {
    api,
    saved,
    saveMistakes: [],
    name: () => saved.name ?? id,
    content: () => input.value,
    send: (over, check) => api.replaceText(over, input.value, check),
    afterSave: () => location.reload(), // into the form
    repaint() {
      updateAll(root);
      showMistakes(root, editor.saveMistakes.map((each) => ({ ...each, field: "" })), { asWritten: true });
    },
  };
  const bar = saveBar(editor);
  const why = notice("warn", h("strong", {}, "This dashboard has a mistake. "), `${reason.replaceAll("`", "")} Mend it here and save, and the form opens.`);
  root.replaceChildren(bar.element, h("div.stack", {}, why, field("Dashboard as YAML", "text", input)));
  root.dataset.settled = true;
  poll(api, bar.refresh);
}
