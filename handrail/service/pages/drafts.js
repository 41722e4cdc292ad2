// What was typed and not yet saved. A tab goes by its own memory; storage is for the next page.
const drafts = new Map();
const place = (key) => `handrail-draft ${document.querySelector("main").dataset.owner} ${key}`;
const isTyped = (field) => field.name && field.matches("textarea, select, input:not([type=hidden], [type=password], [data-fleeting])");
const isTicked = (field) => field.type === "checkbox" || field.type === "radio";
const named = (form, name) => [...form.elements].filter((field) => field.name === name);

export const keyOf = (form) => form.getAttribute("id") ?? form.getAttribute("action") ?? location.pathname;

export function draftOf(form) {
  const key = keyOf(form);
  try {
    if (!drafts.has(key)) drafts.set(key, JSON.parse(localStorage.getItem(place(key))));
  } catch {} // storage may be turned off
  return drafts.get(key);
}

export function setDraft(key, draft) {
  drafts.set(key, draft);
  try {
    if (draft) localStorage.setItem(place(key), JSON.stringify({ ...draft, files: undefined }));
    else localStorage.removeItem(place(key));
  } catch {}
}

// On signing out. It takes all that the pages have stored.
export function forgetDrafts() {
  drafts.clear();
  for (const key of Object.keys(localStorage)) if (key.startsWith("handrail-")) localStorage.removeItem(key);
}

// A draft keeps the id and the revision that it was begun with, however often it is drawn.
function pin(form, { stamp }) {
  for (const name of ["form", "revision"]) {
    for (const field of named(form, name)) field.value = stamp[name] ??= field.value;
  }
}

// Only the fields that were touched, so that the others go on following the server.
export function note(field) {
  const { form, name } = field;
  if (!isTyped(field)) return;
  const draft = draftOf(form) ?? { stamp: {}, values: {} };
  pin(form, draft);
  const given = named(form, name).filter((each) => !isTicked(each) || each.checked);
  if (field.type === "file") draft.files = new FormData(form).getAll(name);
  else draft.values[name] = given.map((each) => each.value);
  setDraft(keyOf(form), draft);
}

const drawnIn = (field) => field.defaultValue ?? (field.querySelector("[selected]") ?? field.options[0])?.value;

// On a slow connection, someone may begin before these scripts have come.
export function noteEarly(form) {
  const isChanged = (field) => (isTicked(field) ? field.checked !== field.defaultChecked : field.value && field.value !== drawnIn(field));
  const changed = [...form.elements].filter(isTyped).filter(isChanged);
  changed.forEach(note);
  return changed.length > 0;
}

// Sets each field to its draft, or else to what the server drew. Says whether the two differ.
export function restore(form) {
  const draft = draftOf(form);
  let differs = false;
  if (draft) pin(form, draft);
  for (const field of [...form.elements].filter(isTyped)) {
    const values = draft?.values[field.name];
    if (field.type === "file") {
      const chosen = new DataTransfer();
      for (const file of draft?.files ?? []) if (file.name) chosen.items.add(file);
      field.files = chosen.files;
    } else if (isTicked(field)) {
      field.checked = values?.includes(field.value) ?? field.defaultChecked;
      differs ||= field.checked !== field.defaultChecked;
    } else {
      const drawn = drawnIn(field);
      const value = values?.[named(form, field.name).indexOf(field)] ?? drawn;
      if (field.value !== value) field.value = value;
      differs ||= value !== drawn;
    }
  }
  return differs;
}
