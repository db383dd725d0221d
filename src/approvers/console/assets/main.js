// Signs in, and shows the page that the address names.

import { isTransient } from "./api.js";
import { Approvals } from "./approvals.js";
import { auditPage } from "./audit.js";
import { fill, h, problem } from "./dom.js";
import { drawFrame } from "./frame.js";
import { freezesPage } from "./freezes.js";
import { History, historyPage } from "./history.js";
import { Inbox } from "./inbox.js";
import { notifyOf } from "./notify.js";
import { policyPage } from "./policy.js";
import { reportPage } from "./report.js";
import { current } from "./route.js";
import { openSessions } from "./session.js";
import { standingPage } from "./standing.js";
import { timelinePage } from "./timeline.js";
import { connecting, welcome } from "./welcome.js";

/** Each fills an element, and stops its work when the signal aborts. */
const PAGES = new Map([
  ["history", historyPage],
  ["standing", standingPage],
]);
const ADMIN_PAGES = new Map([
  ["audit", auditPage],
  ["timeline", timelinePage],
  ["report", reportPage],
  ["freezes", freezesPage],
  ["policy", policyPage],
]);

function start(sessions) {
  const { person, admin } = sessions;
  const approvals = new Approvals(person ?? admin);
  const past = new History(approvals);
  const inbox = new Inbox(approvals, past, sessions);
  const pages = new Map([...PAGES, ...(admin ? ADMIN_PAGES : [])]);
  const tabs = ["inbox", ...pages.keys()].filter((page) => page !== "timeline");
  const { main, mark } = drawFrame(tabs, sessions, approvals, past);

  let visit;
  function show() {
    const route = current();
    const page = pages.has(route.page) ? route.page : "inbox";
    visit?.abort();
    const { signal } = (visit = new AbortController());
    document.querySelector("dialog")?.close();
    mark(page.replace("timeline", "audit"));
    if (page === "inbox") {
      if (!inbox.element.isConnected) fill(main, inbox.element);
      return inbox.show(route.approval);
    }
    const element = h("div.page");
    fill(main, h("div.scroller", element));
    const drawn = pages.get(page)(element, { admin, route, signal, person, past });
    drawn.catch((error) => {
      element.append(problem(error));
      // The inbox's next heartbeat shows that the sidecar is back.
      if (isTransient(error)) approvals.addEventListener("settled", show, { signal });
    });
  }
  addEventListener("hashchange", show);
  // Starting again asks what each session is still good for.
  addEventListener("unauthenticated", () => location.reload(), { once: true });
  show();
  notifyOf(approvals);
  approvals.watch();
  // Whatever refuses the history refuses the inbox too, which says so.
  past.load().catch(() => {});
}

// A link that is pasted into an open console changes only the fragment.
addEventListener("hashchange", (event) => {
  if (!current().link) return;
  event.stopImmediatePropagation();
  location.reload();
});

fill(document.body, connecting());
const sessions = await openSessions((error) => fill(document.body, connecting(error)));
if (sessions.person || sessions.admin) start(sessions);
else fill(document.body, welcome(sessions.problems));
