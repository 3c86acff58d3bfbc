"use strict";
// Helpers for numbers and elements. Text from a corpus only ever becomes a text node.

const withCommas = number => number.toLocaleString("en-US");
const counted = (number, one, many = `${one}s`) => `${withCommas(number)} ${number === 1 ? one : many}`;
const indices = items => items.map((_, i) => i);
const sum = numbers => numbers.reduce((total, number) => total + number, 0);
const onPaper = () => document.documentElement.classList.contains("paper");

// One decimal, but never 100% for less than all, nor 0% for more than none.
function percent(share) {
  if (share < 1 && share >= 0.9995) return ">99.9%";
  return `${share > 0 && share < 0.001 ? +(100 * share).toPrecision(2) : (100 * share).toFixed(1)}%`;
}


// Create an element. Strings among `children` become text, never markup.
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(child => child !== null && child !== undefined && child !== false));
  return node;
}

// The parts of a label or term, which may wrap after punctuation, but within a word only if that is very long.
function breakable(text) {
  const parts = text.match(/[^\s_./:@=,]{0,21}[\s_./:@=,]|[^\s_./:@=,]{1,22}/gu) ?? [];
  return parts.flatMap((part, i) => i && !parts[i - 1].endsWith(" ") ? [element("wbr"), part] : [part]);
}

const nameOf = text => element("bdi", {}, ...breakable(text));

function dropdown(title, options, onchange) {
  const select = element("select", { onchange, ariaLabel: title }, ...options.map(text => element("option", {}, text)));
  return [select, element("label", {}, title, select)];
}

// Show a command so that no line breaks within an option, which would be misread on paper.
function showCommand(code, text) {
  const parts = text.split(/(?<= )(--[a-z-]{1,20})/);
  code.replaceChildren(...parts.map((part, i) => i % 2 ? element("span", {}, part) : part));
}

// Give a <div class="command"> a button that copies its text.
function addCopyButton(box) {
  const code = box.querySelector("code"), status = element("span", { role: "status" });
  showCommand(code, code.textContent);
  async function copy() {
    try {
      await navigator.clipboard.writeText(code.textContent);
      status.textContent = "Copied.";
    } catch {  // Browsers keep the clipboard from pages that are served without TLS.
      getSelection().selectAllChildren(code);
      status.textContent = "Selected. Now copy it.";
    }
    setTimeout(() => { status.textContent = ""; }, 4000);
  }
  box.append(element("div", { className: "copy" }, element("button", { onclick: copy }, "Copy command"), status));
}
