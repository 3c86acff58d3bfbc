// Tables never scroll, so that nothing hides off an edge. Long ones fold, and wide ones are stacked.

const FOLDED_ROWS = 10, FOLDED_TEXT = 150;

// Show each row of a table that is too wide as a block, with a heading before each value.
function fitTables(root = document) {
  const tables = [...root.querySelectorAll(".table table")];
  tables.forEach(table => table.classList.remove("stacked"));
  const tooWide = tables.filter(table => table.offsetWidth > table.parentElement.clientWidth + 1);
  for (const table of tooWide) {
    const titles = [...table.tHead.rows[0].cells].map(cell => cell.textContent);
    for (const row of table.tBodies[0].rows) [...row.cells].forEach((cell, i) => { cell.dataset.title = titles[i]; });
    table.classList.add("stacked");
  }
}

// Return a button that shows and hides the parts of `box` that its class "folded" hides.
function foldButton(box, more, less) {
  const button = element("button", { className: "more", ariaExpanded: "false" }, more);
  box.classList.add("folded");
  button.onclick = () => {
    const folded = box.classList.toggle("folded");
    Object.assign(button, { textContent: folded ? more : less, ariaExpanded: String(!folded) });
    fitTables(box.closest("article"));
    if (folded) button.scrollIntoView({ block: "nearest" });
  };
  return button;
}

function foldRows(box) {
  const rows = [...box.querySelector("tbody").rows];
  if (rows.length <= FOLDED_ROWS + 2) return box;
  rows.slice(FOLDED_ROWS).forEach(row => row.classList.add("later"));
  box.append(foldButton(box, `Show all ${withCommas(rows.length)} rows`, "Show fewer rows"));
  return box;
}

function foldText(box) {
  const chars = [...box.textContent];
  if (chars.length <= FOLDED_TEXT + 40) return;
  const space = chars.lastIndexOf(" ", FOLDED_TEXT), end = space > FOLDED_TEXT - 40 ? space : FOLDED_TEXT;
  const rest = element("span", { className: "rest" }, chars.slice(end).join(""));
  box.replaceChildren(chars.slice(0, end).join(""), rest, foldButton(box, "more", "less"));
}

// Prepare the tables that came with the page.
function enhanceTables() {
  for (const name of document.querySelectorAll("td.name bdi, td.chips bdi")) {
    if (/[_./:@=,]|\S{23}/.test(name.textContent)) name.replaceChildren(...breakable(name.textContent));
  }
  document.querySelectorAll("td.prose bdi").forEach(foldText);
  document.querySelectorAll(".table").forEach(foldRows);
}

const numberCell = text => element("td", { className: "number" }, text);

// Build a table from rows of cells. Each heading is aligned like the cell below it.
function buildTable(titles, rows) {
  const head = titles.map((title, i) => element("th", { className: rows[0]?.[i].classList[0] ?? "" }, title));
  const body = rows.map(cells => element("tr", {}, ...cells));
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...head)), element("tbody", {}, ...body));
  return element("div", { className: "table" }, table);
}

// A bar chart, as a table: its labels wrap, and it reads aloud.
function bars(container, { title, labels, stacks }) {
  const totals = labels.map((_, row) => sum(stacks.map(({ values }) => values[row])));
  const longest = Math.max(...totals) || 1;
  const rows = labels.map((label, row) => {
    const parts = stacks.map(({ values }, i) => element("i", { className: `stack-${i}`, style: `width:${100 * values[row] / longest}%` }));
    return [
      element("td", { className: "name" }, nameOf(label)),
      ...stacks.map(({ values }) => numberCell(withCommas(values[row]))),
      element("td", { className: "stack", ariaHidden: "true" }, element("div", {}, ...parts)),
    ];
  });
  const names = stacks.map(({ name }) => stacks.length > 1 ? name : title);
  const table = buildTable(["", ...names, ""], rows);
  for (const cell of table.querySelectorAll("th")) {
    if (!cell.textContent) cell.replaceWith(element("td", { className: cell.className }));
  }
  const key = stacks.length > 1 && legend(stacks.map(({ name }, i) => [name, `var(--stack-${i})`]));
  container.replaceChildren(element("div", { className: "bars" }, key, table));
}

// The key to a chart's colours, from pairs of a name and a colour.
function legend(entries) {
  const item = ([name, colour]) => element("li", {}, element("i", { style: `background:${colour}` }), nameOf(name));
  return element("ul", { className: "legend" }, ...entries.map(item));
}
