// A message that is being typed, kept in this tab so that a reload does not lose it.

const key = (name) => `sayso.draft.${name}`;

export const hasDraft = (name) => Boolean(sessionStorage.getItem(key(name)));

/** The draft lasts until the dialog closes, whether it was sent or given up. */
export function keepDraft(name, box, dialog) {
  box.value = sessionStorage.getItem(key(name)) ?? "";
  box.addEventListener("input", () => sessionStorage.setItem(key(name), box.value));
  dialog.addEventListener("close", () => sessionStorage.removeItem(key(name)));
}
