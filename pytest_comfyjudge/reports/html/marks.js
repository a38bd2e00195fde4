// The viewer's good and bad marks, and the CSV that `comfyjudge calibrate` reads.

const $ = (id) => document.getElementById(id);
const judges = JSON.parse(document.body.dataset.judges);

// Storage is refused in sandboxed frames and can be full. Marks then last as long as the page.
function stored(action) {
  try {
    return action(localStorage);
  } catch {
    return null;
  }
}

const items = [...$("cards").children].map((card, urgency) => {
  const facts = JSON.parse(card.dataset.facts);
  const key = `comfyjudge:${card.dataset.key}`;
  const saved = stored((storage) => storage.getItem(key));
  return {
    ...facts,
    judges: new Map(facts.judges.map(([judge, score, vote]) => [judge, { score, vote }])),
    mark: ["good", "bad"].includes(saved) ? saved : null,
    status: card.dataset.status,
    card,
    key,
    urgency,
  };
});

function setMark(item, mark) {
  item.mark = mark;
  stored((storage) => (mark ? storage.setItem(item.key, mark) : storage.removeItem(item.key)));
  paintMark(item.card, mark);
}

function paintMark(card, mark) {
  for (const button of card.querySelectorAll("[data-mark]")) {
    button.setAttribute("aria-pressed", button.dataset.mark === mark);
  }
}

function countMarks() {
  const [good, bad] = ["good", "bad"].map((mark) => items.filter((i) => i.mark === mark).length);
  $("marked").textContent = good + bad ? `Marked ${good} good, ${bad} bad` : "Nothing marked";
  $("download").disabled = $("clear").disabled = !(good + bad);
}

// A spreadsheet runs a cell that starts with = + - or @. One that expects semicolons ignores
// these quotes and starts a cell after each semicolon and line break, so those are guarded too.
function textCell(text) {
  const line = text.replace(/\s+/g, " ").trim();
  const inert = line.replace(/(^|;)(?=[ "]*[=+\-@＝＋－＠])/g, "$1'");
  return `"${inert.replaceAll('"', '""')}"`;
}

function csv() {
  // The two CLIP judges vote by threshold. Any other casts its own vote, which its score may not tell.
  const voters = judges.filter((judge) => !["aesthetic", "clip"].includes(judge));
  const header = ["image", "prompt", "label", ...judges, ...voters.map((judge) => `${judge}_vote`)];
  const rows = items
    .filter((item) => item.mark)
    .sort((a, b) => a.index - b.index)
    .map((item) => [
      textCell(item.card.querySelector(".name").textContent),
      textCell(item.card.querySelector(".prompt")?.textContent ?? ""),
      item.mark,
      ...judges.map((judge) => item.judges.get(judge)?.score ?? ""),
      ...voters.map((judge) => item.judges.get(judge)?.vote ?? ""),
    ]);
  const titles = header.map((name) => (/^\w+$/.test(name) ? name : textCell(name)));
  return [titles, ...rows].map((row) => `${row.join(",")}\r\n`).join("");
}

$("download").addEventListener("click", () => {
  // Excel reads UTF-8 only after a byte-order mark.
  const href = URL.createObjectURL(new Blob(["\ufeff", csv()], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "labels.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
});

for (const item of items) if (item.mark) paintMark(item.card, item.mark);
countMarks();
