// The picker of thresholds. A point is a threshold, and the precision, recall and coverage at it.

const SPLITS = { cv: "held-out folds", test: "the test split" };

function thresholds(container, { curves, round, target, predict, filter }) {
  const [select, classLabel] = dropdown("Class", curves.map(curve => curve.name), changeClass);
  const slider = element("input", { type: "range", min: 0, step: 1, ariaLabel: "Threshold", oninput: slide });
  const wanted = element("input", { type: "number", min: 0, max: 100, step: "any", oninput: reachPrecision });
  const reading = element("p", { className: "reading", role: "status" }), rows = element("div");
  const code = element("code"), purpose = element("p"), command = element("div", { className: "command" }, element("pre", {}, code));
  const curve = () => curves[select.selectedIndex];

  function nearest(threshold) {
    const gaps = curve().points.map(point => Math.abs(point[0] - threshold));
    return gaps.indexOf(Math.min(...gaps));
  }

  function show(index, remark = "") {
    const { points, all, name, option, split } = curve(), [threshold, precision, recall, coverage] = points[index];
    Object.assign(slider, { max: points.length - 1, value: index, ariaValueText: String(threshold) });
    const figure = (title, text) => element("span", {}, `${title} `, element("b", {}, text), " ");
    reading.replaceChildren(
      figure("Threshold", String(threshold)), figure("Precision", percent(precision)),
      figure("Recall", percent(recall)), figure("Coverage", percent(coverage)),
      element("small", {}, `${remark} Measured on ${SPLITS[split]}.`),
    );
    const listed = [...new Set([...round.map(nearest), index])].sort((a, b) => a - b);
    const cells = listed.map(i => points[i].map((value, column) => numberCell(column ? percent(value) : String(value))));
    rows.replaceChildren(buildTable(["Threshold", "Precision", "Recall", "Coverage"], cells));
    rows.querySelector("tbody").rows[listed.indexOf(index)].className = "chosen";
    command.hidden = purpose.hidden = !predict || !(all || option);
    purpose.replaceChildren(...(all ? ["To answer only at this probability or above:"] : ["To keep the documents that reach it for ", nameOf(name), ":"]));
    showCommand(code, all ? `${predict} --set decision.min_probability=${threshold}` : `${filter} ${option} --min-probability ${threshold}`);
    fitTables(rows);
  }

  function slide() {
    wanted.value = "";
    show(slider.valueAsNumber);
  }

  function reachPrecision() {
    const precisions = curve().points.map(point => point[1]);
    if (!wanted.value) return show(nearest(0.5));
    const lowest = precisions.findIndex(precision => precision >= wanted.valueAsNumber / 100 - 1e-9);
    if (lowest >= 0) return show(lowest, `The lowest threshold that reaches ${wanted.value}%.`);
    show(precisions.indexOf(Math.max(...precisions)), `No threshold reaches ${wanted.value}%. This one comes nearest.`);
  }

  function changeClass() {
    if (wanted.value) reachPrecision();
    else show(nearest(reading.querySelector("b").textContent));
  }

  addCopyButton(command);
  const controls = element("div", { className: "controls" }, classLabel, element("label", {}, "Precision wanted, in %", wanted));
  const left = element("div", {}, controls, element("label", { className: "slider" }, "Threshold", slider), reading, purpose, command);
  container.append(element("div", { className: "picker" }, left, rows));
  wanted.value = target ? +(100 * target).toPrecision(10) : "";
  reachPrecision();
  return () => {};
}
