// Turns anyone's text into nodes in which nothing hides, and nothing reorders its neighbours.

// The same characters that the sidecar escapes in a card, so escaping twice changes nothing.
const HIDDEN = /(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;
const SHORT = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };
const RIGHT_TO_LEFT = "[\\u0590-\\u08ff\\ufb1d-\\ufdff\\ufe70-\\ufefc\\u{10800}-\\u{10fff}\\u{1e800}-\\u{1efff}]+";
const SPECIAL = new RegExp(`((?:\\\\u[0-9a-f]{4})+|${RIGHT_TO_LEFT}(?: ${RIGHT_TO_LEFT})*)`, "u");

const spell = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;

export const visible = (text) => text.replace(HIDDEN, (found) => SHORT[found] ?? found.split("").map(spell).join(""));

/** Escapes are marked, and each run of right-to-left words is kept to its own place. */
export function textNodes(text) {
  return visible(text)
    .split(SPECIAL)
    .map((part, index) => {
      if (index % 2 === 0) return part;
      const element = document.createElement(part.startsWith("\\") ? "mark" : "bdi");
      element.textContent = part;
      return element;
    });
}

export const number = (value) => value.toLocaleString("en");

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const cut = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);

/** `REASON_ROLE_TOO_LOW` is "role too low". */
export function word(value) {
  return String(value ?? "")
    .replace(/^(EVENT_KIND|[A-Z]+)_/, "")
    .replaceAll("_", " ")
    .toLowerCase();
}
