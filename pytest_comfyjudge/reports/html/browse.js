// Filtering, sorting, the enlarged view and the keyboard. It runs after marks.js, in one module.

const root = document.documentElement;
const viewer = $("viewer");
const totals = document.querySelectorAll("[data-show]");
const itemOf = new Map(items.map((item) => [item.card, item]));
let ordered = items;
let visible = items;
let current = null;
let opening = null; // The click that opened the viewer.

const FILTERS = {
  all: () => true,
  failing: (item) => ["error", "bad", "drifted"].includes(item.status),
  split: (item) => "split" in item.card.dataset,
  unmarked: (item) => !item.mark,
  marked: (item) => item.mark,
};

function searchText(item) {
  // Only what was said about the image: the card's own labels would match every search.
  item.text ??= [...item.card.querySelectorAll(".said")].map((part) => part.textContent).join(" ").toLowerCase();
  return item.text;
}

function filter() {
  const show = $("show").value;
  const wanted = FILTERS[show] ?? ((item) => item.status === show);
  const words = $("search").value.toLowerCase().match(/\S+/g) ?? [];
  for (const item of items) {
    item.card.hidden = !(wanted(item) && words.every((word) => searchText(item).includes(word)));
  }
  visible = ordered.filter((item) => !item.card.hidden);
  for (const total of totals) total.setAttribute("aria-pressed", total.dataset.show === show);
  $("shown").textContent = visible.length < items.length ? `${visible.length} of ${items.length} shown` : "";
  $("nothing").hidden = visible.length > 0 || items.length === 0;
  // The list is a new one, so it is read from its start.
  current = null;
  const top = document.querySelector("header").offsetHeight;
  if (scrollY > top) scrollTo(0, top);
}

function sort() {
  const [, reverse, judge, name] = $("sort").value.match(/^(-?)(judge:)?(.*)$/s);
  const key = (item) => (judge ? item.judges.get(name)?.score : item[name]) ?? null;
  const keyed = items.filter((item) => key(item) !== null);
  keyed.sort((a, b) => (reverse ? key(b) - key(a) : key(a) - key(b)));
  ordered = [...keyed, ...items.filter((item) => key(item) === null)];
  // Moved rather than reordered by style, so that Tab and screen readers follow.
  // The grid is emptied first: taking thousands of cards out one by one takes seconds.
  $("cards").replaceChildren();
  const cards = document.createDocumentFragment();
  for (const item of ordered) cards.append(item.card);
  $("cards").append(cards);
  filter();
}

// Whether enough of its picture shows, below the toolbar, to judge it by.
function inSight(item) {
  if (viewer.open) return true;
  // The picture's place follows from the card's, whose content may not be laid out yet.
  const { top, width } = item.card.getBoundingClientRect();
  const height = (width * 3) / 4;
  const covered = Math.max(0, $("tools").getBoundingClientRect().bottom);
  return Math.min(top + height, innerHeight) - Math.max(top, covered) > Math.min(height, innerHeight - covered) / 2;
}

function onScreen(item) {
  const { top, bottom } = item.card.getBoundingClientRect();
  return viewer.open || (bottom > 0 && top < innerHeight);
}

function firstInSight() {
  const nearby = visible.filter(onScreen);
  return nearby.find(inSight) ?? nearby[0] ?? visible[0];
}

function go(item) {
  if (current) current.enlarged = null;
  current = item;
  if (!viewer.open) {
    root.style.scrollPaddingTop = `${$("tools").offsetHeight + 8}px`;
    item.card.focus({ preventScroll: true });
    item.card.scrollIntoView({ block: "nearest" });
    // A card can be taller than the window.
    if (item.card.getBoundingClientRect().top < $("tools").getBoundingClientRect().bottom || !inSight(item)) {
      item.card.scrollIntoView({ block: "start" });
    }
    return;
  }
  const copy = (item.enlarged = item.card.cloneNode(true));
  const place = visible.indexOf(item);
  copy.querySelector("details").open = true;
  for (const picture of copy.querySelectorAll(".picture")) picture.ariaLabel = "Zoom in or out";
  copy.querySelector(".about").tabIndex = 0;
  const stepping = [$("previous"), $("next")].includes(document.activeElement);
  $("enlarged").replaceChildren(copy);
  $("position").textContent = `${place + 1} of ${visible.length}`;
  if (!stepping) copy.querySelector(".about").focus();
}

