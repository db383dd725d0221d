// Diffs and other long text. All of it can be scrolled to, and a part is drawn when it comes near.

import { fill, h } from "./dom.js";
import { count } from "./text.js";

/** A longer line is drawn as several rows. */
const PIECES = /.{1,2000}/gsu;
const LONGEST_ROW = 2000;
/** In rows, as they would wrap at about this many columns. */
const COLUMNS = 80;
const PART_HEIGHT = 150;
/** A taller listing scrolls in its own box, so that it cannot push the rest of a card out of reach. */
const TALLEST = 30;

const TAGS = { removed: "del", added: "ins" };
const words = (text) => text.match(/(?:\\u[0-9a-f]{4})+|[\p{L}\p{N}\p{M}]+|./gsu) ?? [];

/** The line in three pieces, of which the middle one differs from the other line. */
function difference(text, other) {
  const [own, theirs] = [words(text), words(other)];
  const shared = Math.min(own.length, theirs.length);
  let [start, end] = [0, 0];
  while (start < shared && own[start] === theirs[start]) start++;
  while (start + end < shared && own.at(-1 - end) === theirs.at(-1 - end)) end++;
  if (start + end === 0) return text;
  const piece = (from, to) => own.slice(from, to).join("");
  return [piece(0, start), h("b", piece(start, own.length - end)), piece(own.length - end)];
}

/** Where some lines replace as many others, tells each of its counterpart. */
function pair(lines) {
  const runEnd = (from, kind) => {
    while (lines[from]?.kind === kind) from++;
    return from;
  };
  for (let start = 0; start < lines.length;) {
    const middle = runEnd(start, "removed");
    const end = runEnd(middle, "added");
    for (let index = 0; middle - start === end - middle && index < middle - start; index++) {
      const [removed, added] = [lines[start + index], lines[middle + index]];
      if (removed.text.length + added.text.length > LONGEST_ROW) continue;
      [removed.other, added.other] = [added.text, removed.text];
    }
    start = Math.max(end, start + 1);
  }
  return lines;
}

function row({ kind, text, other, continues }) {
  const content = other === undefined ? text : difference(text, other);
  return h(`${TAGS[kind] ?? "div"}.is-${kind}${continues ? ".continues" : ""}`, content);
}

function split(lines) {
  const parts = [];
  for (const line of lines) {
    const isLong = line.text.length > LONGEST_ROW;
    const piece = (text, index) => ({ kind: line.kind, text, continues: index > 0 });
    for (const one of isLong ? line.text.match(PIECES).map(piece) : [line]) {
      if (!parts.length || parts.at(-1).height >= PART_HEIGHT) parts.push({ rows: [], height: 0 });
      parts.at(-1).rows.push(one);
      parts.at(-1).height += Math.ceil(one.text.length / COLUMNS) || 1;
    }
  }
  return parts;
}

function listing(selector, label, lines) {
  const [first, ...rest] = split(lines);
  const box = h(selector, { role: "group", "aria-label": label }, h("div", first.rows.map(row)));
  if (first.height <= TALLEST) return box;
  box.classList.add("tall");
  box.tabIndex = 0;
  const undrawn = new Map(rest.map((part) => [h("div"), part]));
  const draw = (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      observer.unobserve(target);
      fill(target, undrawn.get(target).rows.map(row)).style.height = "";
    }
  };
  const observer = new IntersectionObserver(draw, { root: box, rootMargin: "1000px" });
  for (const [element, { height }] of undrawn) {
    element.style.height = `${height * 1.6}em`;
    box.append(element);
    observer.observe(element);
  }
  return [box, h("p.more", `Scroll inside the box to read it all: ${count(lines.length, "line")}.`)];
}

export const diffListing = (lines) => listing("div.listing.diff", "Before and after", pair(lines));

export function textListing(label, text) {
  const lines = text.replace(/\n$/, "").split("\n");
  return listing(
    "div.listing",
    label,
    lines.map((line) => ({ kind: "same", text: line })),
  );
}
