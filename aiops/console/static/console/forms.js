// For the console and the admin. The server does a repeated request once: see `submissions/once.py`.

// The second click of a double click could land on whichever button has taken the first one's place.
document.addEventListener("click", (event) => {
  const button = event.target.closest("button, input");
  if (event.detail > 1 && button?.form && button.type === "submit") {
    event.preventDefault();
    event.stopImmediatePropagation();
  }
}, true);

// A page that stays open may mean the same request again, but only some time after its answer.
const rounds = {
  number: 0,
  header() {
    clearTimeout(this.timer);
    return { "X-Round": String(this.number) };
  },
  answered() {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.number++, 3000);
  },
};
document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (detail.verb === "post") Object.assign(detail.headers, rounds.header());
});
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  // After a time-out, or a proxy's error, nobody knows whether it went through.
  const { status } = detail.xhr;
  if (detail.requestConfig.verb === "post" && status && status < 500 && status !== 202) rounds.answered();
});

// The dots that stand for a kept secret are replaced whole.
document.addEventListener("beforeinput", ({ target }) => {
  if (!target.matches("input[data-kept]")) return;
  target.value = "";
  target.removeAttribute("data-kept");
});
