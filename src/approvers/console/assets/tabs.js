// What the console's tabs in one browser tell each other. Only pages of this very origin, port included, can listen,
// and nothing is written to disk.

const LOCK = "sayso.watch.";
/** A tab that the browser has put to sleep never answers. */
const ANSWER_MS = 1000;
/** After one tab's answer, the others have this long to give theirs. */
const OTHERS_MS = 100;

const channel = new BroadcastChannel("sayso");

export const tell = (type, body) => channel.postMessage({ type, body });

export const hear = (type, listener) =>
  channel.addEventListener("message", ({ data }) => data.type === type && listener(data.body));

/** Resolves when this becomes the one tab that watches for that reader while hidden, which it stays until it closes. */
export const turnToWatch = (reader) =>
  new Promise((granted) => navigator.locks?.request(LOCK + reader, () => new Promise(() => granted())));

/** The sessions of the signed-in tab that was used last, since tabs may be signed in as different people. */
export async function borrow() {
  const locks = await navigator.locks?.query();
  if (!locks?.held.some(({ name }) => name.startsWith(LOCK))) return [];
  let latest = { tokens: [], usedAt: 0 };
  tell("wanted");
  await new Promise((resolve) => {
    hear("signed-in", (offer) => {
      if (offer.usedAt > latest.usedAt) latest = offer;
      setTimeout(resolve, OTHERS_MS);
    });
    setTimeout(resolve, ANSWER_MS);
  });
  return latest.tokens;
}

/** Returns a function that sets this tab's title. With none to give, the tab shows that of one which is connected. */
export function shareTitle(reader) {
  let own;
  const offer = () => own && tell("title", { reader, title: own });
  hear("title-wanted", offer);
  hear("title", (other) => {
    if (!own && other.reader === reader) document.title = other.title;
  });
  tell("title-wanted");
  return (title) => {
    if (title === own) return;
    own = title;
    document.title = title ?? "Sayso";
    if (title) offer();
    else tell("title-wanted");
  };
}
