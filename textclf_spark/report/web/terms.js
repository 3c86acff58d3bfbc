// The two interactive views of terms. Each builds its controls once, and returns `draw`.

// Normalise text for the search. Spaces are dropped: a Chinese n-gram has them, and a query does not.
const normalise = text => text.normalize("NFKC").toLowerCase().replace(/\s/g, "").replace(/ß/g, "ss").replace(/ς/g, "σ");

function termTable({ label, size, terms }, shown, documents, folds) {
  const number = (text, title = "") => element("td", { className: "number", title }, text);
  const rows = shown.map(([term, inside, outside, chi2, selected, leak, doubtful]) => {
    const first = element("td", {}, element("bdi", {}, term));
    first.style.setProperty("--share", chi2 / (terms[0][3] || 1));
    if (leak) first.append(element("span", { className: "leak" }, "leak?"));
    const score = number(chi2 < 10 ? chi2.toFixed(1) : withCommas(Math.round(chi2)));
    score.classList.toggle("doubtful", Boolean(doubtful));
    return element(
      "tr", {}, first,
      number(withCommas(inside), `${percent(inside / size)} of the class`),
      number(withCommas(outside), `${percent(outside / (documents - size))} of the other documents`),
      score,
      ...(folds ? [number(selected ?? "", "Folds that selected it")] : []),
    );
  });
  const head = ["Term", "Inside", "Outside", "chi2", ...(folds ? ["Folds"] : [])]
    .map((title, i) => element("th", { className: i ? "number" : "" }, title));
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...head)), element("tbody", {}, ...rows));
  return element(
    "div", {},
    element("h4", {}, element("bdi", {}, label), element("span", {}, `${withCommas(size)} documents`)),
    element("div", { className: "scroll", tabIndex: 0 }, table),
  );
}

function terms(container, { classes, documents }) {
  const search = element("input", { type: "search", placeholder: "Search terms and classes", ariaLabel: "Search terms and classes" });
  const status = element("span", { role: "status" }), tables = element("div", { className: "classes" });
  const more = element("button", { className: "more" });
  // Usually every fold selects every top term, and the column would say nothing.
  const folds = new Set(classes.flatMap(classData => classData.terms.map(term => term[4]))).size > 1;
  tables.classList.toggle("four", classes.length === 4);
  let maxClasses = 6;
  function show() {
    const query = normalise(search.value), has = text => normalise(text).includes(query);
    const matches = classes
      .map(classData => [classData, has(classData.label) ? classData.terms : classData.terms.filter(([term]) => has(term))])
      .filter(([, shown]) => shown.length);
    const count = matches.reduce((sum, [, shown]) => sum + shown.length, 0);
    status.textContent = count
      ? `${withCommas(count)} ${count > 1 ? "terms" : "term"} in ${matches.length} ${matches.length > 1 ? "classes" : "class"}`
      : "Not among the top terms. The table term_classes has every term.";
    tables.replaceChildren(...matches.slice(0, maxClasses).map(([classData, shown]) => termTable(classData, shown, documents, folds)));
    more.hidden = matches.length <= maxClasses;
    more.textContent = `Show all ${matches.length} classes`;
  }
  search.oninput = show;
  more.onclick = () => { maxClasses = Infinity; show(); };
  container.append(element("div", { className: "controls" }, search, status), tables, more);
  show();
  return () => {};
}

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
  const margin = { l: 64, r: 14, t: 34, b: 50 }, height = 600, start = -0.012;
  const across = container.clientWidth - margin.l - margin.r, up = height - margin.t - margin.b;
  const pixels = ({ x, y }) => [(x - start) / (right - start) * across, (y - start) / (top - start) * up];
  const named = placeNames(best, pixels, across, up);
  const dots = (subset, size, opacity) => ({
    x: subset.map(point => point.x), y: subset.map(point => point.y), hovertext: subset.map(point => point.tip),
    mode: "markers", showlegend: false,
    marker: { size, opacity, color: subset.map(point => point.y > point.x ? BLUE : ORANGE) },
  });
  const curves = classData.scores[score].lines.map(({ level, sides }, i) => {
    const coordinate = parity => sides.flatMap(side => [...side.filter((_, at) => at % 2 === parity).map(v => v / 1000), null]);
    return {
      x: coordinate(0), y: coordinate(1), mode: "lines", name: `${score} = ${level}`,
      line: { color: ["#12917e", "#62b8ab", "#a9d8d1"][i], width: 1.5 },
    };
  });
  const diagonal = { x: [0, 1], y: [0, 1], mode: "lines", name: "says nothing", line: { color: GREY, width: 1, dash: "dash" } };
  const names = {
    x: named.map(point => point.x), y: named.map(point => point.y), text: named.map(point => escaped(point.text)),
    textposition: named.map(point => point.side), textfont: { color: INK }, showlegend: false,
    mode: "markers+text", marker: { size: 6, opacity: 0 },
  };
  const ticks = [0, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1];
  const rate = (title, end) => axis(title, {
    range: [start, end], tickvals: ticks.map(position), ticktext: ticks.map(percent), automargin: false,
  });
  return plot(container, [...curves, diagonal, dots(points, 4, 0.3), dots(best, 7, 1), names], {
    height, margin, showlegend: true,
    xaxis: rate("share of the other documents that have the term", right),
    yaxis: rate(`share of “${escaped(truncate(classData.label, 12.5, 200))}” that has the term`, top),
  });
}

function rates(container, data) {
  const chart = element("div");
  const draw = () => rateChart(chart, data, data.classes[label.selectedIndex], score.value);
  const [label, first] = dropdown("Class", data.classes.map(classData => classData.label), draw);
  const [score, second] = dropdown("Score", data.scores, draw);
  container.append(element("div", { className: "controls" }, first, second), chart);
  return draw;
}
