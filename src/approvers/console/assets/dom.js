// Builds elements. Every string goes through `textNodes`, so it is never markup.

import { capital, textNodes } from "./text.js";

/** Children are nodes, strings, numbers or lists of them. Any other value is left out. */
export function fill(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) fragment.append(child);
    else if (typeof child === "string" || typeof child === "number") {
      for (const node of textNodes(String(child))) if (node) fragment.append(node);
    }
  }
  element.replaceChildren(fragment);
  return element;
}

/** `h("a.row", { href }, "text")`. The attributes are optional, and a function among them is a listener. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ").trim();
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export const chip = (text, tone = "") => h(`span.chip.${tone}`, text);

export const levelChip = (level) => level && chip(level, { destructive: "bad", confirm: "info" }[level]);

export const note = (tone, ...children) => h(`p.note.${tone}`, children);

/** A plain `Error` is worded for the reader. Any other is a fault of the page, and goes to the browser's log. */
export function problem(error) {
  const isWorded = error.name === "Error";
  if (!isWorded) console.error(error);
  const text = isWorded ? capital(error.message) : "Something went wrong in this page. Reload it, and try again.";
  return h("p.note.bad", { role: "alert" }, text);
}

/** Text that may have several lines. A line that wraps is marked, so that it cannot pass for two. */
export const lines = (text) =>
  h(
    "div.lines",
    text.split("\n").map((line) => h("div", line)),
  );

export const empty = (title, text) => h("div.empty", h("strong", title), text && h("p", text));

export const section = (title, aside, ...children) =>
  h("section", h("header", h("h2", title), aside && h("span.aside", aside)), children);

/** Pairs of a name and a value. One with no value is left out. */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value);
  return h(
    "dl.facts",
    given.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

/** The lines of what a call would do. A long list scrolls by itself, so that the arguments stay in sight. */
export const effectList = (effects) =>
  effects.length > 0 &&
  h(
    "div.effects",
    { role: "group", "aria-label": "Effects", tabindex: 0 },
    effects.map((line) => h("p", line)),
  );

export function table(label, headings, rows) {
  const cells = (tag, values) =>
    h(
      "tr",
      values.map((value) => h(tag, value)),
    );
  const body = rows.map((row) => cells("td", row));
  return h(
    "div.table.panel",
    { role: "group", "aria-label": label, tabindex: 0 },
    h("table", h("thead", cells("th", headings)), h("tbody", body)),
  );
}

export const field = (label, control) => h("label.field", h("span", label), control);

export const input = (name, attributes) =>
  h("input", { name, autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

export function select(name, options, chosen) {
  return h(
    "select",
    { name },
    options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
}

/** `submit` gets the fields that are filled in. */
export function form(selector, submit, ...children) {
  const listener = (event) => {
    event.preventDefault();
    submit(Object.fromEntries([...new FormData(event.target)].filter(([, value]) => value)));
  };
  return h(selector, { submit: listener }, children);
}
