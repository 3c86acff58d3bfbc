// The look-up of terms, and each class's top terms.

const MAX_EXACT = 3, MAX_RELATED = 24, FIRST_CLASSES = 6;

// Reduce a text to its words, with a space around each, so that only whole words match.
// Scripts with no spaces have a word for each character, as their terms do.
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/gu;
const folded = text => text.normalize("NFKC").toLowerCase().replace(/ß/g, "ss").replace(/ς/g, "σ").trim();
function wordsOf(text) {
  const plain = folded(text), words = plain.replace(UNSPACED, " $& ").match(/[\p{L}\p{N}\p{M}]+/gu);
  return ` ${words ? words.join(" ") : plain} `;
}

const chi2Text = chi2 => chi2 < 10 ? chi2.toFixed(1) : withCommas(Math.round(chi2));

// A cell whose background is a bar of `share` of its width.
const barCell = (share, ...content) => element("td", { className: "name shaded", style: `--share:${share}` }, ...content);

function classTable({ label, size, terms }, withFolds, termButton) {
  const rows = terms.map(([term, inside, outside, chi2, folds, leak, doubtful]) => {
    const score = numberCell(chi2Text(chi2));
    score.classList.toggle("doubtful", Boolean(doubtful));
    const first = barCell(chi2 / (terms[0][3] || 1), termButton(term), leak > 0 && element("span", { className: "leak" }, "leak?"));
    return [first, numberCell(withCommas(inside)), numberCell(withCommas(outside)), score, ...(withFolds ? [numberCell(folds)] : [])];
  });
  const titles = ["Term", "Inside", "Outside", "chi2", ...(withFolds ? ["Folds"] : [])];
  const heading = element("h4", {}, nameOf(label), element("span", {}, counted(size, "document")));
  return element("div", {}, heading, foldRows(buildTable(titles, rows)));
}

// On paper, many classes get a paragraph each: their tables would fill a sheet for every two.
function classParagraph({ label, size, terms }) {
  const listed = terms.flatMap(([term, , , chi2], i) => [i ? ", " : " ", nameOf(term), element("small", {}, `\u00a0${chi2Text(chi2)}`)]);
  return element("p", {}, element("strong", {}, nameOf(label)), ` (${counted(size, "document")}), with chi2:`, ...listed);
}

function termResult([term, df, pointers, excerpts = []], { classes, critical }) {
  const rows = pointers.map(([index, inside, chi2]) => [
    barCell(chi2 / (pointers[0][2] || 1), nameOf(classes[index].label), chi2 < critical && element("span", { className: "leak" }, "may be chance")),
    numberCell(withCommas(inside)), numberCell(percent(inside / classes[index].size)),
    numberCell(withCommas(df - inside)), numberCell(chi2Text(chi2)),
  ]);
  const quote = ([label, before, match, after]) => element(
    "li", {}, element("bdi", {}, before, element("mark", {}, match), after), label && element("small", {}, nameOf(label)));
  return element(
    "div", { className: "result" },
    element("h4", {}, nameOf(term), element("span", {}, `in ${counted(df, "document")}`)),
    rows.length ? foldRows(buildTable(["Points to", "Inside", "Of the class", "Outside", "chi2"], rows))
      : element("p", {}, "It points to no class beyond chance."),
    excerpts.length > 0 && element("ul", { className: "excerpts", ariaLabel: "Excerpts" }, ...excerpts.map(quote)),
  );
}

// Return the entries of the index that are the query, and those that hold its words, strongest first.
function findTerms(query, index, keys) {
  const key = wordsOf(query), strength = entry => entry[2][0]?.[2] ?? 0;
  const where = test => index.filter((_, i) => test(keys[i])).sort((a, b) => strength(b) - strength(a));
  const same = where(other => other === key), literal = same.filter(([term]) => folded(term) === folded(query));
  const exact = (literal.length ? literal : same).slice(0, MAX_EXACT);
  const related = where(other => other.includes(key)).filter(entry => !exact.includes(entry));
  if (exact.length || related.length) return { exact, related, title: "Other terms with these words" };
  // The reader may still be typing, or the terms may be stems.
  const alike = where(other => other.includes(key.trimEnd()) || (other.length > 5 && key.startsWith(other.trimEnd())));
  return { exact, related: alike, title: "Terms that start alike" };
}

function terms(container, data) {
  const search = element("input", { type: "search", placeholder: "A term or a class", ariaLabel: "Look up a term or a class" });
  const status = element("span", { role: "status" }), results = element("div", { className: "results" });
  const tables = element("div", { className: "classes" }), more = element("button", { className: "more" });
  // Usually every fold selects every top term, and the column would say nothing.
  const withFolds = new Set(data.classes.flatMap(entry => entry.terms.map(term => term[4]))).size > 1;
  const classKeys = data.classes.map(({ label }) => wordsOf(label));
  let termKeys, maxClasses = FIRST_CLASSES;

  function lookUp(term) {
    search.value = term;
    search.oninput();
    status.focus();
  }
  const termButton = term => element("button", { className: "term", onclick: () => lookUp(term) }, nameOf(term));

  // Show the terms that match, and say what they are.
  function showTerms(query) {
    termKeys ??= data.index.map(([term]) => wordsOf(term));
    const { exact, related, title } = findTerms(query, data.index, termKeys), shown = related.slice(0, MAX_RELATED);
    const item = ([term, , [best]]) => element("li", {}, termButton(term), best && element("small", {}, nameOf(data.classes[best[0]].label)));
    results.append(...exact.map(entry => termResult(entry, data)));
    if (shown.length) {
      const count = element("span", {}, shown.length < related.length && `the strongest ${shown.length} of ${withCommas(related.length)}`);
      results.append(element("div", { className: "related" }, element("h4", {}, `${title} `, count), element("ul", {}, ...shown.map(item))));
    }
    if (!exact.length) return "That term is not in the look-up.";
    return `It points to ${counted(exact[0][2].filter(([, , chi2]) => chi2 >= data.critical).length, "class", "classes")}.`;
  }

  function show() {
    const query = search.value.trim(), key = wordsOf(query);
    const matches = data.classes.filter((entry, i) => entry.terms.length && (!query || classKeys[i].includes(key)));
    const named = counted(matches.length, "class", "classes");
    results.replaceChildren();
    status.textContent = query ? `${showTerms(query)} ${matches.length ? `It is in the name of ${named}.` : ""}` : `The top terms of ${named}`;
    // On paper there is no button to press, so every class is listed.
    const shown = onPaper() ? matches : matches.slice(0, maxClasses), asText = onPaper() && shown.length > FIRST_CLASSES;
    tables.className = asText ? "paragraphs" : "classes";
    tables.replaceChildren(...shown.map(entry => asText ? classParagraph(entry) : classTable(entry, withFolds, termButton)));
    more.hidden = matches.length <= shown.length;
    more.textContent = matches.length > maxClasses + 100 ? "Show 100 more classes" : `Show all ${matches.length} classes`;
    fitTables(container);
  }
  search.oninput = () => { maxClasses = FIRST_CLASSES; show(); };
  more.onclick = () => {
    const next = maxClasses;
    maxClasses += 100;
    show();
    tables.children[next].querySelector("button").focus();
  };
  status.tabIndex = -1;
  container.append(element("div", { className: "controls" }, search, status), results, tables, more);
  return show;
}
