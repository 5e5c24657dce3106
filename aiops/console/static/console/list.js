// The list of incidents: what is selected, and the keys.

const boxes = () => [...document.querySelectorAll(".incident input")];

function showSelection() {
  const all = document.getElementById("pick-all");
  if (!all) return;
  const count = boxes().filter((box) => box.checked).length;
  all.checked = count === boxes().length;
  all.indeterminate = count > 0 && !all.checked;
  const output = document.getElementById("picked");
  output.value = output.dataset.text.replace("{count}", count);
  document.querySelector(".bulk [data-key=m]").disabled = count < 2;
}

function selectAll(selected) {
  for (const box of boxes()) box.checked = selected;
}

document.addEventListener("htmx:load", showSelection);
document.addEventListener("change", ({ target }) => {
  if (target.id === "pick-all") selectAll(target.checked);
  showSelection();
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const rows = [...document.querySelectorAll(".incident")];
  const row = event.target.closest(".incident");
  const move = (step) => rows[rows.indexOf(row) + step]?.querySelector("a").focus();
  if (event.target.matches("[type=search]") && event.key === "ArrowDown") return move(1);
  if (event.target.matches("input:not([type=checkbox]), textarea, select")) return;

  // With nothing selected, a command is about the row that has the focus.
  const command = () => {
    if (!boxes().some((box) => box.checked)) row?.querySelector("input")?.click();
    document.querySelector(`#incidents:has(.incident :checked) [data-key=${event.key}]`)?.click();
  };
  const action = {
    j: () => move(1),
    k: () => move(-1),
    x: () => row?.querySelector("input")?.click(),
    "/": () => document.querySelector("[type=search]").focus(),
    Escape: () => selectAll(false),
    a: command,
    m: command,
    r: command,
  }[event.key];
  if (!action) return;
  if (event.key !== "Escape") event.preventDefault();
  action();
  showSelection();
});
