"use strict";
// The page reads without its scripts. This one adds the filters.
const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const filters = all(".tools select");
const findings = all(".finding");

function filter() {
  const chosen = filters.filter((select) => select.selectedIndex > 0);
  const passes = (element) => chosen.every((select) => element.dataset[select.name] === select.value);
  const shown = findings.filter((finding) => !(finding.hidden = !passes(finding)));
  const concerned = new Set(shown.map((finding) => finding.dataset.column));
  for (const column of all(".column")) column.hidden = !passes(column) && !concerned.has(column.dataset.column);
  for (const holder of all(".filtered")) holder.hidden = !one("[data-column]:not([hidden])", holder);
  for (const tie of all(".tie")) tie.hidden = all(".finding[hidden]", tie.parentNode).length > 0;
  for (const tile of all("[data-findings]")) {
    const first = tile.dataset.findings.split(" ").find((number) => !one(`#f${number}`).hidden);
    if (!(tile.hidden = first === undefined)) one("a", tile).setAttribute("href", `#f${first}`);
  }
  for (const rest of all(".rest")) rest.hidden = chosen.length > 0;
  // Someone who picks a column wants all of it, and someone who picks notes wants to see them.
  if (chosen.some((select) => select.name === "column")) {
    for (const details of all("details[data-column]:not([hidden])")) details.open = true;
  }
  if (chosen.length) for (const finding of shown) finding.closest(".column")?.setAttribute("open", "");
  const said = chosen.map((select) => `${select.name} ${select.value}`).join(", ");
  one("#filtered").value = chosen.length ? `${shown.length} of ${findings.length} findings` : "";
  one("#filtered").dataset.filters = said;
  one("#clear").hidden = !chosen.length;
}

function clear() {
  for (const select of filters) select.selectedIndex = 0;
  filter();
}

// A link to a finding shows it, even if it was folded or filtered out.
function reveal(event) {
  const link = event.target.closest("a[href^='#f']");
  if (!link) return;
  const target = one(link.getAttribute("href"));
  if (target.hidden) clear();
  target.open = true;
  target.closest(".column")?.setAttribute("open", "");
}

one(".tools").hidden = false;
one(".tools").addEventListener("change", filter);
one("#clear").addEventListener("click", clear);
addEventListener("click", reveal);
// A browser restores the filters' choices on reload.
addEventListener("pageshow", filter);
