// Who is signed in. Sessions stay in this tab's storage: a cookie would go to every port on localhost.

import { call } from "./api.js";
import * as oidc from "./oidc.js";

const KEY = "sayso.sessions";
/** One person's and an admin's. */
const MOST_LINKS = 2;

const stored = () => JSON.parse(sessionStorage.getItem(KEY)) ?? [];
const store = (tokens) => sessionStorage.setItem(KEY, JSON.stringify(tokens));
const close = (tokens) => Promise.allSettled(tokens.map((token) => call({ token }, "CloseConsoleSession")));

/** Takes the links out of the address bar. */
function takeLinks() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const links = fragment.getAll("link");
  fragment.delete("link");
  if (links.length) history.replaceState(null, "", `/#${fragment}`);
  return links.slice(0, MOST_LINKS);
}

/** A new sign-in replaces the tab's last one, so two people's sessions never mix. */
async function signIn(problems) {
  const spend = async (link) => (await call(null, "OpenConsoleSession", { link })).session;
  const attempts = await Promise.allSettled(oidc.hasReturned() ? [oidc.finish()] : takeLinks().map(spend));
  problems.push(...attempts.flatMap((attempt) => attempt.reason ?? []));
  const [old, tokens] = [stored(), attempts.flatMap((attempt) => attempt.value ?? [])];
  if (!tokens.length) return;
  store(tokens);
  await close(old);
}

/** `person` can vote and `admin` can open the admins' pages. They may be one session, or absent. */
export async function openSessions() {
  const [sessions, problems] = [[], []];
  await signIn(problems);
  for (const token of stored()) {
    try {
      sessions.push({ token, ...(await call({ token }, "GetCaller")) });
    } catch (error) {
      if (error.status === 401) store(stored().filter((other) => other !== token));
      problems.push(error);
    }
  }
  return { person: sessions.find((one) => one.subject), admin: sessions.find((one) => one.admin), problems };
}

export async function signOut() {
  const tokens = stored();
  store([]);
  await close(tokens);
  location.replace("/");
}
