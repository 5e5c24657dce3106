// The YAML is the one copy of the runbook. A change in a form is sent as an edit; the server
// applies it to the YAML and draws the forms and the diagram again.

const editor = document.getElementById("editor");
const { yaml, note } = editor.elements;
const outline = document.getElementById("outline");
const trouble = document.getElementById("trouble");
const restored = document.getElementById("restored");
const results = document.getElementById("results");
const undoButton = document.getElementById("undo");
const PAUSE = 300;
const RETRY = 3000;

const edits = [];
const earlier = [];
// The YAML that the forms were drawn from.
let drawn = yaml.value;
let timer;
// Counts the changes that make a trial or a backtest untrue.
let revision = 0;
let exchanges = Promise.resolve();

// Until it is saved, the work is kept in the browser, through a reload or a new login.
function keep() {
  const untouched = yaml.value === yaml.defaultValue && !note.value && !edits.length;
  if (untouched) localStorage.removeItem(editor.dataset.keep);
  else localStorage.setItem(editor.dataset.keep, JSON.stringify({ yaml: yaml.value, note: note.value, edits }));
}

async function post(url, extra = {}) {
  const body = new FormData(editor);
  for (const [name, value] of Object.entries(extra)) body.set(name, value);
  const response = await fetch(url, { method: "POST", body, headers: rounds.header(), redirect: "error" }).catch(() => null);
  if (response) rounds.answered();
  const reply = await response?.json().catch(() => null);
  trouble.hidden = Boolean(reply && !reply.error);
  trouble.textContent = reply ? reply.error : trouble.dataset.silent;
  return reply;
}

// One exchange at a time. Resolves to whether the YAML holds every edit.
function sync() {
  clearTimeout(timer);
  exchanges = exchanges.then(exchange);
  return exchanges;
}

function syncIn(delay) {
  keep();
  clearTimeout(timer);
  timer = setTimeout(sync, delay);
}

async function exchange() {
  const [sent, text] = [[...edits], yaml.value];
  if (!sent.length && text === drawn && !outline.inert) return true;
  const reply = await post(editor.dataset.preview, { edits: JSON.stringify(sent) });
  if (!reply) {
    syncIn(RETRY);
    return false;
  }
  // Typing went on in the YAML, so the answer is about an older text.
  if (yaml.value !== text) return exchange();
  edits.splice(0, sent.length);
  if (reply.error) {
    outline.inert = false;
    return false;
  }
  if (sent.length) {
    earlier.push(text);
    yaml.value = reply.yaml;
  }
  if (text !== drawn && !sent.length) earlier.push(drawn);
  show(reply, text !== drawn || sent.some((edit) => edit.redraws), sent.at(-1));
  drawn = yaml.value;
  keep();
  return edits.length ? exchange() : true;
}

function show(reply, redraw, edit) {
  const fresh = new DOMParser().parseFromString(reply.html, "text/html");
  const forms = fresh.getElementById("outline");
  undoButton.disabled = !earlier.length;
  if (forms && (redraw || outline.inert)) {
    const shifted = edit?.op === "move" || edit?.op === "remove";
    for (const open of shifted ? [] : outline.querySelectorAll("details[open][id]")) {
      fresh.getElementById(open.id)?.setAttribute("open", "");
    }
    outline.replaceChildren(...forms.childNodes);
  }
  // Only these parts change while someone types, so that the caret stays where it is.
  for (const part of fresh.querySelectorAll("[data-follows]")) {
    document.getElementById(part.id)?.replaceChildren(...part.childNodes);
  }
  // YAML that cannot be read has no forms: the old ones stay, out of reach.
  outline.inert = !forms || edits.some((next) => next.redraws);
  markInvalid();
  numberLines();
  if (edit?.redraws) refocus(edit, reply.focus);
}

function refocus(edit, path) {
  const item = document.getElementById(`at-${path}`);
  if (edit.op === "move") {
    const tools = item?.querySelector(":scope > .tools");
    (tools?.querySelector(`[data-tool="${edit.tool}"]:not(:disabled)`) ?? tools?.querySelector("summary"))?.focus();
    document.getElementById("moved").textContent = item?.dataset.place ?? "";
  } else if (edit.op === "remove") item?.querySelector(":scope > .adders :is(summary, button)")?.focus();
  else goTo(path);
}

function goTo(path) {
  const place = document.getElementById(`at-${path}`);
  if (!place) return;
  place.querySelector(":scope > details")?.setAttribute("open", "");
  for (let part = place; part; part = part.parentElement) {
    if (part.matches("details")) part.open = true;
  }
  (place.querySelector("[data-path]") ?? place.querySelector(".adders :is(summary, button)"))?.focus();
}

function markInvalid() {
  for (const input of outline.querySelectorAll("[data-path]")) {
    input.ariaInvalid = Boolean(input.closest(".field").querySelector(".errorlist .bad"));
  }
}

const gutter = document.getElementById("gutter");
function numberLines() {
  const wrong = new Set([...editor.querySelectorAll("[data-line]")].map((it) => Number(it.dataset.line)));
  const numbers = yaml.value.split("\n").map((_, index) => {
    const number = document.createElement(wrong.has(index + 1) ? "mark" : "span");
    number.textContent = index + 1;
    return number;
  });
  gutter.replaceChildren(...numbers);
  yaml.rows = numbers.length + 1;
}

