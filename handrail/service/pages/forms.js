// Saves forms in place, keeps their drafts, and keeps the page current. See forms.py.
import { draftOf, keyOf, note, noteEarly, restore, setDraft } from "./drafts.js";
import { patch } from "./patch.js";

const $ = (selector, root = document) => root.querySelector(selector);
const isOurs = (form) => form?.matches('[method="post"]:not([data-plain])');
const ours = () => [...document.forms].filter(isOurs);
const word = (name) => JSON.parse($("meta[name=form-words]").content)[name];
const PATIENCE = 15_000;
const WHOLE_PAGE = "";
const remarks = new Map(); // why a form was not saved, by its key
const typedHere = new Set();
const busy = new Set();
let turn = Promise.resolve();
let posts = 0;
let quietUntil = 0;

// Nothing: there was no answer.
export function post(url, body, options = {}) {
  const signal = body instanceof FormData ? null : AbortSignal.timeout(PATIENCE);
  const headers = { "X-Owner": $("main").dataset.owner };
  return fetch(url, { method: "POST", body, signal, headers, ...options }).catch(() => {});
}

// A page may replace these. Its `send` returns "kept" if it has undertaken to send the form later.
export const hooks = { send: (form, url, body) => post(url, body), async beforeRefresh() {} };

function remark(text, form) {
  const line = Object.assign(document.createElement("p"), { className: "remark", textContent: text });
  line.setAttribute("role", "alert");
  if (form && draftOf(form)) {
    const onclick = () => (settle(keyOf(form)), showDrafts(), refresh());
    line.append(" ", Object.assign(document.createElement("button"), { type: "button", textContent: word("discard"), onclick }));
  }
  form ? form.after(line) : $("main").prepend(line);
  return line;
}

const hideRemarks = () => document.querySelectorAll(".remark").forEach((line) => line.remove());

function showDrafts() {
  hideRemarks();
  const left = new Map(remarks);
  for (const form of ours()) {
    const key = keyOf(form);
    const differs = restore(form);
    if (!differs && !typedHere.has(key) && !draftOf(form)?.files) setDraft(key, null);
    const text = left.get(key) ?? (differs && !typedHere.has(key) && word("unsaved"));
    left.delete(key);
    if (text) remark(text, form);
    if (text || differs) for (let at = form; (at = at.parentElement.closest("details")); ) at.open = true;
  }
  for (const text of left.values()) remark(text);
  document.dispatchEvent(new Event("drawn"));
}

function settle(key) {
  setDraft(key, null);
  remarks.delete(key);
  typedHere.delete(key);
}

// What an address has said once, it must not say again on a reload.
function withoutNotice(url) {
  const address = new URL(url);
  for (const name of ["said", "undo"]) address.searchParams.delete(name);
  return address.href;
}

function draw(html, url, isRefresh) {
  const page = new DOMParser().parseFromString(html, "text/html");
  if ($("main", page)?.dataset.owner !== $("main").dataset.owner) return location.assign(url);
  const [focused, drafted] = [document.activeElement, ours().filter(draftOf)];
  const moved = withoutNotice(url) !== location.href.split("#")[0];
  if (moved || (!isRefresh && page.title !== document.title)) scrollTo(0, 0);
  hideRemarks();
  patch(document.body, page.body, (element) => isRefresh && element.matches("[data-own]"));
  $("meta[name=form-words]").replaceWith($("meta[name=form-words]", page));
  [document.title, document.documentElement.lang] = [page.title, page.documentElement.lang];
  if (moved) {
    history.pushState(null, "", withoutNotice(url));
    [remarks, typedHere].forEach((each) => each.clear());
  } else if (isRefresh) {
    // A form that is being filled in stays, even if what it was about has gone.
    const present = ours().map(keyOf);
    $("main").prepend(...drafted.filter((form) => !present.includes(keyOf(form))));
  }
  showDrafts();
  const again = focused.isConnected ? focused : document.getElementById(focused.id);
  (moved || !again ? $("main") : again).focus({ preventScroll: true });
}

