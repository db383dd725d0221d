// What the console's tabs in one browser tell each other. Only pages of this very origin, port included, can listen,
// and nothing is written to disk.

const LOCK = "sayso.watch.";
/** A tab that the browser has put to sleep never answers. */
const ANSWER_MS = 1000;

const channel = new BroadcastChannel("sayso");

export const tell = (type, tokens) => channel.postMessage({ type, tokens });

export const hear = (type, listener) =>
  channel.addEventListener("message", ({ data }) => data.type === type && listener(data.tokens));

/** Resolves when this becomes the one tab that watches for that reader while hidden, which it stays until it closes. */
export const turnToWatch = (reader) =>
  new Promise((granted) => navigator.locks?.request(LOCK + reader, () => new Promise(() => granted())));

/** The sessions of another tab, if one is signed in. */
export async function borrow() {
  const locks = await navigator.locks?.query();
  if (!locks?.held.some(({ name }) => name.startsWith(LOCK))) return [];
  tell("wanted");
  return new Promise((resolve) => {
    hear("signed-in", resolve);
    setTimeout(resolve, ANSWER_MS, []);
  });
}
