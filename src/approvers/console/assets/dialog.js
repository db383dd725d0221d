// Asks before something is done, or says why it was not.

import { fill, form, h, problem } from "./dom.js";

/** Opens a dialog, which is removed when it closes. */
export function modal(selector, title, keydown, ...children) {
  const dialog = h(selector, { "aria-label": title, close: () => dialog.remove(), keydown }, children);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** It takes whatever is typed until Enter or Escape. The focus is on its text, since Space would press a button. */
export function inform(title, text) {
  const close = () => dialog.close();
  const keydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    close();
  };
  const body = [h("h2", title), h("p", { tabindex: -1, autofocus: true }, text)];
  const dialog = modal("dialog", title, keydown, form("form", close, body, h("div.choices", h("button", "Close"))));
}

/** `act` gets the fields. If it throws, the dialog stays open and says why. */
export function confirm(title, body, verb, act) {
  const [message, button] = [h("div"), h("button.danger", verb)];
  async function submit(fields) {
    if (button.ariaDisabled) return;
    button.ariaDisabled = true;
    fill(message);
    try {
      await act(fields);
      dialog.close();
    } catch (error) {
      fill(message, problem(error));
      button.ariaDisabled = null;
    }
  }
  const keydown = (event) => {
    if (event.repeat && event.key === "Enter") event.preventDefault();
    else if (event.key === "Enter" && !event.shiftKey && !event.isComposing && event.target.matches("textarea")) {
      event.preventDefault();
      button.click();
    }
  };
  const cancel = h("button", { type: "button", click: () => dialog.close() }, "Cancel");
  const content = form("form", submit, h("h2", title), body, message, h("div.choices", cancel, button));
  const dialog = modal("dialog", title, keydown, content);
  return dialog;
}
