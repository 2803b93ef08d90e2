// This one lets the reader decide: it keeps the choices, says what they will do, and writes the plan.
// A choice is { option, answer, reasons, values }, with a reason and an edited value for each option.
const plan = JSON.parse(one("#pieces").textContent);
const { pieces } = plan;
const VERBS = { blank: "blanked", cap: "capped", replace: "replaced", rescale: "rescaled", flag: "flagged", drop: "dropped" };
let storing = true;
let unsaved = false;

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const starting = ({ start }) => ({ option: start.option, answer: start.answer, reasons: { [start.option]: start.reason }, values: {} });
const offerOf = (piece) => piece.offers[piece.choice.option];
const reasonOf = (piece) => (piece.choice.reasons[piece.choice.option] ?? "").trim();
const valueOf = (piece) => piece.choice.values[piece.choice.option] ?? offerOf(piece).value ?? "";
const said = (piece) => [offerOf(piece).label, valueOf(piece), offerOf(piece).after].filter(Boolean).join(" ");
const changes = (piece) => !["keep", "flag", "drop"].includes(offerOf(piece).does);

function touched(piece) {
  const { choice, start } = piece;
  const same = choice.option === start.option && choice.answer === start.answer;
  return !same || reasonOf(piece) !== start.reason.trim() || valueOf(piece) !== (offerOf(piece).value ?? "");
}

