// Pages are rendered by the server. This keeps them live without disturbing the reader.

const UNITS = { day: 86400, hour: 3600, minute: 60, second: 1 };
const language = document.documentElement.lang;
const relative = new Intl.RelativeTimeFormat(language);
const dialog = document.getElementById("dialog");
const toast = document.getElementById("toast");
let toastTimer;

function say(text, tone) {
  toast.className = `banner ${tone}`;
  toast.textContent = text;
  toast.showPopover();
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.hidePopover(), 5000);
}

function showTimes() {
  for (const element of document.querySelectorAll("time[datetime]")) {
    const moment = new Date(element.dateTime);
    const seconds = (moment - Date.now()) / 1000;
    element.title = moment.toLocaleString(undefined, { timeZoneName: "short" });
    let text = moment.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
    if (element.hasAttribute("data-relative")) {
      const unit = Object.keys(UNITS).find((name) => Math.abs(seconds) >= UNITS[name]) ?? "second";
      text = relative.format(Math.trunc(seconds / UNITS[unit]), unit);
    } else if (moment.toDateString() === new Date().toDateString()) {
      text = moment.toLocaleTimeString();
    }
    if (element.textContent !== text) element.textContent = text;
  }
}
setInterval(showTimes, 5000);
document.addEventListener("htmx:load", showTimes);

// A live region is replaced only if it has changed, and keeps what was opened or ticked in it.
document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
  const fresh = detail.fragment.firstElementChild;
  detail.shouldSwap = fresh.dataset.digest !== detail.target.dataset.digest;
  fresh.classList.add("replaced");
  for (const old of detail.target.querySelectorAll("details[id], input[type=checkbox][id]")) {
    const state = old.matches("details") ? "open" : "checked";
    fresh.querySelector(`#${CSS.escape(old.id)}`)?.toggleAttribute(state, old[state]);
  }
});

document.addEventListener("htmx:beforeRequest", (event) => {
  if (event.target.id === "poll" && document.hidden) event.preventDefault();
});

// A page that has stopped updating must not look like an incident in which nothing happens.
const offline = document.getElementById("offline");
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.elt.id === "poll" && detail.xhr.status === 200) offline.hidden = true;
});
for (const failure of ["htmx:sendError", "htmx:timeout", "htmx:responseError"]) {
  document.addEventListener(failure, ({ detail }) => {
    if (detail.elt.id === "poll") offline.hidden = false;
    else say(toast.dataset.failed, "bad");
  });
}

document.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target === dialog && !dialog.open) dialog.showModal();
});

// The server says "done" when a command has gone through.
document.addEventListener("done", ({ target, detail }) => {
  say(detail.message, "good");
  target.reset?.();
  dialog.close();
});

function reveal(id) {
  for (let part = document.getElementById(id); part; part = part.parentElement) {
    if (part.matches("details")) part.open = true;
  }
}
reveal(location.hash.slice(1));

document.addEventListener("click", (event) => {
  if (event.target.closest("dialog [data-close]")) {
    event.preventDefault();
    dialog.close();
  }
  reveal(event.target.closest("a[href^='#']")?.hash.slice(1));
  if (!event.target.closest(".menu > summary")) {
    document.querySelector(".menu[open]")?.removeAttribute("open");
  }
});

// In a list of incidents: j and k move, x ticks, Enter opens, / searches.
document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const rows = [...document.querySelectorAll(".incident")];
  const row = event.target.closest(".incident");
  const step = { j: 1, k: -1 }[event.key];
  if (step) rows[rows.indexOf(row) + step]?.querySelector("a").focus();
  if (event.key === "x") row?.querySelector("input")?.click();
  if (event.key === "/" && document.querySelector("[type=search]")) {
    event.preventDefault();
    document.querySelector("[type=search]").focus();
  }
});
