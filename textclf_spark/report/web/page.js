// Start the page, and lay it out again for a new width, a new theme, or paper.

// Each of KINDS sets a card's chart up, and returns a function that draws it.
const fixed = chart => (container, data) => () => chart(container, data);
const KINDS = { bars: fixed(bars), confusion: fixed(confusion), terms, thresholds };
const PLOTLY_KINDS = { lines: fixed(lines), candidates: fixed(candidates), picked, rates };

async function loadLibrary() {
  const packed = atob(document.getElementById("library").textContent), bytes = new Uint8Array(packed.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = packed.charCodeAt(i);
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  document.head.append(element("script", {}, await new Response(unpacked).text()));
}

function setUpCharts(kinds, charts) {
  const ofTheseKinds = Object.entries(charts).filter(([, data]) => data.kind in kinds);
  return ofTheseKinds.map(([key, data]) => kinds[data.kind](document.getElementById(key).querySelector(".chart"), data));
}

// The class "paper" gives the page the width of a sheet before printing, while charts can still follow.
function watchLayout(redraw) {
  const root = document.documentElement;
  let width = document.body.clientWidth, timer, closed = [];
  function setPaper(printing) {
    if (printing === onPaper()) return;
    if (printing) closed = [...document.querySelectorAll("details:not([open])")];
    closed.forEach(details => { details.open = printing; });
    root.classList.toggle("paper", printing);
    redraw();
  }
  addEventListener("beforeprint", () => setPaper(true));
  addEventListener("afterprint", () => setPaper(false));
  matchMedia("print").addEventListener("change", event => setPaper(event.matches));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  addEventListener("resize", () => {
    if (onPaper() || width === document.body.clientWidth) return;
    width = document.body.clientWidth;
    clearTimeout(timer);
    timer = setTimeout(redraw, 150);
  });
  document.addEventListener("toggle", event => fitTables(event.target), true);
}

async function start() {
  const charts = JSON.parse(document.getElementById("charts").textContent);
  enhanceTables();
  document.querySelectorAll(".command").forEach(addCopyButton);
  const draws = setUpCharts(KINDS, charts), plots = setUpCharts(PLOTLY_KINDS, charts);
  // Each chart draws in a promise of its own, so that one failure does not stop the others.
  function redraw() {
    draws.forEach(async draw => draw());
    fitTables();
  }
  watchLayout(redraw);
  redraw();
  document.body.classList.add("ready");
  if (plots.length) await loadLibrary();
  draws.push(...plots);
  // A task for each, so that the page answers the reader in between.
  await Promise.all(plots.map(draw => new Promise(next => setTimeout(next)).then(draw)));
  document.body.classList.add("drawn");
}

start();
