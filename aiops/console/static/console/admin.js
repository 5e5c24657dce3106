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
