// What the person's page adds to the shared forms: taps that wait for a connection, and notices.
import { draftOf, forgetDrafts } from "../../files/drafts.js";
import { hooks, post, refresh } from "../../files/forms.js";
import { newDay, now, showWhatIsKnown } from "./offline.js";
import { drawPush, setUpPush, stopPush } from "./push.js";
import { keep, sendWaiting, waiting } from "./waiting.js";

const $ = (selector) => document.querySelector(selector);
const here = Intl.DateTimeFormat().resolvedOptions().timeZone;
const span = (textContent, className = "") => Object.assign(document.createElement("span"), { textContent, className });
const moment = () => new Date(now()).toISOString();
let fading;
let lastMessage = $(".message")?.textContent;

function fadeLater() {
  const toast = $(".toast");
  clearTimeout(fading);
  const fade = () => (toast.matches(":focus-within") ? fadeLater() : toast.replaceChildren());
  fading = setTimeout(fade, $("#undo") ? 30_000 : 12_000);
}

function say(name) {
  $(".toast").replaceChildren(span($("main").dataset[name], name));
  fadeLater();
}

async function catchUp() {
  if (await sendWaiting()) say("dropped");
  if (!waiting().length) $(".toast .waiting")?.remove();
}

hooks.beforeRefresh = catchUp;
hooks.send = async (form, url, body) => {
  const [waits, at] = ["waits" in form.dataset, moment()];
  if (form !== $("#undo")) $(".toast").replaceChildren(); // its "Saved" is not about this form
  const file = body.get("file");
  if (file?.name.endsWith(".jsonl") && file.size > 3e6) {
    body.set("file", await new Response(file.stream().pipeThrough(new CompressionStream("gzip"))).blob(), file.name);
  }
  await catchUp();
  // Nothing may overtake what is waiting, or an untick could arrive before its tick.
  const response = waits && waiting().length ? undefined : await post(url, body);
  // An erasure whose answer was lost has ended the session.
  if ((response?.ok || response?.status === 401) && "forgets" in form.dataset) {
    await Promise.allSettled([stopPush(), window.caches?.delete("handrail-own")]);
    forgetDrafts();
  }
  if (response?.ok) form.closest("[data-shuts]")?.removeAttribute("open");
  const isLost = !response || response.status >= 500 || response.status === 429;
  if (!(waits && isLost && keep(url, form.getAttribute("id"), { ...Object.fromEntries(body), at }))) {
    fadeLater();
    return response;
  }
  form.elements.form.value = crypto.getRandomValues(new Uint32Array(4)).join("");
  say("waiting");
  return "kept";
};

// Help waits for nothing, and opens whatever becomes of the request.
document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form !== $("#help")) return;
  event.preventDefault();
  const [fields, at] = [{ form: form.elements.form.value, timezone: here }, moment()];
  const options = { redirect: "manual", signal: AbortSignal.timeout(2500) };
  const response = await post(form.action, new URLSearchParams(fields), options);
  if (response?.type !== "opaqueredirect") keep(form.action, null, { ...fields, at });
  location.assign(`${form.action}?${new URLSearchParams({ timezone: here })}`);
});

// On the welcome screen, Start must not leave behind a diary that was chosen.
document.addEventListener("click", (event) => {
  if (!event.target.matches("[action$=start] .primary") || !$("[type=file]").value) return;
  event.preventDefault();
  event.target.form.requestSubmit($("[formaction]"));
});

function guessZone(list) {
  if (![...list.options].some((option) => option.value === here)) list.add(new Option(here, here));
  list.value = draftOf(list.form)?.values.timezone?.[0] ?? here;
}

function drawn() {
  showWhatIsKnown();
  drawPush();
  // Or other sites would be offered a medicine's name. With no script, Back needs it left on.
  for (const form of document.forms) form.autocomplete = "off";
  if ($("[data-guess]")) guessZone($("[data-guess]"));
  const message = $(".message");
  if (message && message.textContent !== lastMessage) {
    if (message.matches(".safety")) message.scrollIntoView({ block: "center" });
    if ($(".toast span")) $(".toast").append(span(message.textContent, "unseen"));
  }
  lastMessage = message?.textContent;
}

document.addEventListener("drawn", drawn);
drawn();
waiting().length ? say("waiting") : fadeLater();
if (waiting().length || newDay() || "copy" in $("main").dataset) refresh();
setInterval(() => waiting().length && refresh(true), 15_000);
let wasOver = Boolean(newDay());
setInterval(() => {
  if (newDay() && !wasOver) showWhatIsKnown(), refresh(true);
  wasOver = Boolean(newDay());
}, 1000);
const home = `${document.documentElement.dataset.root}/me`;
navigator.serviceWorker?.register(`${home}/worker.js`, { scope: home }).then(setUpPush, () => {});
