const WANTED_BY = "handrail-push";
const post = (path, fields) => fetch(path, { method: "POST", body: new URLSearchParams(fields) });
const manager = async () => (await navigator.serviceWorker?.getRegistration("/me"))?.pushManager;

async function tell(subscription) {
  const { endpoint, keys } = subscription.toJSON();
  if (!(await post("/me/push", { endpoint, ...keys })).ok) throw new Error("refused");
}

export async function stopPush() {
  localStorage.removeItem(WANTED_BY);
  const subscription = await (await manager())?.getSubscription();
  if (!subscription) return;
  await post("/me/push/off", { endpoint: subscription.endpoint });
  await subscription.unsubscribe();
}

async function startPush(owner) {
  if ((await Notification.requestPermission()) !== "granted") throw new Error("blocked");
  const { key } = await (await fetch("/me/push")).json();
  const pushes = (await navigator.serviceWorker.ready).pushManager;
  await (await pushes.getSubscription())?.unsubscribe();
  await tell(await pushes.subscribe({ userVisibleOnly: true, applicationServerKey: key }));
  localStorage.setItem(WANTED_BY, owner);
}

export async function setUpPush(owner) {
  const pushes = await manager();
  if (!pushes) return;
  const subscription = localStorage.getItem(WANTED_BY) === owner && (await pushes.getSubscription());
  // A subscription lasts as long as its session, and this may be a new one.
  if (subscription) tell(subscription).catch(() => {});
  const card = document.getElementById("push");
  if (!card) return;
  const [note, button] = [card.querySelector("p"), card.querySelector("button")];
  let on = Boolean(subscription);
  const draw = (text) => {
    note.textContent = text;
    Object.assign(button, { hidden: false, textContent: on ? card.dataset.off : card.dataset.on });
  };
  draw(note.dataset.able);
  button.onclick = () =>
    (on ? stopPush() : startPush(owner)).then(
      () => {
        on = !on;
        draw(note.dataset.able);
      },
      () => draw(card.dataset.failed),
    );
}
