// The chart of terms by their rates inside and outside a class.

// Give each point, in order, the first side on which its name covers no other name or named point.
function placeNames(points, pixels, width, height) {
  const taken = points.map(pixels).map(([x, y]) => [x - 3, y - 3, x + 3, y + 3]);
  return points.flatMap(point => {
    const text = truncate(point.term, 12, 150), [x, y] = pixels(point), w = widthOf(text, 12);
    const sides = [["top left", -w - 3, 2], ["middle left", -w - 6, -7], ["top center", -w / 2, 4],
      ["middle right", 6, -7], ["top right", 3, 2], ["bottom right", 3, -17], ["bottom center", -w / 2, -19]];
    for (const [side, dx, dy] of point.y > point.x ? sides : sides.reverse()) {
      const box = [x + dx, y + dy, x + dx + w, y + dy + 14];
      const clear = other => box[0] > other[2] + 2 || box[2] < other[0] - 2 || box[1] >= other[3] || box[3] <= other[1];
      const dot = taken[points.indexOf(point)];
      if (box[0] > 0 && box[1] > 0 && box[2] < width && box[3] < height && taken.every(other => other === dot || clear(other))) {
        taken.push(box);
        return [{ ...point, text, side }];
      }
    }
    return [];
  });
}

function rateChart(container, data, classData, score) {
  const others = data.documents - classData.size, position = rate => Math.log1p(rate / data.knee) / Math.log1p(1 / data.knee);
  const points = classData.terms.map((index, i) => {
    const [term, df] = data.terms[index], inside = classData.inside[i], outside = df - inside;
    const tip = `<b>${escaped(term)}</b><br>inside: ${withCommas(inside)} (${percent(inside / classData.size)})` +
      `<br>outside: ${withCommas(outside)} (${percent(outside / others)})`;
    return { term, tip, x: position(outside / others), y: position(inside / classData.size) };
  });
  const best = classData.scores[score].best.map(i => points[i]);
  const [right, top] = ["x", "y"].map(key => Math.min(1.03, 0.05 + Math.max(...points.map(point => point[key]))));
  const narrow = container.clientWidth < 560;
  const margin = { l: 62, r: 20, t: 12, b: 46 }, height = narrow ? 420 : 560, start = -0.012;
  const across = container.clientWidth - margin.l - margin.r, up = height - margin.t - margin.b;
  const pixels = ({ x, y }) => [(x - start) / (right - start) * across, (y - start) / (top - start) * up];
  const named = placeNames(best, pixels, across, up);
  const dots = (subset, size, opacity) => [true, false].map(above => {
    const side = subset.filter(point => point.y > point.x === above);
    return {
      x: side.map(point => point.x), y: side.map(point => point.y), hovertext: side.map(point => point.tip),
      mode: "markers", marker: { size, opacity, color: colour(above ? "blue" : "orange") },
    };
  });
  const curves = classData.scores[score].lines.map(({ level, sides }, i) => {
    const coordinate = parity => sides.flatMap(side => [...side.filter((_, at) => at % 2 === parity).map(v => v / 1000), null]);
    return {
      x: coordinate(0), y: coordinate(1), mode: "lines", name: `${score} = ${level}`,
      line: { color: colour(`level-${i}`), width: 1.5 },
    };
  });
  const diagonal = { x: [0, 1], y: [0, 1], mode: "lines", name: "says nothing", line: { color: colour("grey"), width: 1, dash: "dash" } };
  const names = {
    x: named.map(point => point.x), y: named.map(point => point.y), text: named.map(point => escaped(point.text)),
    textposition: named.map(point => point.side), textfont: { color: colour("ink") },
    mode: "markers+text", marker: { size: 6, opacity: 0 },
  };
  const ticks = narrow ? [0, 0.01, 0.1, 1] : [0, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1];
  const rate = (title, end) => axis(title, { range: [start, end], tickvals: ticks.map(position), ticktext: ticks.map(tick => `${100 * tick}%`) });
  return plot(container, [...curves, diagonal, ...dots(points, 4, 0.3), ...dots(best, 7, 1), names], {
    height, margin,
    xaxis: rate("share of the other documents", right),
    yaxis: rate(`share of “${escaped(truncate(classData.label, 12.5, 240))}”`, top),
  }, [...curves, diagonal].map(({ name, line }) => [name, line.color]));
}

function rates(container, data) {
  const chart = element("div");
  const draw = () => rateChart(chart, data, data.classes[label.selectedIndex], score.value);
  const [label, first] = dropdown("Class", data.classes.map(classData => classData.label), draw);
  const [score, second] = dropdown("Score", data.scores, draw);
  container.append(element("div", { className: "controls" }, first, second), chart);
  return draw;
}
