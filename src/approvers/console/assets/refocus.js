// A page is drawn anew when its address changes. This keeps the keyboard on the control that changed it.

let wanted;

const nameOf = (control) => control.name || control.textContent;

export function rememberFocus() {
  wanted = nameOf(document.activeElement);
}

export function restoreFocus(page) {
  const controls = [...page.querySelectorAll("a, button, input, select")];
  controls.find((control) => nameOf(control) === wanted)?.focus();
  wanted = undefined;
}