function protects(piece) {
  return touched(piece) ? piece.canProtect && piece.choice.option === "keep" : piece.protects;
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function linkTo(piece, text) {
  const link = element("a", text);
  link.setAttribute("href", `#f${piece.finding}`);
  return link;
}

// Keeping the choices. Each has its own key, so that two tabs do not overwrite each other.

function restore(piece) {
  piece.choice = starting(piece);
  try {
    const stored = JSON.parse(localStorage.getItem(piece.key));
    if (stored?.option in piece.offers) piece.choice = { ...piece.choice, ...stored };
  } catch {
    storing = false;
  }
}

function store(piece) {
  try {
    if (JSON.stringify(piece.choice) === JSON.stringify(starting(piece))) localStorage.removeItem(piece.key);
    else localStorage.setItem(piece.key, JSON.stringify(piece.choice));
  } catch {
    storing = false;
  }
  unsaved = true;
}

// Counting, as `amiss clean` would. Rows that the same findings point at fare alike, and are counted together.

// Whether some of the cells already hold what they would become.
function idles(piece) {
  const { does, edits, numeric, after } = offerOf(piece);
  if (does === "blank") return piece.values.includes("nan");
  if (edits === "factor") return !after && piece.values.includes("0");
  return edits === "to" && piece.values.includes(numeric ? literal(piece) : valueOf(piece));
}

function effects() {
  const cohorts = new Map();
  for (const piece of pieces) {
    Object.assign(piece, { acts: 0, lost: new Map(), protecting: protects(piece) });
    let own = piece.count;
    for (const [name, count] of Object.entries(piece.shared ?? {})) {
      if (!cohorts.has(name)) cohorts.set(name, { count, members: [] });
      cohorts.get(name).members.push(piece);
      own -= count;
    }
    cohorts.set(piece, { count: own, members: [piece] });
  }
  const total = { cells: 0, rows: 0 };
  for (const { count, members } of cohorts.values()) {
    const keeper = (piece) => members.find((other) => other.protecting && other.column === piece.column);
    const dropper = members.find((piece) => offerOf(piece).does === "drop" && !keeper(piece));
    if (dropper) total.rows += count;
    for (const piece of members) {
      const does = offerOf(piece).does;
      const changer = changes(piece) && members.find((other) => changes(other) && other.column === piece.column);
      const winner = does === "keep" ? piece.protecting && dropper : keeper(piece) || (does !== "drop" && (dropper || changer));
      if (winner && winner !== piece) piece.lost.set(winner, (piece.lost.get(winner) ?? 0) + count);
      else piece.acts += count;
      if (winner === piece) total.cells += count;
    }
  }
  // Where it is not known which rows two findings share, the counts are upper bounds.
  const acting = pieces.filter((piece) => piece.protecting || changes(piece) || offerOf(piece).does === "drop");
  const meet = (a, b) => a !== b && (a.column === b.column || [a, b].some((piece) => offerOf(piece).does === "drop"));
  for (const piece of pieces) {
    piece.rough = acting.some((other) => !(piece.shared && other.shared) && meet(piece, other)) || idles(piece);
  }
  return { ...total, rough: acting.some((piece) => piece.rough) };
}

// What a piece loses to others, where the reader might not expect it: a cell in a dropped row is no conflict.
function conflicts(piece) {
  const does = offerOf(piece).does;
  const real = ([winner]) => does === "keep" || (offerOf(winner).does !== "drop" && said(winner) !== said(piece));
  return [...piece.lost].filter(real).map(([winner, count]) => {
    const why = winner.protecting ? "you chose to keep them in" : offerOf(winner).does === "drop" ? "their rows are dropped by" : "they are changed first by";
    const part = `${count.toLocaleString("en")} of its ${counted(piece.count, "row")} will not be ${VERBS[does] ?? "kept"}`;
    return [`${part}, as ${why} `, linkTo(winner, `the ${winner.card.dataset.kind} in ${winner.column}`), "."];
  });
}

// Writing the plan. JSON's strings are TOML's too, but for lone surrogates and DEL.

const quoted = (text) => JSON.stringify(text.replace(/\p{Surrogate}/gu, "\ufffd")).replaceAll("\x7f", "\\u007f");

// The edited value as TOML, or null if the plan could not use it.
function literal(piece) {
  const offer = offerOf(piece);
  if (!offer.numeric) return quoted(valueOf(piece));
  const typed = valueOf(piece).trim();
  const number = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(typed) ? Number(typed) : NaN;
  if (!Number.isFinite(number) || (offer.edits === "factor" && (number === 0 || (number === 1 && !offer.after)))) return null;
  if (/^-?\d{1,18}$/.test(typed)) return String(BigInt(typed));
  return Math.abs(number) < 1e15 ? String(number) : number.toExponential();
}

function written(piece) {
  const { answer } = piece.choice;
  const { toml, edits, further = [] } = offerOf(piece);
  const reason = `reason = ${quoted(reasonOf(piece) || piece.answers[answer]?.reason || "chosen in the report")}\n`;
  return {
    choice: toml + (edits ? `${edits} = ${literal(piece)}\n` : "") + reason + (answer ? `answer = "${answer}"\n` : ""),
    further: further.map((entry) => entry + reason).join(""),
  };
}

function download() {
  const unusable = pieces.find((piece) => offerOf(piece).edits && literal(piece) === null);
  if (unusable) {
    one("#conflicts").appendChild(linkTo(unusable, "")).click();
    show();
    return one("input", unusable.controls).reportValidity();
  }
  const choices = [...plan.choices];
  let further = "";
  for (const piece of pieces.filter(touched)) {
    choices[piece.slot] = written(piece).choice;
    further += written(piece).further;
  }
  const text = plan.texts.map((part, slot) => part + (choices[slot] ?? "")).join("") + further;
  const link = element("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "application/toml" }));
  link.download = "plan.toml";
  link.click();
  unsaved = false;
}

// Showing the choices.

function fill(piece) {
  const { choice, controls } = piece;
  const offer = offerOf(piece);
  one("select", controls).value = choice.option;
  one("input", controls).value = valueOf(piece);
  one("textarea", controls).value = choice.reasons[choice.option] ?? "";
  one(".value", controls).hidden = !offer.edits;
  for (const button of piece.buttons) button.setAttribute("aria-pressed", button.value === choice.answer);
}

function show() {
  const total = effects();
  const notices = [];
  const steps = [];
  for (const piece of pieces) {
    const { card, controls, choice } = piece;
    const offer = offerOf(piece);
    const unusable = offer.edits && literal(piece) === null;
    const wanted = offer.edits === "factor" ? "Give a number other than 0 and 1, such as 0.1." : "Give a number, such as 1234.5.";
    one("input", controls).setCustomValidity(unusable ? wanted : "");
    one(".value small", controls).textContent = offer.after ?? (valueOf(piece) === offer.value ? offer.origin ?? "" : "");
    const reuse = one(".reuse", controls);
    piece.earlier = Object.keys(choice.reasons).findLast((option) => choice.reasons[option].trim());
    reuse.hidden = Boolean(reasonOf(piece)) || !piece.earlier;
    reuse.textContent = `Use the reason given for “${piece.offers[piece.earlier]?.label}”`;

    const open = piece.buttons.length && !choice.answer && !touched(piece) && !piece.start.reason;
    one(".chosen", card).textContent = open ? "Unanswered" : said(piece);
    one(".why", card).textContent = reasonOf(piece);
    const troubles = () => [...conflicts(piece), ...(unusable ? [[wanted]] : [])];
    one(".conflict", controls).replaceChildren(...troubles().flatMap((parts) => [...parts, " "]));
    one(".conflict", controls).hidden = !troubles().length;
    notices.push(...troubles().map((parts) => element("li", linkTo(piece, `${piece.column}, ${card.dataset.kind}`), ": ", ...parts)));
    if (offer.does !== "keep" || piece.protecting || reasonOf(piece)) {
      const noun = offer.does === "drop" ? "row" : "cell";
      const effect = `${piece.rough ? "up to " : ""}${counted(piece.acts, noun)} ${VERBS[offer.does] ?? "kept"}`;
      const why = reasonOf(piece) || (choice.answer ? `answered ${choice.answer}` : "");
      const how = offer.edits || offer.further || offer.does === "cap" ? ` (${said(piece)})` : "";
      const cells = [linkTo(piece, piece.column), one(".headline", card).textContent, effect + how, why];
      steps.push(element("tr", ...cells.map((cell) => element("td", cell))));
    }
  }
  one("#conflicts").replaceChildren(...notices);
  one("#steps").replaceChildren(...steps);
  const effect = `${total.rough ? "up to " : ""}${counted(total.cells, "cell")} changed, ${counted(total.rows, "row")} dropped`;
  for (const output of all(".effect")) {
    output.value = effect + (notices.length ? `; ${counted(notices.length, "conflict")}` : "");
    output.classList.toggle("troubled", notices.length > 0);
  }
  const made = pieces.filter(touched).length;
  one("#kept").textContent = storing
    ? `This browser keeps your choices${made ? ` (${made} so far)` : ""}.`
    : "This browser cannot keep your choices, so download the plan before you leave.";
  one("#forget").hidden = !made;
}

function choose(chosen, change) {
  for (const piece of chosen) {
    Object.assign(piece.choice, change(piece));
    store(piece);
    fill(piece);
  }
  show();
}

function wire(piece) {
  const card = (piece.card = one(`#f${piece.finding}`));
  const controls = (piece.controls = one(".decision", card));
  piece.buttons = all(`.answers[data-finding="${piece.finding}"] button`);
  controls.append(one("#controls").content.cloneNode(true));
  const select = one("select", controls);
  for (const [name, offer] of Object.entries(piece.offers)) select.add(new Option(offer.label + (offer.edits ? "…" : ""), name));
  // An answer stands for one action, so choosing another withdraws it.
  select.addEventListener("change", () => choose([piece], () => ({ option: select.value, answer: null })));
  for (const [selector, field] of [["input", "values"], ["textarea", "reasons"]]) {
    one(selector, controls).addEventListener("input", (event) => {
      piece.choice[field][piece.choice.option] = event.target.value;
      store(piece);
      show();
    });
  }
  one(".reuse", controls).addEventListener("click", () => {
    choose([piece], ({ choice }) => ({ reasons: { ...choice.reasons, [choice.option]: choice.reasons[piece.earlier] } }));
  });
  for (const button of piece.buttons) {
    const withdrawn = { option: piece.start.answer ? "keep" : piece.start.option, answer: null };
    const given = { option: piece.answers[button.value].option, answer: button.value };
    button.addEventListener("click", () => choose([piece], ({ choice }) => (choice.answer === button.value ? withdrawn : given)));
  }
  restore(piece);
  fill(piece);
}

// Findings with one cause can be decided at once. Each keeps its own value to cap at or to replace with.
function wireTie(button) {
  const card = button.closest(".card");
  const [first, ...others] = all(".finding", card).map((finding) => pieces.find((piece) => piece.card === finding));
  button.hidden = !first || !others.some(Boolean);
  button.addEventListener("click", () => {
    const { option, answer } = first.choice;
    choose(others.filter((piece) => piece?.offers[option]), (piece) => ({
      option,
      answer: piece.answers[answer]?.option === option ? answer : null,
      reasons: { ...piece.choice.reasons, [option]: reasonOf(first) || (piece.choice.reasons[option] ?? "") },
    }));
  });
}

pieces.forEach(wire);
all(".tie button").forEach(wireTie);
for (const control of all(".decision, .answers, #plan")) control.hidden = false;
for (const button of all(".download")) button.addEventListener("click", download);
one("#forget").addEventListener("click", () => confirm("Undo every choice and reason given here?") && choose(pieces, starting));
addEventListener("storage", (event) => {
  for (const piece of pieces.filter(({ key }) => key === event.key)) restore(piece), fill(piece), show();
});
addEventListener("beforeunload", (event) => {
  if (!storing && unsaved && pieces.some(touched)) event.preventDefault();
});
show();
