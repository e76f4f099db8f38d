// One tooltip serves terms and chart marks. A mark has its own text, and a plot shows a row of its table.

const tooltip = Object.assign(document.createElement("div"), { className: "tooltip", role: "tooltip" });

function rowTip(figure, number) {
  const table = figure.querySelector("table");
  const [name, ...cells] = table.tBodies[0].rows[number].cells;
  const pairs = Object.assign(element("dl"), { className: "pairs" });
  const headOf = (cell) => table.tHead.rows[0].cells[cell.cellIndex];
  const shown = cells.filter((cell) => !cell.hidden);
  // A series has one column, or three: its value and the ends of its range.
  for (const series of new Set(shown.map((cell) => headOf(cell).dataset.series))) {
    const [cell, low, high] = shown.filter((each) => headOf(each).dataset.series === series);
    const entry = figure.querySelector(`.legend [data-series="${series}"] .variant`);
    const range = low?.dataset.csv ? ` (${low.textContent} to ${high.textContent})` : "";
    pairs.append(element("dt", entry?.cloneNode(true) ?? headOf(cell).textContent), element("dd", cell.textContent + range));
  }
  return [element("strong", name.textContent), pairs];
}

// Moves a plot's cursor to the point that is nearest to the pointer, and returns that point's row.
function pointAt(area, x) {
  const { left, width } = area.querySelector(".backdrop").getBoundingClientRect();
  const shares = area.dataset.points.split(" ").map((point) => point / 1000);
  const gaps = shares.map((share) => Math.abs(left + share * width - x));
  const row = gaps.indexOf(Math.min(...gaps));
  for (const end of ["x1", "x2"]) area.querySelector(".cursor").setAttribute(end, `${100 * shares[row]}%`);
  return row;
}

function showTip(target, x, y) {
  const source = target?.closest?.("[data-tip], [data-points]");
  if (!source) return tooltip.remove();
  const { tip } = source.dataset;
  tooltip.replaceChildren(...(tip === undefined ? rowTip(source.closest(".figure"), pointAt(source, x)) : [tip]));
  document.body.append(tooltip);
  tooltip.style.left = "0";
  const { width, height } = tooltip.getBoundingClientRect();
  const left = x + 14 + width < document.documentElement.clientWidth - 8 ? x + 14 : x - 14 - width;
  tooltip.style.left = `${Math.max(8, left)}px`;
  tooltip.style.top = `${Math.max(8, y + 16 + height < innerHeight ? y + 16 : y - 28 - height)}px`;
}

let follower = () => tooltip.remove(); // moves the tooltip along when the page scrolls

for (const type of ["pointermove", "pointerdown"]) {
  document.addEventListener(type, ({ target, pointerType, clientX: x, clientY: y }) => {
    follower = () => showTip(pointerType === "mouse" && document.elementFromPoint(x, y), x, y);
    showTip(target, x, y);
  });
}
document.addEventListener("focusin", ({ target }) => {
  follower = () => {
    const { left, bottom } = target.getBoundingClientRect();
    showTip(target, left - 14, bottom - 10);
  };
  follower();
});
document.addEventListener("keydown", ({ key }) => {
  if (key !== "Escape") return;
  follower = () => tooltip.remove();
  follower();
});
document.addEventListener("scroll", () => follower(), true);
