// Pages are rendered by the server. This keeps them live without disturbing the reader.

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
  const unseen = document.hidden || event.target.closest("dialog:not([open])");
  if (event.target.matches("[data-background]") && unseen) event.preventDefault();
});

// A page that has stopped updating must not look like an incident in which nothing happens.
const offline = document.getElementById("offline");
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.elt.id === "poll" && detail.xhr.status === 200) offline.hidden = true;
});
for (const failure of ["htmx:sendError", "htmx:timeout", "htmx:responseError"]) {
  document.addEventListener(failure, ({ detail }) => {
    if (detail.elt.id === "poll") offline.hidden = false;
    else if (!detail.elt.matches("[data-background]")) say(toast.dataset.failed, "bad");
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

// Only a page that came over HTTPS has `navigator.clipboard`; a selection can be copied anywhere.
async function copy(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  const written = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
  if (written || document.execCommand("copy")) say(button.dataset.copy, "good");
}

document.addEventListener("click", (event) => {
  const copier = event.target.closest("[data-copy]");
  if (copier) copy(copier);
  if (event.target.closest("dialog [data-close]")) {
    event.preventDefault();
    dialog.close();
  }
  const question = event.target.closest("[data-confirm]")?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
  reveal(event.target.closest("a[href^='#']")?.hash.slice(1));
  if (!event.target.closest(".menu > summary")) {
    document.querySelector(".menu[open]")?.removeAttribute("open");
  }
});

document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") document.querySelector(".menu[open]")?.removeAttribute("open");
});
