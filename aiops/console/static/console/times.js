// Shows times in the reader's zone, and keeps "5 minutes ago" and running durations current.

const browserZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
// The server uses it for whoever has not chosen a zone. The login page is the first to set it.
document.cookie = `time_zone=${encodeURIComponent(browserZone)}; path=/; max-age=31536000; SameSite=Lax`;

const language = document.documentElement.lang;
const timeZone = document.documentElement.dataset.zone;
const timeFormat = (options) => new Intl.DateTimeFormat(language, { timeZone, hourCycle: "h23", ...options });

const UNITS = { day: 86400, hour: 3600, minute: 60, second: 1 };
const relative = new Intl.RelativeTimeFormat(language);
const formats = {
  day: timeFormat({ dateStyle: "short" }),
  today: timeFormat({ timeStyle: "medium" }),
  earlier: timeFormat({ dateStyle: "medium", timeStyle: "short" }),
  full: timeFormat({ dateStyle: "medium", timeStyle: "long" }),
};

const largestUnit = (seconds) => Object.keys(UNITS).find((name) => Math.abs(seconds) >= UNITS[name]) ?? "second";

function timeText(element, moment) {
  if (element.hasAttribute("data-relative")) {
    const seconds = (moment - Date.now()) / 1000;
    const unit = largestUnit(seconds);
    // A silence that has just been set for two hours does not end "in 1 hour".
    const slack = seconds > 0 ? 0.25 : 0;
    return relative.format(Math.trunc(seconds / UNITS[unit] + slack), unit);
  }
  const isToday = formats.day.format(moment) === formats.day.format(Date.now());
  return formats[isToday ? "today" : "earlier"].format(moment);
}

function showTimes() {
  const show = (element, text) => element.textContent === text || (element.textContent = text);
  for (const element of document.querySelectorAll("time[datetime]")) {
    const moment = new Date(element.dateTime);
    element.title ||= formats.full.format(moment);
    show(element, timeText(element, moment));
  }
  for (const element of document.querySelectorAll("[data-running-since]")) {
    const seconds = Math.max(Date.now() - new Date(element.dataset.runningSince), 0) / 1000;
    const unit = largestUnit(seconds);
    show(element, Math.trunc(seconds / UNITS[unit]).toLocaleString(language, { style: "unit", unit, unitDisplay: "narrow" }));
  }
}
setInterval(showTimes, 2000);
document.addEventListener("htmx:load", showTimes);