// `unasked`: by the clock alone, which does not show that anybody is there.
export async function refresh(unasked = false) {
  await hooks.beforeRefresh();
  if (!$("main").dataset.current || Date.now() < quietUntil) return;
  const [before, url] = [posts, location.href.split("#")[0]];
  const options = { headers: unasked ? { "X-Unasked": "1" } : {}, signal: AbortSignal.timeout(PATIENCE) };
  const response = await fetch(url, options).catch(() => {});
  if (response?.status === 404) return location.reload(); // what the page shows has been erased
  const html = response?.ok && (await response.text().catch(() => {}));
  if (busy.size || posts !== before) return; // what that post brings back is newer
  remarks.delete(WHOLE_PAGE);
  if (html) return draw(html, response.url, true);
  remarks.set(WHOLE_PAGE, word(response?.status === 401 ? "signed_out" : "out_of_date"));
  showDrafts();
}

function sayWorking(form) {
  hideRemarks();
  const line = remark(word("working"));
  form.after(line);
  line.scrollIntoView({ block: "center" });
}

async function submit(form, key, url, body) {
  const sent = JSON.stringify(draftOf(form)?.values);
  const slow = body instanceof FormData && setTimeout(() => sayWorking(form), 500);
  const response = await hooks.send(form, url, body);
  clearTimeout(slow);
  const text = await response?.text?.().catch(() => {});
  const isPage = text && response.headers.get("Content-Type")?.includes("html");
  const draft = draftOf(form);
  remarks.clear();
  quietUntil = 0;
  if (response === "kept" || (response?.ok && isPage)) {
    // Typing may have gone on while the answer was on its way.
    if (JSON.stringify(draft?.values) === sent) settle(key);
    else setDraft(key, draft && { ...draft, stamp: {} });
    return isPage ? draw(text, response.redirected ? response.url : location.href) : showDrafts();
  }
  const status = text ? response.status : 0;
  if (status === 409 && draft) setDraft(key, { ...draft, stamp: { form: draft.stamp.form } });
  if (!status || status === 401 || status === 429 || status >= 500) {
    remarks.set(key, word(status === 401 ? "not_signed_in" : "unsent"));
  } else if (isPage && text.includes("data-owner")) {
    quietUntil = Date.now() + 120_000; // time to read why
    draw(text, location.href);
  } else {
    remarks.set(key, isPage || !text.startsWith('{"error"') ? word("refused") : JSON.parse(text).error.message);
    busy.delete(key);
    if (status === 409) await refresh();
  }
  showDrafts();
  $(".remark, [role=alert]")?.scrollIntoView({ block: "nearest" });
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (!isOurs(form)) return;
  event.preventDefault();
  const key = keyOf(form);
  if (busy.has(key)) return;
  busy.add(key);
  if (draftOf(form)) typedHere.add(key); // a refusal may draw the draft, which does not save it
  posts += 1;
  const given = (name) => submitter?.getAttribute(`form${name}`) ?? form.getAttribute(name);
  const fields = new FormData(form, submitter);
  const body = given("enctype") ? fields : new URLSearchParams([...fields].filter(([, value]) => typeof value === "string"));
  const send = () => submit(form, key, given("action") ?? location.href, body).finally(() => busy.delete(key));
  turn = turn.then(send, send);
});

document.addEventListener("input", ({ target }) => {
  if (!isOurs(target.form)) return;
  typedHere.add(keyOf(target.form));
  note(target);
});

let due = Date.now();
setInterval(() => {
  if (document.hidden || Date.now() - due < 1000 * ($("main").dataset.current ?? 30)) return;
  due = Date.now();
  refresh(true);
}, 1000);
addEventListener("online", () => refresh(true));
addEventListener("pageshow", (event) => event.persisted && refresh());
addEventListener("popstate", () => location.hash || location.reload());
document.addEventListener("visibilitychange", () => document.hidden || refresh());
history.replaceState(null, "", withoutNotice(location));
// After Back or a reload, the browser has filled the fields in by itself.
if (!["back_forward", "reload"].includes(performance.getEntriesByType("navigation")[0]?.type)) {
  for (const form of ours().filter(noteEarly)) typedHere.add(keyOf(form));
}
showDrafts();
