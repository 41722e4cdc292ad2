// Every form works without this. It saves in place, and keeps taps made with no connection.
import { forget, keep, sendWaiting, waiting } from "./waiting.js";
import { setUpPush, stopPush } from "./push.js";

const $ = (selector, root = document) => root.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const { owner, ...words } = $("main").dataset;
const isToday = () => Boolean($("[data-day-ends]"));
const dayIsOver = () => Date.now() / 1000 >= $("[data-day-ends]").dataset.dayEnds;
const PATIENCE = 10_000;
let fading;

function say(...nodes) {
  const toast = $(".toast");
  toast.replaceChildren(...nodes);
  clearTimeout(fading);
  fading = setTimeout(() => toast.matches(":focus-within, :hover") || toast.replaceChildren(), 12_000);
}

function sayText(text) {
  say(Object.assign(document.createElement("span"), { textContent: text }));
}

// Puts the server's new page in place, keeping the focus, open folds and unsaved typing.
function show(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  if ($("main", page)?.dataset.owner !== owner) return location.reload();
  const focused = document.activeElement.id;
  const typed = all("main :is(textarea, input)[id]").map((each) => [each.id, each.value]);
  const open = all("details[open][id]").map((each) => each.id);
  const help = $(".message.safety")?.textContent;
  const said = $(".message")?.textContent;
  $("main").replaceChildren(...$("main", page).childNodes);
  document.title = page.title;
  for (const [id, value] of typed) Object.assign(document.getElementById(id) ?? {}, { value });
  for (const id of open) document.getElementById(id)?.setAttribute("open", "");
  if ($("#text")?.value) $("#writing")?.setAttribute("open", "");
  say(...$(".toast", page).childNodes);
  (document.getElementById(focused) ?? $("main")).focus({ preventScroll: true });
  const message = $(".message");
  if (message?.matches(".safety") && message.textContent !== help) {
    message.tabIndex = -1;
    message.focus();
    scrollTo(0, 0);
  } else if (message && message.textContent !== said) {
    const aloud = { className: "unseen", textContent: message.textContent };
    if ($(".toast span")) $(".toast").append(Object.assign(document.createElement("span"), aloud));
  }
}

// A copy from an earlier day must never say that today's medicine has been taken.
function showDoses(count) {
  const row = count.closest("li");
  const form = $(".amount", row);
  const { doses, taken, target } = count.dataset;
  const since = dayIsOver() ? $("[data-day-ends]").dataset.dayEnds * 1000 : 0;
  let done = since ? 0 : Number(taken);
  for (const { fields } of waiting(owner)) {
    if (fields.task !== form.elements.task.value || Date.parse(fields.at) < since) continue;
    done = fields.done === "no" ? 0 : done + 1;
  }
  if (!since && !waiting(owner).length) return;
  count.textContent = doses.replace("{done}", done).replace("{target}", target);
  form.hidden = $(".box", row).classList.toggle("full", done >= target);
}

function showWaiting() {
  all("[data-doses]").forEach(showDoses);
  for (const { fields } of waiting(owner)) {
    for (const button of fields.mood ? all(".moods button") : []) {
      button.ariaPressed = button.value === fields.mood;
    }
    const tick = all(".tick").find((each) => each.form.elements.task.value === fields.task);
    if (tick) setTick(tick, fields.done !== "no");
  }
  if (waiting(owner).length) sayText(words.waiting);
}

function setTick(button, done) {
  button.ariaPressed = done;
  button.value = done ? "no" : "yes";
}

async function refresh() {
  const response = await fetch("/me");
  if (response.ok) show(await response.text());
}

async function catchUp() {
  const sent = await sendWaiting(owner);
  if (isToday() && (sent || dayIsOver())) await refresh().catch(() => {});
}

async function submit(form, fields, at) {
  const path = form.getAttribute("action");
  const waits = "waits" in form.dataset;
  let response;
  if (waiting(owner).length && !("leaves" in form.dataset)) await sendWaiting(owner);
  // Nothing may overtake what is waiting, or an untick could arrive before its tick.
  if (!(waits && waiting(owner).length) || "leaves" in form.dataset) {
    const signal = AbortSignal.timeout("leaves" in form.dataset ? 2500 : PATIENCE);
    const body = new URLSearchParams(fields);
    response = await fetch(path, { method: "POST", body, signal }).catch(() => {});
  }
  const lost = !response || response.status >= 500 || response.status === 429;
  const kept = lost && waits && keep(path, { ...fields, at });
  if ("leaves" in form.dataset) return location.assign(path);
  if (kept) {
    form.reset();
    return showWaiting();
  }
  if (lost) return sayText(words.unsent);
  if (response.status === 401 || response.status === 409) return location.reload();
  if (!response.ok) return sayText(words.failed);
  for (const field of form.querySelectorAll("textarea, input[id]")) {
    const present = document.getElementById(field.id);
    if (present) present.value = "";
  }
  show(await response.text());
}

let turn = Promise.resolve();
const busy = new WeakSet();

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if ("forgets" in form.dataset) {
    event.preventDefault();
    await Promise.race([sendWaiting(owner), new Promise((done) => setTimeout(done, 2000))]);
    await Promise.allSettled([forget(), stopPush()]);
    return form.submit();
  }
  if (!("stays" in form.dataset || "leaves" in form.dataset)) return;
  event.preventDefault();
  if (busy.has(form)) return;
  busy.add(form);
  const id = crypto.getRandomValues(new Uint32Array(3)).join("-");
  const fields = { ...Object.fromEntries(new FormData(form, event.submitter)), id, owner };
  const at = new Date().toISOString();
  const send = () => submit(form, fields, at).finally(() => busy.delete(form));
  if ("leaves" in form.dataset) send(); // help waits for nothing
  else turn = turn.then(send, send);
});

const zone = $("[data-guess]");
if (zone) {
  const here = Intl.DateTimeFormat().resolvedOptions().timeZone;
  if (![...zone.options].some((option) => option.value === here)) zone.add(new Option(here, here));
  zone.value = here;
  zone.onchange = () => all("input[name=timezone]").forEach((each) => (each.value = zone.value));
  zone.onchange();
}

if ($(".toast span")) {
  say(...$(".toast").childNodes);
  const address = new URL(location);
  for (const name of ["said", "undo"]) address.searchParams.delete(name);
  history.replaceState(null, "", address);
}
if (isToday() && dayIsOver()) {
  // This is the copy that was kept on an earlier day.
  all(".tick").forEach((tick) => setTick(tick, false));
  all(".moods button").forEach((button) => (button.ariaPressed = false));
  all(".messages, .top .date, .so-far, .resting").forEach((each) => each.remove());
  all(".box.full").forEach((box) => box.classList.remove("full"));
}
showWaiting();
const queueCatchUp = () => (turn = turn.then(catchUp, catchUp));
queueCatchUp();
addEventListener("online", queueCatchUp);
document.addEventListener("visibilitychange", () => document.hidden || queueCatchUp());
setInterval(() => waiting(owner).length && queueCatchUp(), 15_000);
navigator.serviceWorker?.register("/me/worker.js", { scope: "/me" }).then(() => setUpPush(owner));
