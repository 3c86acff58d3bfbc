// Unpack the plotting library, and draw each card's chart. Each of KINDS returns a function that redraws.

const fixed = chart => (container, data) => () => chart(container, data);
const KINDS = {
  lines: fixed(lines), bars: fixed(bars), candidates: fixed(candidates), confusion: fixed(confusion),
  picked, terms, rates,
};

async function loadLibrary() {
  const packed = atob(document.getElementById("library").textContent);
  const bytes = new Uint8Array(packed.length).map((_, i) => packed.charCodeAt(i));
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  document.head.append(element("script", {}, await new Response(unpacked).text()));
}

async function start() {
  const charts = Object.entries(JSON.parse(document.getElementById("charts").textContent));
  const draws = charts.map(([key, data]) => KINDS[data.kind](document.querySelector(`#${key} .chart`), data));
  await loadLibrary();
  // Each chart draws in a separate promise, so that one failure does not stop the others.
  const drawAll = () => Promise.all(draws.map(async draw => draw()));
  let width = document.body.clientWidth, timer;
  addEventListener("resize", () => {
    if (width === document.body.clientWidth) return;
    width = document.body.clientWidth;
    clearTimeout(timer);
    timer = setTimeout(drawAll, 150);
  });
  await drawAll();
  document.body.classList.add("drawn");
}

start();
