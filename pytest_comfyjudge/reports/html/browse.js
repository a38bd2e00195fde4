// Filtering, sorting, the enlarged view and the keyboard, for every page.

const $ = (id) => document.getElementById(id);
const root = document.documentElement;
const viewer = $("viewer");
const totals = document.querySelectorAll("[data-show]");
const controls = ["search", "show", "sort"].map($).filter(Boolean);
const items = [...$("cards").children].map((card, urgency) => {
  const { judges = [], ...facts } = JSON.parse(card.dataset.facts ?? "{}");
  const byName = new Map(judges.map(([judge, score, vote]) => [judge, { score, vote }]));
  return { ...facts, judges: byName, status: card.dataset.status, card, urgency };
});
const itemOf = new Map(items.map((item) => [item.card, item]));
let ordered = items;
let visible = items;
let current = null;
let opening = null; // The click that opened the viewer.
let leaving = false; // The viewer's entry in the history is being removed.
let drag = null; // The zoomed frame that the mouse is held down on, and where the drag began.

const FILTERS = {
  all: () => true,
  failing: (item) => ["error", "bad", "drifted"].includes(item.status),
  split: (item) => "split" in item.card.dataset,
  anyBroken: (item) => "broken" in item.card.dataset,
};
const PANS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };

// Runs an action on localStorage, which is refused in sandboxed frames and can be full.
function stored(action) {
  try {
    return action(localStorage);
  } catch {
    return null;
  }
}

// The history keeps the controls for a reload, and has an entry for the viewer, which Back closes.
function remember(how = "replaceState") {
  try {
    history[how]({ values: controls.map((control) => control.value), viewing: viewer.open }, "");
  } catch {
    // A sandboxed frame may have no history, and Safari limits how often it is written.
  }
}

function restore() {
  for (const [place, control] of controls.entries()) {
    const usual = control.value;
    control.value = history.state?.values?.[place] ?? usual;
    if (control.selectedIndex < 0) control.value = usual; // The page was written anew without it.
  }
  if ($("sort")?.selectedIndex) sort();
  else filter(false);
}

// Lower case and without accents, so that "cafe" finds "Café", and with one kind of slash.
function folded(text) {
  return text.normalize("NFKD").replace(/\p{Diacritic}/gu, "").replaceAll("\\", "/").toLowerCase();
}

function searchText(item) {
  // Only what was said about the image: the card's own labels would match every search.
  item.text ??= folded([...item.card.querySelectorAll(".said")].map((part) => part.textContent).join(" "));
  return item.text;
}

