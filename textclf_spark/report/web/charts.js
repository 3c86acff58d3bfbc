// The charts of lines and of candidates. Each takes the element to fill and the card's `chart` data.

// `room` is the length in pixels that the axis's title may take.
function scaledAxis({ title: whole, scale, zero, ticks }, room) {
  const title = escaped(truncate(whole, 12.5, room));
  if (ticks) {
    const range = [-0.3, ticks.length - 0.7];
    return axis(title, { tickvals: indices(ticks), ticktext: ticks.map(escaped), range, automargin: ticks.length > 4 });
  }
  if (scale === "log") return axis(title, { type: "log", dtick: 1, tickformat: "~s" });
  if (scale === "share") return axis(title, { tickformat: ".1~%", ...(zero && { range: [-0.02, 1.03] }) });
  return axis(title, { rangemode: zero ? "tozero" : "normal", tickformat: ",~g", automargin: true });
}

// Join series into one, with gaps between them: Plotly takes milliseconds for each.
function joined(series) {
  const values = key => series.flatMap(curve => [...curve[key], null]);
  return series.length ? [{ ...series[0], x: values("x"), y: values("y") }] : [];
}

function lines(container, { x, y, series, legend, height = 320 }) {
  const describe = ({ title, scale, ticks }, value) =>
    `${title}: ${ticks ? ticks[value] : scale === "share" ? percent(value) : value?.toLocaleString("en-US", { maximumFractionDigits: 4 })}`;
  const coloured = series.filter(curve => curve.style === "line" || curve.style === "points");
  const faint = series.filter(curve => curve.style === "faint");
  const traces = [...joined(faint), ...series.filter(curve => curve.style !== "faint")].map(curve => {
    const index = coloured.indexOf(curve), color = seriesColour(Math.max(index, 0));
    // Shift the series sideways at each tick, so that error bars do not hide one another.
    const shift = x.ticks ? (index - (coloured.length - 1) / 2) * Math.min(0.03, 0.3 / coloured.length) : 0;
    const heaviest = curve.weights && Math.max(...curve.weights);
    const size = curve.weights?.map(weight => 5 + 13 * Math.sqrt(weight / heaviest)) ?? (curve.x.length > 30 ? 4 : 8);
    const shape = curve.steps ? "vh" : "linear";
    const styles = {
      line: { line: { color, shape, width: 2 }, marker: { color } },
      points: { mode: "lines+markers", line: { color, width: 2 }, marker: { size, opacity: 1, line: { width: 0 } }, cliponaxis: false },
      mark: {
        mode: "markers+text", text: [escaped(curve.name)], textposition: curve.x[0] > 0.35 ? "bottom left" : "bottom right",
        textfont: { color: colour("ink") }, marker: { size: 11, color: colour("orange") }, cliponaxis: false,
      },
      faint: { line: { color: colour("faint"), shape, width: 1 } },
      guide: { line: { color: colour("grey"), width: 1.5, dash: "dash" } },
    };
    const tip = i => [curve.name, curve.tips?.[i], describe(x, curve.x[i]), describe(y, curve.y[i])];
    const silent = curve.style === "guide" || curve.style === "faint";
    return {
      x: shift ? curve.x.map(value => value + shift) : curve.x, y: curve.y,
      mode: curve.x.length > 1 ? "lines" : "markers", ...styles[curve.style],
      hovertext: silent ? undefined : curve.x.map((_, i) => tip(i).filter(Boolean).map(escaped).join("<br>")),
      error_y: curve.error && { array: curve.error, color, thickness: 1, width: 3 },
    };
  });
  for (const curve of series.filter(curve => curve.named)) {
    const namedOnly = values => curve.named.map(i => values[i]);
    traces.push({
      x: namedOnly(curve.x), y: namedOnly(curve.y), text: namedOnly(curve.tips).map(tip => escaped(truncate(tip, 12, 90))),
      mode: "markers+text", textposition: curve.named.map(i => i ? "bottom left" : "bottom center"),
      textfont: { color: colour("ink") }, marker: { color: colour("blue"), size: 6 }, cliponaxis: false,
    });
  }
  const key = legend ? coloured.map((curve, i) => [curve.name, seriesColour(i)]) : [];
  const axes = { xaxis: scaledAxis(x, container.clientWidth - 70), yaxis: scaledAxis(y, height - 50) };
  return plot(container, traces, { height, ...axes }, key);
}

// Draw every series faintly, and over them the one that the reader picks from a list.
function picked(container, data) {
  const chart = element("div");
  const [select, label] = dropdown("Class", data.series.map(curve => curve.name), draw);
  function draw() {
    const curve = { ...data.series[select.selectedIndex], style: "line" };
    return lines(chart, { ...data, series: [...data.series, curve], height: 280 });
  }
  container.append(element("div", { className: "controls" }, label), chart);
  return draw;
}

function candidates(container, { metric, rows }) {
  const colours = {
    "winner": "blue", "cannot be told from it": "green", "worse, if tested alone": "yellow",
    "significantly worse": "grey", "not tested": "grey",
  };
  const folds = {
    x: rows.flatMap(row => row.folds), y: rows.flatMap((row, i) => row.folds.map(() => i)), mode: "markers",
    marker: { symbol: "line-ns-open", size: 9, color: colour("grey"), line: { width: 1 } },
  };
  const standings = Object.keys(colours).filter(standing => rows.some(row => row.standing === standing));
  const means = standings.map(standing => {
    const group = rows.filter(row => row.standing === standing), color = colour(colours[standing]);
    const spread = row => row.std === null ? "" : ` ± ${row.std.toFixed(4)}`;
    return {
      x: group.map(row => row.mean), y: group.map(row => rows.indexOf(row)), mode: "markers", marker: { color, size: 10 },
      error_x: { array: group.map(row => row.std), color, thickness: 2, width: 0 },
      hovertext: group.map(row => `${escaped(row.name)}<br>${row.mean.toFixed(4)}${spread(row)}<br>${standing}`),
    };
  });
  // Names that would leave the chart too little room go above their rows.
  const names = rows.map((row, i) => `${i + 1}. ${row.name}`), width = container.clientWidth;
  const widest = Math.max(...names.map(name => widthOf(name, 12))), above = widest > width * 0.5;
  const annotations = names.map((name, i) => ({
    text: escaped(truncate(name, 12, width - 40)), font: { color: colour("ink") }, showarrow: false,
    xref: "paper", x: 0, xanchor: above ? "left" : "right", y: above ? i - 0.45 : i,
  }));
  const yaxis = axis("", { showticklabels: false, dtick: 1, showgrid: !above, range: [rows.length - 0.5, above ? -0.9 : -0.5] });
  return plot(container, [folds, ...means], {
    height: 70 + (above ? 36 : 24) * rows.length, margin: { l: above ? 16 : widest + 12, r: 20, t: 6, b: 46 },
    xaxis: axis(metric), yaxis, annotations,
  }, standings.map(standing => [standing, colour(colours[standing])]));
}
