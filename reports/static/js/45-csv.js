// Saves a table as it is shown: without the rows and columns of series that are not ticked, or drawings.
// A cell gives its text, unless it or its parts have `data-csv`, which holds a figure unrounded and with no unit.

function cellValues(cell) {
  const parts = cell.matches("[data-csv]") ? [cell] : all("[data-csv]", cell);
  if (parts.length) return parts.map((part) => part.dataset.csv);
  // The text of a table inside a closed fold is not laid out, so it has no `innerText`.
  const text = (cell.innerText || cell.textContent).replace(/\s+/g, " ").trim();
  return [text === "—" ? "" : text.replace(/^−(?=[\d$])/, "-")];
}

// Text that a spreadsheet would run as a formula gets an apostrophe before it, as in reports/spreadsheet.py.
function csvCell(text) {
  const isFormula = /^([\t\r\n]|\s*[=+\-@＝＋－＠])/.test(text) && !/^[+-]\$?[\d,.]+(e[+-]?\d+|%)?$/.test(text);
  const safe = isFormula ? `'${text}` : text;
  return /[",\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

// The name in a `.group` row becomes the first cell of the rows under it, headed by the table's `data-group`.
function csvOf(table) {
  let [group, text] = [table.dataset.group, ""];
  for (const row of all("tr:not([hidden], .joined)", table)) {
    const values = [...row.cells].filter((cell) => !cell.matches("[hidden], [aria-hidden]")).flatMap(cellValues);
    if (row.matches(".group")) group = values[0];
    else text += `${[group ?? [], values].flat().map(csvCell).join(",")}\r\n`;
  }
  return /[^\0-\x7f]/.test(text) ? `\ufeff${text}` : text; // without the mark, Excel does not read UTF-8
}

document.addEventListener("click", ({ target }) => {
  if (!target.matches("button.csv")) return;
  const href = URL.createObjectURL(new Blob([csvOf(target.parentElement.querySelector("table"))], { type: "text/csv" }));
  Object.assign(element("a"), { href, download: target.dataset.file }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
});
