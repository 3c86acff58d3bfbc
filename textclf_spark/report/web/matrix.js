// The confusion matrix, as a grid that always fits its card. Its last two columns are for the
// classes that are not shown, and for no answer.

// Keep the `size` classes with the most mistakes, and add the other classes' columns to the one for them.
function mostConfused({ labels, counts }, size) {
  const classes = indices(counts), others = counts.length;
  const mistakes = classes.map(i => sum(counts[i].slice(0, -1)) + sum(counts.map(row => row[i])) - 2 * counts[i][i]);
  const kept = classes.sort((a, b) => mistakes[b] - mistakes[a]).slice(0, size).sort((a, b) => a - b);
  const rows = kept.map(i => {
    const shown = kept.map(j => counts[i][j]);
    return [...shown, sum(counts[i].slice(0, -1)) - sum(shown), counts[i].at(-1)];
  });
  return { labels: [...kept.map(i => labels[i]), ...labels.slice(others)], counts: rows };
}

function confusion(container, data) {
  const width = container.clientWidth, smallest = onPaper() ? 6.4 : 10;
  const widest = size => Math.max(...data.labels.map(label => widthOf(label, size))) + 8;
  const side = Math.min(widest(data.counts.length > 40 ? smallest * 0.9 : 12), Math.max(width * 0.23, 130));
  const { labels, counts } = mostConfused(data, Math.floor((width - side) / smallest) - 2);
  const columns = indices(labels).filter(j => j < counts.length || counts.some(row => row[j]));
  const cell = Math.min(Math.max(480 / columns.length, 30), 120, (width - side) / columns.length);
  const size = Math.min(12, cell * 0.9), upright = columns.some(j => widthOf(labels[j], size) > cell - 4);
  const shares = counts.map(row => {
    const total = sum(row) || 1;
    return row.map(count => count / total);
  });
  // Mistakes between two classes set their own colour scale. Otherwise, among many classes, none would show.
  const worst = Math.max(counts.length > 10 ? 0.02 : 0.3, ...shares.flatMap((row, i) => row.slice(0, -2).filter((_, j) => j !== i)));
  const at = (row, column) => `grid-area:${row}/${column}`;
  const heading = (text, className, style, room) => element("bdi", { className, style, title: text }, truncate(text, size, room));
  const squares = counts.flatMap((row, i) => columns.flatMap((j, x) => {
    if (!row[j] && counts.length > 10) return [];
    const share = shares[i][j], kind = i === j ? "right" : j === labels.length - 1 ? "unanswered" : "wrong";
    const strength = kind === "wrong" ? Math.min(1, share / worst) : share, text = withCommas(row[j]);
    return element("span", {
      className: kind, style: `${at(i + 2, x + 2)};--strength:${row[j] ? 0.15 + 0.85 * strength : 0.04}`,
      title: `${labels[i]}, answered ${labels[j]}: ${text} (${percent(share)} of the row)`,
    }, cell > 18 && widthOf(text, size) < cell - 2 && text, cell > 60 && element("small", {}, percent(share)));
  }));
  const grid = element(
    "div", { className: "matrix", role: "img", ariaLabel: "Chart: the confusion matrix. The table below has its figures." },
    element("i", { style: at(1, 1) }, "answer →", element("br"), "true class ↓"),
    ...columns.map((j, x) => heading(labels[j], upright ? "column upright" : "column", at(1, x + 2), upright ? 260 : cell)),
    ...counts.map((_, i) => heading(labels[i], "row", at(i + 2, 1), side - 8)),
    // Faint stripes lead the eye from a name to its cells.
    ...indices(counts).filter(i => counts.length > 10 && i % 2).map(i => element("div", { style: `grid-area:${i + 2}/1/auto/-1` })),
    ...squares,
  );
  grid.style.cssText = `font-size:${size}px;grid-template:auto repeat(${counts.length},${Math.min(cell, 90)}px)/${side}px repeat(${columns.length},${cell}px)`;
  const note = counts.length < data.counts.length && element("p", { className: "note" }, `At this width: the ${counts.length} most confused classes.`);
  container.replaceChildren(element("div", {}, grid, note));
}