function selectLine(number) {
  showPane("yaml");
  const lines = yaml.value.split("\n");
  const start = lines.slice(0, number - 1).reduce((length, line) => length + line.length + 1, 0);
  yaml.focus({ preventScroll: true });
  yaml.setSelectionRange(start, start + (lines[number - 1]?.length ?? 0));
  gutter.children[number - 1]?.scrollIntoView({ block: "center" });
}

function showPane(name) {
  for (const tab of editor.querySelectorAll("[data-pane]")) {
    tab.ariaPressed = tab.dataset.pane === name;
    document.getElementById(`pane-${tab.dataset.pane}`).hidden = tab.dataset.pane !== name;
  }
}

function outdateResults() {
  revision += 1;
  if (results?.hasChildNodes()) results.textContent = results.dataset.outdated;
}

// Until the forms are drawn again their paths are out of date, so they take no input.
function change(edit) {
  outdateResults();
  edits.push({ ...edit, redraws: true });
  outline.inert = true;
  syncIn(0);
}

// A picker adds what is chosen to the list that it stands under.
function pick(picker, list) {
  const lines = [...list.value.split("\n"), picker.value].map((line) => line.trim()).filter(Boolean);
  list.value = [...new Set(lines)].join("\n");
  list.rows = Math.min(Math.max(lines.length, 2), 8);
  picker.value = "";
  list.dispatchEvent(new Event("input", { bubbles: true }));
}

editor.addEventListener("input", ({ target }) => {
  const { path, kind, redraws, addsTo } = target.dataset;
  if (target !== note) outdateResults();
  if (addsTo) return pick(target, document.getElementById(addsTo));
  const edit = { op: "set", path, kind, text: target.value };
  if (redraws) return change(edit);
  if (path) edits.push(edit);
  if (target === yaml) {
    outline.inert = true;
    numberLines();
  }
  syncIn(PAUSE);
});

editor.addEventListener("click", async ({ target }) => {
  const { edit, tool, line, goto, pane, shows } = target.closest("button")?.dataset ?? {};
  if (edit) change({ ...JSON.parse(edit), tool });
  if (line) selectLine(Number(line));
  if (goto) goTo(goto);
  if (pane) showPane(pane);
  if (shows) {
    const button = target.closest("button");
    button.disabled = true;
    const asked = revision;
    let reply = (await sync()) && (await post(button.dataset.url));
    let shown;
    while (reply?.running && asked === revision) {
      // A screen reader would say it again each time.
      if (reply.html !== shown) results.innerHTML = shown = reply.html;
      await new Promise((resolve) => setTimeout(resolve, PAUSE));
      const next = await post(button.dataset.url, { running: reply.running, yaml: "" });
      if (next) reply = next;
      else await new Promise((resolve) => setTimeout(resolve, RETRY));
    }
    if (asked !== revision) results.textContent = results.dataset.outdated;
    else if (reply?.html || shown) results.innerHTML = reply?.html ?? "";
    button.disabled = false;
  }
});

undoButton.addEventListener("click", async () => {
  if (!(await sync()) || !earlier.length) return;
  outdateResults();
  yaml.value = drawn = earlier.pop();
  outline.inert = true;
  sync();
});

editor.addEventListener("submit", async (event) => {
  event.preventDefault();
  event.submitter.disabled = true;
  const reply = (await sync()) && (await post(editor.action));
  if (reply?.url) {
    localStorage.removeItem(editor.dataset.keep);
    location.assign(reply.url);
  } else event.submitter.disabled = false;
});

// Enter in a field must not send a half-written runbook to review.
editor.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("input")) event.preventDefault();
});

// Dragging is the browser's own. The arrows and "Move to" do the same by keyboard and touch.
let dragged;

function dropPlace({ target, clientY }) {
  const list = dragged && target.closest?.(`[data-holds="${dragged.dataset.sort}"]`);
  if (!list || dragged.contains(list)) return null;
  const items = [...list.querySelectorAll(":scope > ol > li")];
  const above = items.filter((item) => item.getBoundingClientRect().top + item.offsetHeight / 2 < clientY);
  return { list, index: above.length, next: items[above.length] };
}

function markDrop(place) {
  outline.querySelector(".drop-here")?.classList.remove("drop-here");
  (place?.next ?? place?.list.querySelector(":scope > .adders"))?.classList.add("drop-here");
}

outline.addEventListener("dragstart", ({ target, dataTransfer }) => {
  if (!target.matches?.(".grip")) return;
  dragged = target.closest("li");
  dataTransfer.effectAllowed = "move";
  dataTransfer.setData("application/x-runbook-step", dragged.id);
  dataTransfer.setDragImage(dragged, 16, 16);
  dragged.classList.add("dragged");
});

for (const name of ["dragenter", "dragover"]) {
  outline.addEventListener(name, (event) => {
    const place = dropPlace(event);
    if (place) event.preventDefault();
    markDrop(place);
  });
}

outline.addEventListener("drop", (event) => {
  const place = dropPlace(event);
  if (!place) return;
  event.preventDefault();
  change({ op: "move", path: dragged.dataset.item, into: place.list.dataset.list, index: place.index });
});

document.addEventListener("dragend", () => {
  dragged?.classList.remove("dragged");
  dragged = null;
  markDrop(null);
});

document.getElementById("discard").addEventListener("click", () => {
  localStorage.removeItem(editor.dataset.keep);
  location.reload();
});

const kept = JSON.parse(localStorage.getItem(editor.dataset.keep));
if (kept) {
  [yaml.value, note.value] = [kept.yaml, kept.note];
  edits.push(...kept.edits);
  restored.hidden = false;
  outline.inert = true;
  sync();
}
markInvalid();
numberLines();
