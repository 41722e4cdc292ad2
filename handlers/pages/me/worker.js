// Keeps the latest Today and help screens for when there is no connection, and shows pushes.
const FILES = ["/files/pages.css", ...["me.css", "me.js", "waiting.js", "push.js"].map((name) => `/me/files/${name}`)];
const OWN = "handrail-own";
const SCREENS = ["/me", "/me/help"];

async function keepScreen(path, response) {
  if (response.status === 401) await caches.delete(OWN);
  if (!response.ok || !SCREENS.includes(path)) return;
  // "Saved" would be untrue when this copy is shown.
  const page = (await response.text()).replace(/(<div class="toast"[^>]*>).*?(<\/div>)/s, "$1$2");
  await (await caches.open(OWN)).put(path, new Response(page, { headers: response.headers }));
}

const fetchScreen = async (path) => keepScreen(path, await fetch(path));

self.addEventListener("install", (event) => {
  const files = caches.open("handrail-files").then((cache) => cache.addAll(FILES));
  event.waitUntil(files.then(() => Promise.all(SCREENS.map(fetchScreen))));
  self.skipWaiting();
});

self.addEventListener("activate", (event) => event.waitUntil(self.clients.claim()));

async function noteAnswer(request, path, response) {
  if (FILES.includes(path) && response.ok) {
    return (await caches.open("handrail-files")).put(path, response);
  }
  await keepScreen(response.url ? new URL(response.url).pathname : path, response);
  // The plan, the country or the person may have changed.
  if (request.mode === "navigate" && request.method === "GET" && path !== "/me/erased") {
    if (response.ok && path !== "/me/help") await fetchScreen("/me/help");
  }
}

async function answer(event, path) {
  const { request } = event;
  const mayUseCopy = request.method === "GET" && (request.mode === "navigate" || FILES.includes(path));
  const copy = async () => (await caches.match(path)) ?? (FILES.includes(path) ? null : caches.match("/me"));
  const fresh = fetch(request).then((response) => {
    event.waitUntil(noteAnswer(request, path, response.clone()).catch(() => {}));
    return response;
  });
  if (!mayUseCopy) return fresh;
  // On a poor connection the help lines must not wait, nor the files that they need.
  const isUrgent = path === "/me/help" || FILES.includes(path);
  const slow = new Promise((done) => isUrgent && setTimeout(done, 2000)).then(() => caches.match(path));
  const response = await Promise.race([fresh, slow.then((kept) => kept ?? fresh)]).catch(() => {});
  if (response && !(isUrgent && response.status >= 500)) return response;
  return (await copy()) ?? response ?? Response.error();
}

self.addEventListener("fetch", (event) => {
  const { origin, pathname } = new URL(event.request.url);
  const isOurs = FILES.includes(pathname) || /^\/me(\/|$)/.test(pathname);
  // Forms that leave the page go straight to the server, which checks where they come from.
  const isPlainForm = event.request.mode === "navigate" && event.request.method !== "GET";
  if (origin === location.origin && isOurs && !isPlainForm && pathname !== "/me/export") {
    event.respondWith(answer(event, pathname));
  }
});

self.addEventListener("push", (event) => {
  const { id, text } = event.data.json();
  const options = { body: text, tag: id, icon: "/me/icon-192.png" };
  event.waitUntil(self.registration.showNotification("Handrail", options));
});

self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(self.clients.openWindow("/me"));
});
