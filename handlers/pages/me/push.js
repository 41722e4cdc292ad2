import { post } from "../../files/forms.js";

const WANTED_BY = "handrail-push";
const home = `${document.documentElement.dataset.root}/me`;
const owner = () => document.querySelector("main").dataset.owner;
const manager = async () => (await navigator.serviceWorker?.getRegistration(home))?.pushManager;
let isOn; // undefined: this browser cannot

async function tell(subscription) {
  const { endpoint, keys } = subscription.toJSON();
  if (!(await post(`${home}/push`, new URLSearchParams({ endpoint, ...keys })))?.ok) throw new Error("refused");
}

export async function stopPush() {
  localStorage.removeItem(WANTED_BY);
  const subscription = await (await manager())?.getSubscription();
  if (!subscription) return;
  await post(`${home}/push/off`, new URLSearchParams({ endpoint: subscription.endpoint }));
  await subscription.unsubscribe();
}

async function startPush() {
  if ((await Notification.requestPermission()) !== "granted") throw new Error("blocked");
  const { key } = await (await fetch(`${home}/push`)).json();
  const pushes = (await navigator.serviceWorker.ready).pushManager;
  await (await pushes.getSubscription())?.unsubscribe();
  await tell(await pushes.subscribe({ userVisibleOnly: true, applicationServerKey: key }));
  localStorage.setItem(WANTED_BY, owner());
}

export function drawPush(hasFailed = false) {
  const card = document.getElementById("push");
  if (!card || isOn === undefined) return;
  const [note, button] = [card.querySelector("p"), card.querySelector("button")];
  note.textContent = hasFailed ? card.dataset.failed : note.dataset.able;
  const turned = () => ((isOn = !isOn), drawPush());
  const onclick = () => (isOn ? stopPush() : startPush()).then(turned, () => drawPush(true));
  Object.assign(button, { hidden: false, textContent: isOn ? card.dataset.off : card.dataset.on, onclick });
}

export async function setUpPush() {
  const pushes = await manager();
  if (!pushes) return;
  const subscription = localStorage.getItem(WANTED_BY) === owner() && (await pushes.getSubscription());
  // A subscription lasts as long as its session, and this may be a new one.
  if (subscription) tell(subscription).catch(() => {});
  isOn = Boolean(subscription);
  drawPush();
}
