// Sorts, searches and pages the tables of the `data_table` macro. Their cells come printed; see reports/data_table.py.

const TABLE_PARAMS = ["search", "sort", "above", "page"];
const tableData = new WeakMap();

function tableState(table) {
  const query = new URLSearchParams(location.search);
  return Object.fromEntries(TABLE_PARAMS.map((name) => [name, query.get(`${table.dataset.table}-${name}`) ?? ""]));
}

async function loadTable(table) {
  if (!tableData.has(table)) {
    const nodes = await loadView(JSON.parse(table.querySelector("[data-slot]").dataset.views).all);
    tableData.set(table, JSON.parse(nodes.map((node) => node.textContent).join("")));
  }
  return tableData.get(table);
}

function sortOf(columns, state) {
  const [, minus, index] = state.sort.match(/^(-?)(\d+)$/) ?? [];
  return columns[index] && { index: Number(index), sign: minus ? -1 : 1 };
}

function comparedColumns(columns, state) {
  const indexes = state.above.split(",");
  return indexes.length === 2 && indexes.every((index) => columns[index]?.isText === false) ? indexes : null;
}

// The numbers of the rows that the state keeps, in its order.
function chosenRows(columns, state) {
  let rows = [...columns[0].places.keys()];
  for (const word of state.search.toLowerCase().split(/\s+/).filter(Boolean)) {
    const searched = columns.filter((column) => column.isText);
    const hits = searched.map((column) => column.texts.map((text) => text.toLowerCase().includes(word)));
    rows = rows.filter((row) => searched.some((column, index) => hits[index][column.places[row]]));
  }
  const compared = comparedColumns(columns, state)?.map((index) => columns[index]);
  if (compared) {
    const [one, other] = compared.map((column) => (row) => parseFloat(column.csv[column.places[row]]));
    rows = rows.filter((row) => one(row) > other(row));
  }
  const sort = sortOf(columns, state);
  if (sort) {
    const { places, texts } = columns[sort.index];
    const isUnknown = (row) => places[row] === texts.length - 1; // these go last either way
    rows.sort((a, b) => isUnknown(a) - isUnknown(b) || sort.sign * (places[a] - places[b]));
  }
  return rows;
}

function tableRow(columns, row) {
  const cells = columns.map((column, index) => {
    const [text, href] = [column.texts[column.places[row]], column.links[row]];
    const cell = element(index ? "td" : "th", href ? Object.assign(element("a", text), { href }) : text);
    return Object.assign(cell, { className: column.isText ? "text" : "" });
  });
  return element("tr", ...cells);
}

// Points the CSV link at every page of the rows that are shown.
function offerRows(table, { columns, csvHead }, rows) {
  const lines = rows.map((row) => `${columns.map((column) => column.csv[column.places[row]]).join(",")}\r\n`);
  const text = csvHead + lines.join("");
  const mark = /[^\0-\x7f]/.test(text) ? "\ufeff" : ""; // without it, Excel does not read UTF-8
  const link = table.querySelector("a.csv");
  URL.revokeObjectURL(link.href);
  link.href = URL.createObjectURL(new Blob([mark + text], { type: "text/csv" }));
}

async function fillTable(table) {
  // Until the reader asks for something else, the rows that came with the page serve.
  if (!tableData.has(table) && !Object.values(tableState(table)).some(Boolean)) return;
  const data = await loadTable(table).catch(() => null);
  if (!data) return table.querySelector("tbody").replaceChildren(element("tr", element("td", failureNotice())));
  const [state, { columns }] = [tableState(table), data];
  const rows = chosenRows(columns, state);
  const size = Number(table.dataset.rowsAPage);
  const last = Math.max(Math.ceil(rows.length / size), 1);
  const page = Math.min(Math.max(parseInt(state.page) || 1, 1), last);
  const shown = rows.slice((page - 1) * size, page * size);
  Object.assign(table.dataset, { page, last });
  table.querySelector("tbody").replaceChildren(...shown.map((row) => tableRow(columns, row)));
  offerRows(table, data, rows);

  const [heads, sort, compared] = [all("thead th", table), sortOf(columns, state), comparedColumns(columns, state)];
  heads.forEach((head, index) => (head.ariaSort = sort?.index !== index ? null : sort.sign > 0 ? "ascending" : "descending"));
  const { plural } = table.dataset;
  const [from, to, total] = [(page - 1) * size + 1, (page - 1) * size + shown.length, rows.length].map((n) => n.toLocaleString("en"));
  const counted = `${plural[0].toUpperCase()}${plural.slice(1)} ${from} to ${to} of ${total}`;
  table.querySelector("[role=status]").textContent = rows.length ? counted : `No ${plural} match`;
  const narrowed = table.querySelector(".narrowed");
  narrowed.hidden = !compared;
  narrowed.firstChild.textContent = `Only ${plural} where ${compared?.map((index) => heads[index].textContent).join(" is higher than ")}.`;
  const search = table.querySelector("input");
  if (search !== document.activeElement || search.value.trim() !== state.search) search.value = state.search;
  table.querySelector(".pager").hidden = last === 1;
  const focused = document.activeElement;
  all(".pager button", table).forEach((button, index) => (button.disabled = page === (index < 2 ? 1 : last)));
  // A button that has just been disabled would drop the keyboard's place.
  if (table.contains(focused) && focused.disabled) table.querySelector(".pager :enabled")?.focus({ preventScroll: true });
}

function fillTables() {
  return Promise.all(all("[data-table]").filter(isShown).map(fillTable));
}

document.addEventListener("click", ({ target }) => {
  const [table, button] = [target.closest("[data-table]"), target.closest("button[value]")];
  if (!table || !button) return;
  const id = table.dataset.table;
  const head = button.closest("th");
  if (head) {
    // Figures start with the largest, and text with A.
    const descending = head.ariaSort ? head.ariaSort === "ascending" : !head.matches(".text");
    choose({ [`${id}-sort`]: (descending ? "-" : "") + button.value }, `${id}-page`);
  } else {
    const page = Number(table.dataset.page ?? 1);
    const pages = { first: null, previous: page - 1, next: page + 1, last: table.dataset.last ?? Number.MAX_SAFE_INTEGER };
    // A new page is read from its top, which on a phone is far above the buttons.
    choose({ [`${id}-page`]: pages[button.value] }).then(() => table.getBoundingClientRect().top < 0 && table.scrollIntoView());
  }
});

document.addEventListener("input", ({ target }) => {
  const id = target.closest("[data-table]")?.dataset.table;
  if (!id) return;
  // Typing replaces the address, so that Back does not undo it letter by letter.
  const url = new URL(location.href);
  for (const name of ["search", "page"]) url.searchParams.delete(`${id}-${name}`);
  if (target.value.trim()) url.searchParams.set(`${id}-search`, target.value.trim());
  history.replaceState(null, "", url);
  readout.refresh();
});
