// Keeps the screens that matter most for when there is no connection, and shows pushes.
const HOME = location.pathname.replace("/worker.js", "");
const HELP = `${HOME}/help`;
const SCREENS = ["", "/help", "/keepsakes", "/rest/ill", "/rest/away"].map((path) => HOME + path);
const FILES = [
  ...["pages.css", "forms.js", "drafts.js", "patch.js"].map((name) => `${HOME.slice(0, -3)}/files/${name}`),
  ...["me.css", "me.js", "offline.js", "waiting.js", "push.js"].map((name) => `${HOME}/files/${name}`),
];
const OWN = "handrail-own";

async function keepScreen(path, response) {
  if (response.status === 401) await caches.delete(OWN);
  if (!response.ok || !SCREENS.includes(path) || new URL(response.url).pathname !== path) return;
  // "Saved" would be untrue when this copy is shown.
  const page = (await response.text()).replace(/(<div class="toast"[^>]*>).*?(<\/div>)/s, "$1$2");
  const copy = new Response(page.replace("<main ", "<main data-copy "), { headers: response.headers });
  await (await caches.open(OWN)).put(path, copy);
}

const fetchScreens = (paths) =>
  Promise.all(paths.map(async (path) => keepScreen(path, await fetch(path, { headers: { "X-Unasked": "1" } }))));

self.addEventListener("install", (event) => {
  const files = caches.open("handrail-files").then((cache) => cache.addAll(FILES));
  event.waitUntil(files.then(() => fetchScreens(SCREENS)));
  self.skipWaiting();
});

self.addEventListener("activate", (event) => event.waitUntil(self.clients.claim()));

async function noteAnswer(request, path, response) {
  if (FILES.includes(path) && response.ok) return (await caches.open("handrail-files")).put(path, response);
  const reached = response.url ? new URL(response.url).pathname : path;
  await keepScreen(reached, response);
  // The plan, the habits, the language or the person may have changed.
  const isTap = reached === HOME && !/\/(start|rest\/\w+)$/.test(path);
  const isNews = request.method === "POST" ? response.redirected && !isTap : request.mode === "navigate" && path === HOME;
  if (response.ok && isNews) await fetchScreens(SCREENS.filter((each) => each !== reached));
}

async function answer(event, path) {
  const { request } = event;
  const mayUseCopy = request.method === "GET" && (request.mode === "navigate" || FILES.includes(path));
  const copy = async () => (await caches.match(path)) ?? (FILES.includes(path) ? null : caches.match(HOME));
  const fresh = fetch(request).then((response) => {
    event.waitUntil(noteAnswer(request, path, response.clone()).catch(() => {}));
    return response;
  });
  if (!mayUseCopy) return fresh;
  // On a poor connection the help lines must not wait, nor the files that they need.
  const isUrgent = path === HELP || FILES.includes(path);
  const slow = new Promise((done) => isUrgent && setTimeout(done, 2000)).then(() => caches.match(path));
  const response = await Promise.race([fresh, slow.then((kept) => kept ?? fresh)]).catch(() => {});
  if (response && response.status < (isUrgent ? 500 : 502)) return response;
  return (await copy()) ?? response ?? Response.error();
}

self.addEventListener("fetch", (event) => {
  const { origin, pathname } = new URL(event.request.url);
  const isOurs = FILES.includes(pathname) || `${pathname}/`.startsWith(`${HOME}/`);
  // Forms that leave the page go straight to the server, which checks where they come from.
  const isPlainForm = event.request.mode === "navigate" && event.request.method !== "GET";
  if (origin === location.origin && isOurs && !isPlainForm && !/\/(export|import)$/.test(pathname)) {
    event.respondWith(answer(event, pathname));
  }
});

self.addEventListener("push", (event) => {
  const { id, text, actions: labels = [] } = event.data.json();
  const actions = labels.map((title, place) => ({ title, action: `${id}:${place}` }));
  const options = { body: text, tag: id, icon: `${HOME}/icon-192.png`, actions };
  event.waitUntil(self.registration.showNotification("Handrail", options));
});

// A button that could not be sent leaves its notification, and opens the page, which says why.
async function press({ action, notification }) {
  const options = { method: "POST", body: new URLSearchParams({ press: action }), redirect: "manual" };
  const response = action && (await fetch(`${HOME}/answer`, options).catch(() => {}));
  const isSent = response?.type === "opaqueredirect";
  if (isSent || !action || response?.status === 409) notification.close();
  if (isSent) return fetchScreens([HOME]);
  await self.clients.openWindow(action ? `${HOME}?said=not_answered` : HOME);
}

self.addEventListener("notificationclick", (event) => event.waitUntil(press(event)));
