// Taps that wait for a connection. Each has its form's id, so the server counts it once.
import { post } from "../../files/forms.js";

const PREFIX = "handrail-waiting-";
const owner = () => document.querySelector("main").dataset.owner;

// One key each, so that two tabs cannot overwrite one another's.
export function keep(path, row, fields) {
  try {
    const key = `${PREFIX}${fields.at} ${1e6 + waiting().length}`;
    localStorage.setItem(key, JSON.stringify({ path, row, fields: { ...fields, owner: owner() } }));
    return true;
  } catch {
    return false;
  }
}

export function waiting() {
  try {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
    const kept = keys.sort().map((key) => ({ key, ...JSON.parse(localStorage.getItem(key)) }));
    return kept.filter((each) => each.fields.owner === owner());
  } catch {
    return [];
  }
}

// Only one that is stored, or is wrong in itself, leaves the queue. Says whether any was wrong.
export async function sendWaiting() {
  let dropped = false;
  for (const { key, path, fields } of waiting()) {
    const response = await post(path, new URLSearchParams(fields), { redirect: "manual" });
    const isWrong = [409, 422].includes(response?.status);
    if (response?.type !== "opaqueredirect" && !isWrong) break;
    dropped ||= isWrong;
    localStorage.removeItem(key);
  }
  return dropped;
}
