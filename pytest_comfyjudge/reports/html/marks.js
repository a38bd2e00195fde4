// The viewer's good and bad marks, and the CSV that `comfyjudge calibrate` reads.

const $ = (id) => document.getElementById(id);
const { scored, voting } = JSON.parse(document.body.dataset.columns);
const UNMARKED = "none";

// `keys` are where a mark is stored, and `oldKeys` where earlier reports stored it. See keys.py.
const items = [...$("cards").children].map((card, urgency) => {
  const facts = JSON.parse(card.dataset.facts);
  return {
    ...facts,
    judges: new Map(facts.judges.map(([judge, score, vote]) => [judge, { score, vote }])),
    mark: null,
    unsaved: false,
    status: card.dataset.status,
    card,
    urgency,
  };
});

// Storage is refused in sandboxed frames, and can be full.
function stored(action) {
  try {
    return action(localStorage);
  } catch {
    return null;
  }
}

function load(item) {
  for (const key of [...item.keys, ...item.oldKeys]) {
    const mark = stored((storage) => storage.getItem(`comfyjudge:${key}`));
    if (mark) return ["good", "bad"].includes(mark) ? mark : null;
  }
  return null;
}

// Old keys are left as they are, for the reports that still read them.
function save(item, mark) {
  const write = (key, value) => stored((storage) => storage.setItem(`comfyjudge:${key}`, value));
  for (const key of item.keys) {
    if (mark) write(key, mark);
    else stored((storage) => storage.removeItem(`comfyjudge:${key}`));
  }
  if (!mark && load(item)) write(item.keys[0], UNMARKED);
}

function setMark(item, mark) {
  save(item, mark);
  item.unsaved = load(item) !== mark;
  showMark(item, mark);
}

function showMark(item, mark) {
  if (item.mark === mark) return;
  item.mark = mark;
  for (const card of [item.card, item.enlarged]) {
    for (const button of card?.querySelectorAll("[data-mark]") ?? []) {
      button.setAttribute("aria-pressed", button.dataset.mark === mark);
    }
  }
}

// Another tab may have changed any mark.
function readMarks() {
  for (const item of items) if (!item.unsaved) showMark(item, load(item));
  countMarks();
}

function countMarks() {
  const [good, bad] = ["good", "bad"].map((mark) => items.filter((i) => i.mark === mark).length);
  const unsaved = items.filter((item) => item.unsaved).length;
  $("marked").textContent = good + bad ? `Marked ${good} good, ${bad} bad` : "Nothing marked";
  $("download").disabled = $("clear").disabled = !(good + bad);
  const warning = `${unsaved === 1 ? "1 mark is" : `${unsaved} marks are`} not saved: the browser's
    storage is full or blocked. Download the CSV before you leave this page.`;
  for (const line of document.querySelectorAll(".unsaved")) line.textContent = unsaved ? warning : "";
}

// A spreadsheet runs a cell that starts with = + - or @. One that expects semicolons ignores
// these quotes and starts a cell after each semicolon and line break, so those are guarded too.
function textCell(text) {
  const line = text.replace(/\s+/g, " ").trim();
  const inert = line.replace(/(^|;)(?=[ "]*[=+\-@＝＋－＠])/g, "$1'");
  return `"${inert.replaceAll('"', '""')}"`;
}

function csv() {
  const header = ["image", "prompt", "label", ...scored, ...voting.map((judge) => `${judge}_vote`)];
  const rows = items
    .filter((item) => item.mark)
    .sort((a, b) => a.index - b.index)
    .map((item) => [
      textCell(item.card.querySelector(".name").textContent),
      textCell(item.card.querySelector(".prompt")?.textContent ?? ""),
      item.mark,
      ...scored.map((judge) => item.judges.get(judge)?.score ?? ""),
      ...voting.map((judge) => item.judges.get(judge)?.vote ?? ""),
    ]);
  const titles = header.map((name) => (/^\w+$/.test(name) ? name : textCell(name)));
  return [titles, ...rows].map((row) => `${row.join(",")}\r\n`).join("");
}

$("download").addEventListener("click", () => {
  readMarks();
  // Excel reads UTF-8 only after a byte-order mark.
  const href = URL.createObjectURL(new Blob(["\ufeff", csv()], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "labels.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
});

// Clearing thousands of marks in another tab sends an event for each, so they are read together.
let reading;
addEventListener("storage", () => {
  clearTimeout(reading);
  reading = setTimeout(readMarks);
});
addEventListener("focus", readMarks);
addEventListener("beforeunload", (event) => {
  if (items.some((item) => item.unsaved)) event.preventDefault();
});

readMarks();
// A mark found under another key moves to this image's own, which outlasts more kinds of change.
for (const item of items) {
  const own = () => stored((storage) => storage.getItem(`comfyjudge:${item.keys[0]}`));
  if (item.mark && !own()) save(item, item.mark);
}
