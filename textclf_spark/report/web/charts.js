// One function for each type of chart. It takes the element to fill and the card's `chart` data.

function scaledAxis({ title, scale, zero, ticks }) {
  if (ticks) {
    const range = [-0.3, ticks.length - 0.7];
    return axis(title, { tickvals: indices(ticks), ticktext: ticks, range });
  }
  if (scale === "log") return axis(title, { type: "log", dtick: 1, tickformat: "~s" });
  if (scale === "share") return axis(title, { tickformat: ".1~%", ...(zero && { range: [-0.02, 1.03] }) });
  return axis(title, { rangemode: zero ? "tozero" : "normal", tickformat: ",~g" });
}

function lines(container, { x, y, series, legend, height = 320 }) {
  const describe = ({ title, scale, ticks }, value) =>
    `${title}: ${ticks ? ticks[value] : scale === "share" ? percent(value) : value.toLocaleString("en-US", { maximumFractionDigits: 4 })}`;
  const coloured = series.filter(curve => curve.style === "line" || curve.style === "points");
  const traces = series.map(curve => {
    const index = coloured.indexOf(curve), color = COLOURS[index % COLOURS.length];
    // Shift the series sideways at each tick, so that error bars do not hide one another.
    const shift = x.ticks ? (index - (coloured.length - 1) / 2) * Math.min(0.03, 0.3 / coloured.length) : 0;
    const heaviest = curve.weights && Math.max(...curve.weights);
    const size = curve.weights?.map(weight => 5 + 13 * Math.sqrt(weight / heaviest)) ?? (curve.x.length > 30 ? 4 : 8);
    const shape = curve.steps ? "vh" : "linear";
    const styles = {
      line: { line: { color, shape, width: 2 } },
      points: { mode: "lines+markers", line: { color, width: 2 }, marker: { size, opacity: 1 }, cliponaxis: false },
      faint: { line: { color: "rgba(120,133,152,.16)", shape, width: 1 } },
      guide: { line: { color: GREY, width: 1.5, dash: "dash" } },
    };
    const tip = i => [curve.name, curve.tips?.[i], describe(x, curve.x[i]), describe(y, curve.y[i])];
    return {
      x: curve.x.map(value => value + shift), y: curve.y, name: escaped(truncate(curve.name, 12, 240)),
      mode: curve.x.length > 1 ? "lines" : "markers", showlegend: index >= 0, ...styles[curve.style],
      hovertext: curve.style === "guide" ? undefined : curve.x.map((_, i) => tip(i).filter(Boolean).map(escaped).join("<br>")),
      error_y: curve.error && { array: curve.error, color, thickness: 1, width: 3 },
    };
  });
  for (const curve of series.filter(curve => curve.named)) {
    const namedOnly = values => curve.named.map(i => values[i]);
    traces.push({
      x: namedOnly(curve.x), y: namedOnly(curve.y), text: namedOnly(curve.tips).map(tip => escaped(truncate(tip, 12, 90))),
      mode: "markers+text", textposition: curve.named.map(i => i ? "bottom left" : "bottom center"),
      textfont: { color: INK },
      marker: { color: BLUE, size: 6 }, cliponaxis: false,
    });
  }
  return plot(container, traces, { height, xaxis: scaledAxis(x), yaxis: scaledAxis(y), showlegend: Boolean(legend) });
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

function bars(container, { title, labels, stacks }) {
  const single = stacks.length === 1, colours = [BLUE, ORANGE, "#f0b98f"];
  const traces = stacks.map(({ name, values }, i) => ({
    type: "bar", orientation: "h", name, x: values, y: indices(labels), marker: { color: colours[i] },
    hovertext: values.map((value, row) => `${escaped(labels[row])}<br>${name}: ${withCommas(value)}`),
    text: single ? values.map(withCommas) : undefined, textposition: "outside", cliponaxis: false,
    constraintext: "none",
  }));
  return plot(container, traces, {
    height: 60 + Math.max(labels.length * 21, Math.min(labels.length * 56, 260)) + (single ? 0 : 30),
    barmode: "stack", bargap: 0.32, showlegend: !single, margin: { l: 10, r: 56, t: 6, b: 10 },
    xaxis: axis(title, { tickformat: ",~g", fixedrange: true }),
    yaxis: namedAxis(labels, 12, container.clientWidth * 0.5),
  });
}

function candidates(container, { metric, rows }) {
  const colours = {
    "winner": BLUE, "cannot be told from it": "#12917e", "worse, if tested alone": "#c99a06",
    "significantly worse": "#7c8898", "not tested": "#7c8898",
  };
  const folds = {
    x: rows.flatMap(row => row.folds), y: rows.flatMap((row, i) => row.folds.map(() => i)),
    mode: "markers", name: "one fold", legendrank: 2000,
    marker: { symbol: "line-ns-open", size: 9, color: GREY, line: { width: 1 } },
  };
  const means = Object.entries(colours).map(([standing, color]) => {
    const group = rows.filter(row => row.standing === standing);
    const spread = row => row.std === null ? "" : ` ± ${row.std.toFixed(4)}`;
    return {
      x: group.map(row => row.mean), y: group.map(row => rows.indexOf(row)), name: standing,
      mode: "markers", marker: { color, size: 10 },
      error_x: { array: group.map(row => row.std), color, thickness: 2, width: 0 },
      hovertext: group.map(row => `${escaped(row.name)}<br>${row.mean.toFixed(4)}${spread(row)}<br>${standing}`),
    };
  });
  const names = rows.map((row, i) => `${i + 1}. ${row.name}`);
  return plot(container, [folds, ...means], {
    height: 110 + 24 * rows.length, showlegend: true, xaxis: axis(metric),
    yaxis: namedAxis(names, 12, container.clientWidth * 0.45, { showgrid: true, gridcolor: "#f3f5f8" }),
  });
}

function confusion(container, { labels, counts }) {
  const rows = labels.slice(0, counts.length), size = rows.length > 40 ? 10 : 12.5;
  const maxWidth = Math.min(size * 22, Math.max(110, container.clientWidth / 4.8), Math.max(...labels.map(label => widthOf(label, size))));
  const left = maxWidth + 46;
  const cell = Math.max(10.5, Math.min(130, Math.max(560 / labels.length, 30), (container.clientWidth - left - 10) / labels.length));
  const upright = maxWidth > cell - 8, top = (upright ? maxWidth : 16) + 44;
  const shares = counts.map(row => {
    const total = row.reduce((sum, count) => sum + count);
    return row.map(count => count / (total || 1));
  });
  const mapped = pick => counts.map((row, i) => row.map((count, j) => count || rows.length <= 10 ? pick(i, j, count) : null));
  const wrong = mapped((i, j) => i === j ? null : shares[i][j]);
  // Mistakes get a separate colour scale. Otherwise, among many classes, none would show.
  const worst = Math.max(rows.length > 10 ? 0.1 : 0.5, Math.min(0.5, Math.max(...wrong.flat())));
  const hovertext = mapped((i, j, count) =>
    `true: ${escaped(rows[i])}<br>answer: ${escaped(labels[j])}<br>${withCommas(count)} (${percent(shares[i][j])} of the row)`);
  const layer = (z, zmax, pale, dark) => ({
    type: "heatmap", z, zmin: 0, zmax, colorscale: [[0, pale], [1, dark]], showscale: false,
    xgap: 1, ygap: 1, hovertext, hoverongaps: false,
  });
  const traces = [
    layer(mapped((i, j) => i === j ? shares[i][j] : null), 1, "#e6eefb", BLUE),
    layer(wrong, worst, cell > 20 ? "#fef3ea" : "#fbdfca", "#c4500e"),
  ];
  const cells = mapped((i, j, count) => ({ i, j, count })).flat().filter(Boolean);
  const digits = Math.min(cell > 60 ? 15 : 11.5, cell * 0.62);
  if (cell > 20) {
    const shown = cells.filter(({ count }) => widthOf(withCommas(count), digits) < cell - 2);
    traces.push({
      x: shown.map(entry => entry.j), y: shown.map(entry => entry.i), mode: "text",
      text: shown.map(({ i, j, count }) => cell > 60 ? `<b>${withCommas(count)}</b><br>${percent(shares[i][j])}` : withCommas(count)),
      textfont: { size: digits, color: shown.map(({ i, j }) => shares[i][j] > (i === j ? 0.62 : 0.66 * worst) ? "#fff" : INK) },
    });
  }
  const fixed = title => ({
    title: { text: title, standoff: 8, font: { size: 12.5 } }, showgrid: rows.length > 10, gridcolor: "#f1f3f7",
  });
  const width = left + cell * labels.length + 10;
  const centred = element("div");
  centred.style.cssText = `width:${width}px;margin:auto`;
  container.replaceChildren(centred);
  return plot(centred, traces, {
    width, height: top + cell * rows.length + 6, margin: { l: left, r: 10, t: top, b: 6 },
    yaxis: namedAxis(rows, size, maxWidth, fixed("true class")),
    xaxis: namedAxis(labels, size, maxWidth, {
      ...fixed("answer"), side: "top", tickangle: upright ? -90 : 0, range: [-0.5, labels.length - 0.5],
    }),
  });
}
