// Who is signed in. Sessions stay in each tab's own storage: a cookie would go to every port on localhost.

import { call, persist } from "./api.js";
import * as oidc from "./oidc.js";
import { borrow, hear, tell } from "./tabs.js";

const SESSIONS = "sayso.sessions";
/** Links that are still to be spent, and the sessions from those that have been, so that a reload loses neither. */
const LINKS = "sayso.links";
const OPENED = "sayso.opened";
/** The address that somebody came to before they were signed in. */
const WANTED = "sayso.wanted";
/** One person's and an admin's. */
const MOST_LINKS = 2;

const stored = (key) => JSON.parse(sessionStorage.getItem(key)) ?? [];
const store = (key, values) => sessionStorage.setItem(key, JSON.stringify(values));
const close = (tokens) => Promise.allSettled(tokens.map((token) => call({ token }, "CloseConsoleSession")));

/** Takes the links out of the address bar. */
function takeLinks() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const links = fragment.getAll("link");
  if (!links.length) return;
  store(LINKS, links.slice(0, MOST_LINKS));
  store(OPENED, []);
  fragment.delete("link");
  history.replaceState(null, "", `/#${String(fragment) || (sessionStorage.getItem(WANTED) ?? "")}`);
}

/** A new sign-in replaces the tab's last one, so two people's sessions never mix. */
async function signIn(attempt) {
  const open = async (name, body) => {
    const opened = await attempt(() => call(null, name, body));
    if (opened) store(OPENED, [...stored(OPENED), opened.session]);
  };
  if (oidc.hasReturned()) {
    const returned = await attempt(oidc.finish);
    if (returned) await open("sign-in", returned);
  }
  takeLinks();
  for (const link of stored(LINKS)) {
    await open("OpenConsoleSession", { link });
    store(LINKS, stored(LINKS).slice(1));
  }
  const [old, tokens] = [stored(SESSIONS), stored(OPENED)];
  if (!tokens.length) return;
  store(SESSIONS, tokens);
  store(OPENED, []);
  await close(old);
}

/**
 * `person` can vote and `admin` can open the admins' pages. They may be one session, or absent.
 * `onWait` is told whenever the sidecar does not answer, and this goes on trying.
 */
export async function openSessions(onWait) {
  const [sessions, problems] = [[], []];
  const attempt = (step) => persist(step, onWait).catch((error) => void problems.push(error));
  await signIn(attempt);
  for (const token of stored(SESSIONS).length ? stored(SESSIONS) : await borrow()) {
    const caller = await attempt(() => call({ token }, "GetCaller"));
    if (caller) sessions.push({ token, ...caller });
  }
  const tokens = sessions.map(({ token }) => token);
  store(SESSIONS, tokens);
  if (tokens.length) share(tokens);
  else awaitSignIn();
  return { person: sessions.find((one) => one.subject), admin: sessions.find((one) => one.admin), problems };
}

function share(tokens) {
  sessionStorage.removeItem(WANTED);
  const offer = () => stored(SESSIONS).length && tell("signed-in", tokens);
  offer();
  hear("wanted", offer);
  hear("signed-out", leave);
}

/** The link may be opened in this tab or in another. Either way, this tab then shows what it was opened for. */
function awaitSignIn() {
  const remember = () => sessionStorage.setItem(WANTED, location.hash.slice(1));
  remember();
  addEventListener("hashchange", remember);
  hear("signed-in", (tokens) => {
    store(SESSIONS, tokens);
    location.reload();
  });
}

async function leave() {
  const tokens = stored(SESSIONS);
  sessionStorage.clear();
  await close(tokens);
  location.replace("/");
}

/** Every tab leaves, or the next one to open would be signed in by those that stayed. */
export function signOut() {
  tell("signed-out");
  return leave();
}
