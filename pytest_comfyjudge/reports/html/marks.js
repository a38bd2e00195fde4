// A person's good and bad marks, and their CSV. It runs after browse.js, in one module.
// An item's `keys` are where its mark is stored, and `oldKeys` where released reports stored it.

const { scored, voting } = JSON.parse(document.body.dataset.columns);
const TO_LEARN = { marks: 10, ofEachKind: 3 };
const THUMBNAIL = 320; // In pixels. A larger one would not fit in a spreadsheet's cell.
for (const item of items) Object.assign(item, { mark: null, unsaved: false });
Object.assign(FILTERS, { unmarked: (item) => !item.mark, marked: (item) => item.mark });

// A mark belongs to a picture, and every report of that picture shows the same one.
// Its entry is {mark, at, undo}: the mark or null, when it was written, and what "Clear marks" took.
// Of the entries under a picture's keys, the latest counts.
function entryOf(item) {
  const entries = item.keys.map((key) => stored((storage) => JSON.parse(storage.getItem(`comfyjudge.mark:${key}`))));
  const latest = entries.filter(Boolean).sort((a, b) => b.at - a.at)[0];
  return latest ? upgraded(latest) : releasedEntry(item);
}

// An earlier release cleared a mark for one report only, and listed those reports in `cleared`.
// A report of that time that was not cleared still shows the mark.
const formerId = Number(stored((storage) => storage.getItem(`comfyjudge.report:${location.pathname}`)));
function upgraded({ mark, at, undo, by, cleared = {} }) {
  const gone = Object.keys(cleared).length && (!formerId || cleared[formerId] || cleared[by] < formerId);
  return gone ? { mark: null, at, undo: mark } : { mark, at, undo };
}

// The first two releases' keys are left as they are, for the reports that still read them.
function releasedEntry(item) {
  const mark = item.oldKeys.map((key) => stored((storage) => storage.getItem(`comfyjudge:${key}`))).find(Boolean);
  return { mark: ["good", "bad"].includes(mark) ? mark : null, at: 0 };
}

function write(item, entry) {
  const value = JSON.stringify({ ...entry, at: Math.max(Date.now(), entryOf(item).at + 1) });
  for (const key of item.keys) stored((storage) => storage.setItem(`comfyjudge.mark:${key}`, value));
}

// A marked card stays in view whatever the filter, so that a slip can be seen and undone.
function setMarks(chosen, entryFor) {
  for (const item of chosen) {
    const entry = entryFor(item);
    write(item, entry);
    item.unsaved = entryOf(item).mark !== entry.mark;
    showMark(item, entry);
  }
  countMarks();
}

function setMark(item, mark) {
  setMarks([item], () => ({ mark }));
}

function showMark(item, { mark, undo }) {
  item.undo = undo;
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
  for (const item of items) if (!item.unsaved) showMark(item, entryOf(item));
  countMarks();
}

function countMarks() {
  const [good, bad] = ["good", "bad"].map((mark) => items.filter((i) => i.mark === mark).length);
  const unsaved = items.filter((item) => item.unsaved).length;
  $("marked").textContent = good + bad ? `Marked ${good} good, ${bad} bad` : "Nothing marked";
  $("download").disabled = $("clear").disabled = !(good + bad);
  $("undo").hidden = !items.some((item) => item.undo);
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

// A JPEG in base64, from which `learn` works if the picture has no file, or its file has gone.
async function thumbnail(item) {
  const source = item.card.querySelector(".picture img")?.src;
  if (!source) return "";
  const image = new Image();
  await new Promise((onload) => Object.assign(image, { onload, onerror: onload, src: source }));
  const scale = Math.min(1, THUMBNAIL / Math.max(image.width, image.height));
  const [width, height] = [image.width, image.height].map((side) => Math.ceil(side * scale));
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" }).drawImage(image, 0, 0, width, height);
  const encoded = (quality) => canvas.toDataURL("image/jpeg", quality).split(",")[1];
  const fine = encoded(0.85);
  return fine.length < 32_000 ? fine : encoded(0.4);
}

async function csv() {
  const header = ["image", "prompt", "label", ...scored, ...voting.map((judge) => `${judge}_vote`), "file", "thumbnail"];
  const rows = [];
  for (const item of items.filter((each) => each.mark).sort((a, b) => a.index - b.index)) {
    rows.push([
      textCell(item.card.querySelector(".name").textContent),
      textCell(item.card.querySelector(".prompt")?.textContent ?? ""),
      item.mark,
      ...scored.map((judge) => item.judges.get(judge)?.score ?? ""),
      ...voting.map((judge) => item.judges.get(judge)?.vote ?? ""),
      textCell(item.card.querySelector(".original a")?.href ?? ""),
      await thumbnail(item),
    ]);
  }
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
  if (!isMarkable(item)) go(onScreen(item) ? item : firstMarkable());
  else if (key === "u") setMark(item, null);
  // A held key would mark images that nobody looked at.
  else if (!event.repeat) {
    setMark(item, key === "g" ? "good" : "bad");
    move(1);
  }
});

$("clear").addEventListener("click", () => {
  readMarks();
  const marked = items.filter((item) => item.mark);
  const these = marked.length === 1 ? "this mark" : `these ${marked.length} marks`;
  const rule = "A mark belongs to its picture, so it goes from every report that shows that picture.";
  if (!confirm(`Clear ${these}? ${rule} "Undo clear" brings it back.`)) return;
  setMarks(marked, (item) => ({ mark: null, undo: item.mark }));
  filter();
});

$("undo").addEventListener("click", () => {
  readMarks();
  setMarks(items.filter((item) => item.undo), (item) => ({ mark: item.undo }));
  filter();
});

$("download").addEventListener("click", async () => {
  readMarks();
  // Excel reads UTF-8 only after a byte-order mark.
  const href = URL.createObjectURL(new Blob(["\ufeff", await csv()], { type: "text/csv" }));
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
// A mark found under another key is copied to this image's own, which survive more kinds of change.
for (const item of items.filter((each) => each.mark)) {
  const isOwn = item.keys.every((key) => stored((storage) => storage.getItem(`comfyjudge.mark:${key}`)));
  if (!isOwn) write(item, entryOf(item));
}
