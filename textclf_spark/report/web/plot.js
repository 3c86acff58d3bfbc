// What the Plotly charts share: colours from the style sheet, text helpers and the layout.

const FONT = getComputedStyle(document.body).fontFamily;
const colour = name => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const seriesColour = index => colour(["blue", "orange", "green", "purple", "yellow", "pink", "sky", "olive"][index % 8]);

// Plotly reads tags, entities and $TeX$ in its strings. Every text from a corpus goes through this.
const escaped = text => text.replace(/[&<>$%]/g, char => `&#${char.charCodeAt(0)};`);

const canvasContext = document.createElement("canvas").getContext("2d");
function widthOf(text, size) {
  canvasContext.font = `${size}px ${FONT}`;
  return canvasContext.measureText(text).width;
}

// Cut characters from the middle of `text` until it fits `maxWidth` pixels.
function truncate(text, size, maxWidth) {
  const chars = [...text];
  for (let length = chars.length - 1; length > 2 && widthOf(text, size) > maxWidth; length--) {
    text = [...chars.slice(0, Math.ceil(length / 2)), "…", ...chars.slice(-Math.floor(length / 2))].join("");
  }
  return text;
}

// An axis that cannot be zoomed or dragged, so that a swipe over the chart scrolls the page.
function axis(title, more = {}) {
  return {
    title: { text: title, standoff: 8, font: { size: 12.5 } },
    gridcolor: colour("rule"), zeroline: false, fixedrange: true, ...more,
  };
}

// Draw a chart, under a legend of `key`: pairs of a name and a colour. Ours wraps, and Plotly's would scroll.
function plot(container, traces, layout, key = []) {
  const description = `Chart: ${container.closest("article").querySelector("h3").textContent}`;
  const figure = container.querySelector(".figure") ?? element("div", { className: "figure", role: "img", ariaLabel: description });
  container.replaceChildren(...(key.length ? [legend(key)] : []), figure);
  const shared = {
    width: container.clientWidth, margin: { l: 62, r: 20, t: 12, b: 46 },
    font: { family: FONT, size: 12, color: colour("soft") }, showlegend: false,
    paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)", hovermode: "closest", dragmode: false,
    hoverlabel: { bgcolor: colour("ink"), bordercolor: colour("ink"), align: "left", font: { family: FONT, color: colour("card") } },
  };
  const hovered = traces.map(trace => ({ hoverinfo: trace.hovertext ? "text" : "skip", ...trace }));
  return Plotly.react(figure, hovered, { ...shared, ...layout }, { displayModeBar: false });
}
