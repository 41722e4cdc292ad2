// Taps that wait for a connection. Each has an id, so the server counts it once.
const PREFIX = "handrail-waiting-";

// One key each, so that two tabs cannot overwrite one another's.
export function keep(path, fields) {
  try {
    localStorage.setItem(`${PREFIX}${fields.at}-${fields.id}`, JSON.stringify({ path, fields }));
    return true;
  } catch {
    return false;
  }
}

export function waiting(owner) {
  try {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
    const kept = keys.sort().map((key) => ({ key, ...JSON.parse(localStorage.getItem(key)) }));
    return kept.filter(({ fields }) => fields.owner === owner);
  } catch {
    return [];
  }
}

// Returns how many left the queue.
export async function sendWaiting(owner) {
  let sent = 0;
  for (const { key, path, fields } of waiting(owner)) {
    const options = { method: "POST", body: new URLSearchParams(fields), redirect: "manual" };
    const signal = AbortSignal.timeout(10_000);
    const response = await fetch(path, { ...options, signal }).catch(() => {});
    // Only one that is stored, or is wrong in itself, is dropped.
    if (response?.type !== "opaqueredirect" && response?.status !== 422) break;
    localStorage.removeItem(key);
    sent += 1;
  }
  return sent;
}

export async function forget() {
  for (const key of Object.keys(localStorage)) {
    if (key.startsWith("handrail-")) localStorage.removeItem(key);
  }
  await caches.delete("handrail-own");
}
