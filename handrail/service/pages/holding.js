// Inline in every page, so that it is there even if the connection goes before any script has come.
// A form that the browser would send waits for the scripts and for a connection, and goes once.
{
  const { probe, offline } = document.currentScript.dataset;
  const loaded = new Promise((done) => addEventListener("load", done));
  const held = new Set();
  let passing = null;

  addEventListener("submit", async (event) => {
    const { target: form, submitter } = event;
    if (event.defaultPrevented) return held.delete(form); // a script has taken it over
    if (form === passing) return;
    event.preventDefault();
    if (held.has(form)) return;
    held.add(form);
    document.getElementById("unreachable")?.remove();
    if (document.readyState !== "complete" && form.matches("[method=post]:not([data-plain])")) {
      await loaded;
      return held.delete(form) && form.requestSubmit(submitter);
    }
    if (await fetch(probe, { method: "HEAD", redirect: "manual" }).catch(() => {})) {
      passing = form;
      form.requestSubmit(submitter);
      passing = null;
      return setTimeout(() => held.delete(form), 10_000);
    }
    held.delete(form);
    const line = Object.assign(document.createElement("p"), { id: "unreachable", className: "remark", role: "alert", textContent: offline });
    form.closest("main") ? form.after(line) : document.querySelector("main").prepend(line);
    line.scrollIntoView({ block: "center" });
  });

  addEventListener("pageshow", (event) => event.persisted && held.clear());

  // The second half of a double tap would land on whatever the first half has put there.
  addEventListener("click", (event) => {
    if (event.detail > 1 && event.target.closest("button, a")) event.preventDefault();
  }, true);
}
