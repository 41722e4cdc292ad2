// The desk works without this. It only adds a button that copies an invitation.
for (const button of document.querySelectorAll("[data-copy]")) {
  const field = document.getElementById(button.dataset.copy);
  field.addEventListener("focus", () => field.select());
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", () =>
    navigator.clipboard.writeText(field.value).then(
      () => (button.textContent = "Copied"),
      () => field.focus(),
    ),
  );
}
