// Plots come drawn, and only their y axis changes here. A dashboard's chart that was not drawn at build time is drawn
// from its spec by Vega, which is loaded on first need.

const vegaAddress = document.currentScript.dataset.vega;
const drawings = new WeakMap(); // for each chart, the width that it was last drawn at

// Shows the shortest of a plot's y axes that holds every series that is ticked.
function fitAxis(plot) {
  const needs = all("path[data-axis]:not([hidden])", plot).map((line) => Number(line.dataset.axis));
  if (!needs.length) return;
  const place = String(Math.max(...needs));
  for (const axis of all("g[data-axis]", plot)) axis.toggleAttribute("hidden", axis.dataset.axis !== place);
  plot.querySelector(".marks").setAttribute("viewBox", plot.querySelector("[data-box]:not([hidden])").dataset.box);
}

function drawChart(plot) {
  const width = plot.clientWidth;
  if (width && drawings.get(plot)?.width !== width) drawings.set(plot, { width, done: draw(plot, width) });
  return drawings.get(plot)?.done;
}

async function draw(plot, width) {
  const spec = { ...JSON.parse(plot.dataset.spec), width };
  plot.ariaBusy = true;
  try {
    await loadScript(vegaAddress);
    // With `ast`, Vega interprets its expressions and needs no eval.
    const options = { ast: true, renderer: "svg", actions: false, defaultStyle: false, tooltip: false };
    const stage = document.createElement("div");
    const embedded = await vegaEmbed(stage, spec, options);
    const svg = stage.querySelector("svg").cloneNode(true);
    embedded.finalize();
    for (const mark of all("[aria-label]", svg)) mark.dataset.tip = mark.getAttribute("aria-label");
    if (drawings.get(plot)?.width === width) plot.replaceChildren(svg);
  } catch (error) {
    console.error(error);
    drawings.delete(plot);
    plot.replaceChildren(failureNotice());
  } finally {
    plot.ariaBusy = null;
  }
}

function drawCharts() {
  return Promise.all(all(".plot[data-spec]").filter(isShown).map(drawChart));
}

let resizing;
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(drawCharts, 120);
});
