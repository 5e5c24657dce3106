document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// django-unfold sizes the bar of actions with a style attribute, which the content security
// policy blocks. Given an object, Alpine.js sets the property instead.
document.addEventListener("alpine:init", () => {
  const bar = document.getElementById("changelist-actions");
  bar?.setAttribute("x-bind:style", "{ width: changeListWidth + 'px' }");
});

// Select2 hides the labelled list behind a box to type in, and gives that box no name.
function nameSearchBoxes() {
  for (const list of document.querySelectorAll("select[multiple]")) {
    const box = list.parentElement.querySelector(".select2-search__field");
    box?.setAttribute("aria-label", list.labels[0]?.textContent.trim() ?? list.name);
  }
}
// jQuery calls this after the function that makes the boxes, which may itself come after "load".
addEventListener("load", () => window.django?.jQuery?.(nameSearchBoxes));

// django-unfold's scroll bars name their region in English.
const { scrollable } = document.currentScript.dataset;
addEventListener("load", () => {
  for (const region of document.querySelectorAll(".simplebar-content-wrapper")) {
    region.setAttribute("aria-label", scrollable);
  }
});
