"use strict";
// Colours, text helpers and the Plotly layout that every chart shares.

const INK = "#1b2430", SOFT = "#5a6675", RULE = "#e9edf2", GREY = "#aab3c0";
const BLUE = "#2563c9", ORANGE = "#d9631e";
const COLOURS = [BLUE, ORANGE, "#12917e", "#8e54c4", "#c99a06", "#d1477c", "#3aa5d9", "#6b7a2a"];
const FONT = getComputedStyle(document.body).fontFamily;

// Plotly reads tags, entities and $TeX$ in its strings. Every text from a corpus goes through this.
const escaped = text => text.replace(/[&<>$%]/g, char => `&#${char.charCodeAt(0)};`);
const withCommas = number => number.toLocaleString("en-US");
const percent = share => `${+(100 * share).toPrecision(3)}%`;
const indices = items => items.map((_, i) => i);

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

// Create a DOM element. Strings among `children` become text, never markup.
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function dropdown(title, options, onchange) {
  const select = element("select", { onchange, ariaLabel: title }, ...options.map(text => element("option", {}, text)));
  return [select, element("label", {}, title, select)];
}

function axis(title, more = {}) {
  return {
    title: { text: title, standoff: 10, font: { size: 12.5 } },
    gridcolor: RULE, zeroline: false, automargin: true, ...more,
  };
}

// An axis of names, placed by index: Plotly would merge equal names and read some as numbers or dates.
function namedAxis(names, size, maxWidth, more = {}) {
  return axis("", {
    tickvals: indices(names), ticktext: names.map(name => escaped(truncate(name, size, maxWidth))),
    tickfont: { size, color: INK }, ticks: "outside", ticklen: 5, tickcolor: "#fff",
    range: [names.length - 0.5, -0.5], showgrid: false, fixedrange: true, ...more,
  });
}

function plot(container, traces, layout) {
  const shared = {
    width: container.clientWidth, margin: { l: 10, r: 14, t: 10, b: 10 },
    font: { family: FONT, size: 12, color: SOFT }, colorway: COLOURS, showlegend: false,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    hovermode: "closest",
    hoverlabel: { bgcolor: INK, bordercolor: INK, align: "left", font: { family: FONT, color: "#fff" } },
  };
  const hovered = traces.map(trace => ({ hoverinfo: trace.hovertext ? "text" : "skip", ...trace }));
  return Plotly.react(container, hovered, { ...shared, ...layout }, { displayModeBar: false });
}
