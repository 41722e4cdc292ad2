// Makes one element like another in place, so that the focus, the caret and open folds stay.
const kind = (node) => `${node.nodeName} ${node.getAttribute?.("id")} ${node.getAttribute?.("action")}`;

export function patch(old, fresh, spares) {
  if (!(old instanceof Element)) return void (old.data === fresh.data || (old.data = fresh.data));
  if (spares(old)) return;
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const unused = {};
  for (const child of old.childNodes) (unused[kind(child)] ??= []).push(child);
  const children = [...fresh.childNodes].map((child) => {
    const kept = unused[kind(child)]?.shift();
    if (kept) patch(kept, child, spares);
    return kept ?? child;
  });
  for (const child of [...old.childNodes]) children.includes(child) || child.remove();
  children.forEach((child, n) => old.childNodes[n] === child || old.insertBefore(child, old.childNodes[n] ?? null));
}
