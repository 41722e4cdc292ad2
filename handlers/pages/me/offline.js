// Brings a page that the server cannot redraw up to date: with a new day, and with waiting taps.
import { waiting } from "./waiting.js";

const $ = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const DAY = 86_400_000;

function setTick(form, done) {
  const tick = $(".tick", form);
  [tick.ariaPressed, tick.value] = [done === "yes", done === "yes" ? "no" : "yes"];
  const { words } = form.parentElement.dataset;
  $("small", tick).textContent = words ? JSON.parse(words)[{ yes: "taken", skip: "skipped", no: "due" }[done]] : "";
  if (words) $("[value=skip]", form).hidden = done !== "no";
}

function setAmount(row, amount) {
  const { words, least, most, before } = row.dataset;
  const isOver = most !== "" && Number(before) + amount > most;
  const isDone = amount !== null && amount >= least && !isOver;
  const n = (amount ?? 0).toLocaleString(document.documentElement.lang);
  $(".so-far small", row).textContent = words.replace("{n}", n);
  $(".over", row).hidden = !isOver;
  $(".so-far button", row).hidden = amount === null;
  $(".box", row).classList.toggle("full", isDone);
  for (const one of all("button[name=amount]", row)) one.hidden = isDone;
}

const setMood = (mood) => all("#moods button").forEach((each) => (each.ariaPressed = each.value === mood));

// By the server's clock, since a phone that is a day fast must not show a dose as still to take.
let [drawnAt, behind] = [null, 0];
export function now() {
  const page = $("main").dataset;
  try {
    if ("copy" in page) behind = Number(localStorage.getItem("handrail-behind"));
    else if (page.now !== drawnAt) {
      [drawnAt, behind] = [page.now, Math.trunc((page.now * 1000 - Date.now()) / 60_000) * 60_000];
      localStorage.setItem("handrail-behind", behind);
    }
  } catch {}
  return Date.now() + behind;
}

// When the present day began, if the page is of an earlier one.
export function newDay() {
  const ends = $("main").dataset.dayEnds * 1000;
  return now() >= ends && ends ? ends + Math.floor((now() - ends) / DAY) * DAY : 0;
}

export function showWhatIsKnown() {
  const [since, amounts] = [newDay(), new Map()];
  if (since) {
    // Above all, yesterday's medicine must never show as taken today.
    all(".toggle[data-waits]").forEach((form) => setTick(form, "no"));
    all(".amount[data-waits]").forEach((form) => amounts.set(form.parentElement, null));
    all("[data-waits] [name=revision]").forEach((field) => (field.value = ""));
    all("[name=from]").forEach((field) => field.removeAttribute("value"));
    all(".message, .messages, .top .date, .resting, .what:has(> [data-waits]) > small").forEach((each) => each.remove());
    setMood(null);
  }
  const began = since || $("main").dataset.dayEnds * 1000 - DAY;
  for (const { row: id, fields } of waiting()) {
    const form = document.getElementById(id);
    if (!form?.matches("[data-waits]") || Date.parse(fields.at) < began) continue;
    const row = form.closest(".measured");
    const before = row && (amounts.has(row) ? amounts.get(row) : Number(row.dataset.amount));
    if (row) amounts.set(row, fields.done === "no" ? null : before + Number(fields.amount));
    else if (fields.mood) setMood(fields.mood);
    else if (fields.task) setTick(form, fields.done);
  }
  amounts.forEach((amount, row) => setAmount(row, amount));
}