function filter(toTop = true) {
  const show = $("show").value;
  const wanted = FILTERS[show] ?? ((item) => item.status === show);
  const words = folded($("search").value).match(/\S+/g) ?? [];
  for (const item of items) {
    item.card.hidden = !(wanted(item) && words.every((word) => searchText(item).includes(word)));
  }
  visible = ordered.filter((item) => !item.card.hidden);
  for (const total of totals) total.setAttribute("aria-pressed", total.dataset.show === show);
  // A comparison's page may hold only some of the pairs that it counts.
  const total = Number($("show").selectedOptions[0].dataset.total ?? items.length);
  $("shown").textContent = visible.length < total ? `${visible.length} of ${total} shown` : "";
  $("nothing").hidden = visible.length > 0 || items.length === 0;
  remember();
  // The list is a new one, so it is read from its start.
  current = null;
  if (toTop) scrollTo(0, Math.min(scrollY, document.querySelector("header").offsetHeight));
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

// Whether enough of its picture is visible below the toolbar for a person to mark it.
function isMarkable(item) {
  if (viewer.open) return true;
  // The picture's place follows from the card's, whose content may not be laid out yet.
  const { top, width, height: whole } = item.card.getBoundingClientRect();
  const height = Math.min((width * 3) / 4, whole);
  const covered = Math.max(0, $("tools").getBoundingClientRect().bottom);
  return Math.min(top + height, innerHeight) - Math.max(top, covered) > Math.min(height, innerHeight - covered) / 2;
}

function onScreen(item) {
  const { top, bottom } = item.card.getBoundingClientRect();
  return viewer.open || (bottom > 0 && top < innerHeight);
}

function firstMarkable() {
  const nearby = visible.filter(onScreen);
  return nearby.find(isMarkable) ?? nearby[0] ?? visible[0];
}

function go(item) {
  if (current) current.enlarged = null;
  current = item;
  if (!viewer.open) {
    root.style.scrollPaddingTop = `${$("tools").offsetHeight + 8}px`;
    item.card.focus({ preventScroll: true });
    item.card.scrollIntoView({ block: "nearest" });
    // A card can be taller than the window.
    if (item.card.getBoundingClientRect().top < $("tools").getBoundingClientRect().bottom || !isMarkable(item)) {
      item.card.scrollIntoView({ block: "start" });
    }
    return;
  }
  const copy = (item.enlarged = item.card.cloneNode(true));
  const place = visible.indexOf(item);
  for (const details of copy.querySelectorAll("details")) details.open = true;
  for (const picture of copy.querySelectorAll(".picture")) picture.ariaLabel = "Zoom in or out";
  copy.querySelector(".about").tabIndex = 0;
  const stepping = [$("previous"), $("next")].includes(document.activeElement);
  $("enlarged").replaceChildren(copy);
  $("position").textContent = `${place + 1} of ${visible.length}`;
  if (!stepping) copy.querySelector(".about").focus();
}

function move(by) {
  const place = visible.indexOf(current);
  const item = place < 0 || !onScreen(current) ? firstMarkable() : visible[place + by];
  if (item) go(item);
}

// `picture` is the one that was clicked. A leaderboard's pictures scroll, and it is brought into view.
function enlarge(item, picture) {
  history.scrollRestoration = "manual"; // Closing shows the card that was last enlarged.
  viewer.showModal();
  if (!leaving) remember("pushState");
  $("close").focus();
  go(item);
  const place = [...item.card.querySelectorAll(".picture")].indexOf(picture);
  viewer.querySelectorAll(".many figure")[place]?.scrollIntoView({ block: "nearest" });
}

function itemAt(target) {
  return viewer.open ? current : itemOf.get(target.closest(".card"));
}

// All of a card's pictures zoom together. The point that was clicked stays under the pointer.
function zoom(picture, click) {
  const { left, top, width, height } = picture.parentElement.getBoundingClientRect();
  const [x, y] = click?.detail ? [(click.clientX - left) / width, (click.clientY - top) / height] : [0.5, 0.5];
  for (const frame of viewer.querySelectorAll(".frame")) {
    frame.classList.toggle("zoomed");
    frame.scrollTo(x * (frame.scrollWidth - frame.clientWidth), y * (frame.scrollHeight - frame.clientHeight));
  }
}

function pan([x, y]) {
  for (const frame of viewer.querySelectorAll(".zoomed")) {
    frame.scrollBy((x * frame.clientWidth) / 4, (y * frame.clientHeight) / 4);
  }
}

// The others follow the one that is scrolled. Their own scroll events then find nothing to do.
function follow({ target: { classList, scrollLeft, scrollTop } }) {
  if (!classList.contains("zoomed")) return;
  for (const frame of viewer.querySelectorAll(".zoomed")) {
    if (Math.hypot(frame.scrollLeft - scrollLeft, frame.scrollTop - scrollTop) > 3) frame.scrollTo(scrollLeft, scrollTop);
  }
}

// The key that was pressed, unless it belongs to the browser or to a field.
function keyOf(event) {
  const taken = event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select, input[type=search]");
  return taken ? null : event.key.toLowerCase();
}

// The second half of a double click lands on whatever the viewer has put under the pointer.
function repeatsOpening(click) {
  if (!opening || !viewer.open) return false;
  const near = Math.hypot(click.clientX - opening.clientX, click.clientY - opening.clientY) < 16;
  return near && (click.detail > 1 || click.timeStamp - opening.timeStamp < 500);
}

document.addEventListener("click", (event) => {
  if (repeatsOpening(event) || (drag?.moved && event.detail)) return event.preventDefault();
  const { target } = event;
  const button = target.closest("button");
  opening = button?.matches("#cards .picture") && event.detail ? event : null;
  if (target === viewer) viewer.close();
  else if (!button) return;
  else if (button.matches("#cards .picture")) enlarge(itemAt(target), button);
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
  const item = itemAt(target);
  const key = keyOf(event);
  const inGrid = item && !viewer.open;
  const columns = () => getComputedStyle($("cards")).gridTemplateColumns.split(" ").length;
  if (event.key === "Enter" && target === $("search") && visible.length) go(visible[0]);
  else if (key in PANS && viewer.querySelector(".zoomed")) pan(PANS[key]);
  else if (key === "j" || (item && key === "arrowright")) move(1);
  else if (key === "k" || (item && key === "arrowleft")) move(-1);
  else if (inGrid && key === "arrowdown") move(columns());
  else if (inGrid && key === "arrowup") move(-columns());
  else if (inGrid && key === "enter" && target === item.card) enlarge(item);
  else if (viewer.open && key === "z") zoom(viewer.querySelector(".picture"));
  else if (!viewer.open && key === "/") $("search").focus();
  else return;
  event.preventDefault();
});

// A finger scrolls a zoomed picture by itself. A mouse drags it, and the click that follows is ignored.
document.addEventListener("pointerdown", ({ target, pointerType, clientX, clientY }) => {
  const frame = pointerType !== "touch" && target.closest(".zoomed .picture")?.parentElement;
  drag = frame ? { frame, clientX, clientY, left: frame.scrollLeft, top: frame.scrollTop } : null;
});
document.addEventListener("pointermove", ({ buttons, clientX, clientY }) => {
  if (!drag || buttons !== 1) return;
  const [x, y] = [clientX - drag.clientX, clientY - drag.clientY];
  drag.moved ||= Math.hypot(x, y) > 4;
  if (drag.moved) drag.frame.scrollTo(drag.left - x, drag.top - y);
});
viewer.addEventListener("scroll", follow, { capture: true });
viewer.addEventListener("close", () => {
  if (viewer.open) return;
  $("enlarged").replaceChildren();
  go(current);
  if (!history.state?.viewing || leaving) return;
  leaving = true;
  history.back();
});
addEventListener("popstate", () => {
  const reopened = leaving && viewer.open;
  leaving = false;
  if (reopened) return remember("pushState");
  viewer.close();
  remember();
  setTimeout(() => viewer.open || (history.scrollRestoration = "auto"));
});
$("close").addEventListener("click", () => viewer.close());
$("previous").addEventListener("click", () => move(-1));
$("next").addEventListener("click", () => move(1));
$("search").addEventListener("input", filter);
$("show").addEventListener("change", filter);
$("sort")?.addEventListener("change", sort);
$("crops")?.addEventListener("change", ({ target }) => root.classList.toggle("no-crops", !target.checked));
$("theme").addEventListener("click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  stored((storage) => storage.setItem("comfyjudge.theme", root.dataset.theme));
});

// After any script that follows this one, which may add filters.
queueMicrotask(() => {
  restore();
  root.classList.add("ready");
});
