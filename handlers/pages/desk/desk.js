// The desk works without this. It only adds a button that copies an invitation.
const showButtons = () => document.querySelectorAll("[data-copy]").forEach((button) => (button.hidden = !navigator.clipboard));
document.addEventListener("drawn", showButtons);
document.addEventListener("focusin", ({ target }) => target.readOnly && target.select());
document.addEventListener("click", ({ target }) => {
  const field = document.getElementById(target.dataset.copy);
  if (field) navigator.clipboard.writeText(field.value).then(() => (target.textContent = "Copied"), () => field.focus());
});
showButtons();
