"use strict";
// The page reads without this script, which adds the filters and the plan download.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const tools = document.querySelector(".tools");
const filters = all("select", tools);
const findings = all(".finding");

function filter() {
  const chosen = filters.filter((select) => select.selectedIndex > 0);
  const passes = (element, selects) => selects.every((select) => element.dataset[select.name] === select.value);
  const shown = findings.filter((finding) => !(finding.hidden = !passes(finding, chosen)));
  const concerned = new Set(shown.map((finding) => finding.dataset.column));
  const byColumnOnly = chosen.every((select) => select.name === "column");
  for (const column of all(".column")) {
    column.hidden = byColumnOnly ? !passes(column, chosen) : !concerned.has(column.dataset.column);
  }
  // Someone who picks one column wants all of it: its notes and its fences too.
  if (chosen.some((select) => select.name === "column")) {
    for (const details of all("details:not([hidden])")) details.open = true;
  }
  for (const section of all("#warnings, #columns, #notes")) {
    section.hidden = !section.querySelector("[data-column]:not([hidden])");
  }
  tools.querySelector("output").value = chosen.length ? `${shown.length} of ${findings.length} findings` : "";
}

// A link to a finding shows it, even if it was folded or filtered out.
function reveal(event) {
  const target = document.getElementById(event.currentTarget.getAttribute("href").slice(1));
  if (target.hidden) {
    for (const select of filters) select.selectedIndex = 0;
    filter();
  }
  target.open = true;
}

// JSON's strings are TOML's too, but for lone surrogates and DEL.
const quoted = (text) => JSON.stringify(text.replace(/\p{Surrogate}/gu, "\ufffd")).replaceAll("\x7f", "\\u007f");

function download() {
  const plan = JSON.parse(document.getElementById("plan").textContent);
  const entries = plan.entries.map(([number, text, actions, reason]) => {
    const [action, typed] = all("select, input", document.getElementById(`f${number}`));
    return `${text}${actions[action.value]}reason = ${quoted(typed.value.trim() || reason)}\n`;
  });
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([plan.head, ...entries, plan.tail], { type: "application/toml" }));
  link.download = "plan.toml";
  link.click();
}

for (const control of all(".tools, .decision")) control.hidden = false;
for (const link of all(".tiles a")) link.addEventListener("click", reveal);
tools.addEventListener("change", filter);
tools.querySelector("button")?.addEventListener("click", download);
// A browser restores the filters' choices on reload.
addEventListener("pageshow", filter);