function move(by) {
  const place = visible.indexOf(current);
  const item = place < 0 || !onScreen(current) ? firstInSight() : visible[place + by];
  if (item) go(item);
}

function enlarge(item) {
  viewer.showModal();
  $("close").focus();
  go(item);
}

// A marked card stays in view whatever the filter, so that a slip can be seen and undone.
function mark(item, value) {
  setMark(item, value);
  countMarks();
}

function itemAt(target) {
  return viewer.open ? current : itemOf.get(target.closest(".card"));
}

// The point that was clicked stays under the pointer.
function zoom(picture, click) {
  const frame = picture.parentElement;
  const { left, top, width, height } = frame.getBoundingClientRect();
  const [x, y] = click.detail ? [click.clientX - left, click.clientY - top] : [width / 2, height / 2];
  frame.classList.toggle("zoomed");
  frame.scrollTo(x * (frame.scrollWidth / width - 1), y * (frame.scrollHeight / height - 1));
}

// The second half of a double click lands on whatever the viewer has put under the pointer.
function repeatsOpening(click) {
  if (!opening || !viewer.open) return false;
  const near = Math.hypot(click.clientX - opening.clientX, click.clientY - opening.clientY) < 16;
  return near && (click.detail > 1 || click.timeStamp - opening.timeStamp < 500);
}

document.addEventListener("click", (event) => {
  if (repeatsOpening(event)) return event.preventDefault();
  const { target } = event;
  const item = itemAt(target);
  const button = target.closest("button");
  opening = button?.matches("#cards .picture") && event.detail ? event : null;
  if (target === viewer) viewer.close();
  else if (!button) return;
  else if (button.dataset.mark) mark(item, item.mark === button.dataset.mark ? null : button.dataset.mark);
  else if (button.matches("#cards .picture")) enlarge(item);
  else if (button.matches(".picture")) zoom(button, event);
  else if (button.dataset.show) {
    $("show").value = $("show").value === button.dataset.show ? "all" : button.dataset.show;
    filter();
  }
});

$("cards").addEventListener("focusin", ({ target }) => {
  // Closing the viewer hands focus back to the card that opened it, which may no longer be current.
  if (!$("enlarged").firstChild) current = itemAt(target);
});

document.addEventListener("keydown", (event) => {
  const { target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.matches("select, input[type=search]")) {
    if (event.key === "Enter" && target === $("search") && visible.length) {
      go(visible[0]);
      event.preventDefault();
    }
    return;
  }
  const item = itemAt(target);
  const key = event.key.toLowerCase();
  const inGrid = item && !viewer.open;
  const columns = () => getComputedStyle($("cards")).gridTemplateColumns.split(" ").length;
  if (key === "j" || (item && key === "arrowright")) move(1);
  else if (key === "k" || (item && key === "arrowleft")) move(-1);
  else if (inGrid && key === "arrowdown") move(columns());
  else if (inGrid && key === "arrowup") move(-columns());
  else if (inGrid && key === "enter" && target === item.card) enlarge(item);
  // Only a picture on screen is marked. Otherwise the key only brings one into view.
  else if (item && ["g", "b", "u"].includes(key) && !inSight(item)) go(onScreen(item) ? item : firstInSight());
  else if (item && key === "u") mark(item, null);
  else if (item && (key === "g" || key === "b")) {
    // A held key would mark images that nobody looked at.
    if (event.repeat) return;
    mark(item, key === "g" ? "good" : "bad");
    move(1);
  } else if (key === "/" && !viewer.open) $("search").focus();
  else return;
  event.preventDefault();
});

viewer.addEventListener("close", () => {
  if (viewer.open) return;
  $("enlarged").replaceChildren();
  go(current);
});
$("close").addEventListener("click", () => viewer.close());
$("previous").addEventListener("click", () => move(-1));
$("next").addEventListener("click", () => move(1));
$("search").addEventListener("input", filter);
$("show").addEventListener("change", filter);
$("sort").addEventListener("change", sort);
$("crops").addEventListener("change", ({ target }) => root.classList.toggle("no-crops", !target.checked));
$("clear").addEventListener("click", () => {
  if (!confirm("Remove all your marks from this report?")) return;
  readMarks();
  for (const item of items) if (item.mark) setMark(item, null);
  countMarks();
  filter();
});
$("theme").addEventListener("click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
});

root.classList.add("ready");
