// A person's good and bad marks, and their CSV. It runs after browse.js, in one module.
// An item's `keys` are where its mark is stored, and `oldKeys` where released reports stored it.

const { scored, voting } = JSON.parse(document.body.dataset.columns);
const TO_LEARN = { marks: 10, ofEachKind: 3 };
for (const item of items) Object.assign(item, { mark: null, unsaved: false });
Object.assign(FILTERS, { unmarked: (item) => !item.mark, marked: (item) => item.mark });

// Storage is refused in sandboxed frames, and can be full.
function stored(action) {
  try {
    return action(localStorage);
  } catch {
    return null;
  }
}

// A report is known by its file, and goes by the time when the first one seen there was made.
const REPORT = `comfyjudge.report:${location.pathname}`;
const here = Number(stored((storage) => storage.getItem(REPORT))) || Math.min(document.body.dataset.made, Date.now());
stored((storage) => storage.setItem(REPORT, here));

// A picture's entry is {mark, at, by, cleared}: when it was written, the report that made the mark,
// and when any report cleared it. Of the entries under a picture's keys, the latest is right.
function entryOf(item) {
  const entries = item.keys.map((key) => stored((storage) => JSON.parse(storage.getItem(`comfyjudge.mark:${key}`))));
  return entries.filter(Boolean).sort((a, b) => b.at - a.at)[0] ?? releasedEntry(item);
}

// Old keys are left as they are, for the reports that still read them.
function releasedEntry(item) {
  const mark = item.oldKeys.map((key) => stored((storage) => storage.getItem(`comfyjudge:${key}`))).find(Boolean);
  return { mark: ["good", "bad"].includes(mark) ? mark : null, at: 0, by: here };
}

// What the report that made a mark has cleared stays in the other reports, and reaches no new one.
function load(item) {
  const { mark, by, cleared = {} } = entryOf(item);
  return cleared[here] || cleared[by] < here ? null : mark;
}

function write(item, entry) {
  const value = JSON.stringify({ ...entry, at: Math.max(Date.now(), entryOf(item).at + 1) });
  for (const key of item.keys) stored((storage) => storage.setItem(`comfyjudge.mark:${key}`, value));
}

function clearMarks() {
  readMarks();
  for (const item of items.filter((each) => each.mark)) {
    const entry = entryOf(item);
    write(item, { ...entry, cleared: { ...entry.cleared, [here]: Date.now() } });
    item.unsaved = load(item) !== null;
    showMark(item, null);
  }
  countMarks();
}

// A marked card stays in view whatever the filter, so that a slip can be seen and undone.
function setMark(item, mark) {
  write(item, { mark, by: here });
  item.unsaved = load(item) !== mark;
  showMark(item, mark);
  countMarks();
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
  $("learn").hidden = good + bad < TO_LEARN.marks || Math.min(good, bad) < TO_LEARN.ofEachKind;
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
  const header = ["image", "prompt", "label", ...scored, ...voting.map((judge) => `${judge}_vote`), "file"];
  const rows = items
    .filter((item) => item.mark)
    .sort((a, b) => a.index - b.index)
    .map((item) => [
      textCell(item.card.querySelector(".name").textContent),
      textCell(item.card.querySelector(".prompt")?.textContent ?? ""),
      item.mark,
      ...scored.map((judge) => item.judges.get(judge)?.score ?? ""),
      ...voting.map((judge) => item.judges.get(judge)?.vote ?? ""),
      textCell(item.file ?? ""),
    ]);
  const titles = header.map((name) => (/^\w+$/.test(name) ? name : textCell(name)));
  return [titles, ...rows].map((row) => `${row.join(",")}\r\n`).join("");
}

document.addEventListener("click", (event) => {
  const mark = event.target.closest("[data-mark]")?.dataset.mark;
  if (!mark || event.defaultPrevented) return;
  const item = itemAt(event.target);
  setMark(item, item.mark === mark ? null : mark);
});

document.addEventListener("keydown", (event) => {
  const item = itemAt(event.target);
  const key = keyOf(event);
  if (!item || !["g", "b", "u"].includes(key)) return;
  event.preventDefault();
  // Only a picture on screen is marked. Otherwise the key only brings one into view.
  if (!inSight(item)) go(onScreen(item) ? item : firstInSight());
  else if (key === "u") setMark(item, null);
  // A held key would mark images that nobody looked at.
  else if (!event.repeat) {
    setMark(item, key === "g" ? "good" : "bad");
    move(1);
  }
});

$("clear").addEventListener("click", () => {
  if (!confirm("Clear the marks in this report? Other reports keep theirs.")) return;
  clearMarks();
  filter();
});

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
// A mark found under another key is copied to this image's own, which outlast more kinds of change.
for (const item of items.filter((each) => each.mark)) {
  const isOwn = item.keys.every((key) => stored((storage) => storage.getItem(`comfyjudge.mark:${key}`)));
  if (!isOwn) write(item, entryOf(item));
}
