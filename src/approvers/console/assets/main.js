// Signs in, draws the frame, and shows the page that the address names.

import { Approvals } from "./approvals.js";
import { auditPage } from "./audit.js";
import { fill, h, problem } from "./dom.js";
import { freezesPage } from "./freezes.js";
import { Inbox } from "./inbox.js";
import { policyPage } from "./policy.js";
import { reportPage } from "./report.js";
import { current, href } from "./route.js";
import { openSessions, signOut } from "./session.js";
import { capital, number } from "./text.js";
import { timelinePage } from "./timeline.js";
import { welcome } from "./welcome.js";

/** Each fills an element, and stops its work when the signal aborts. */
const ADMIN_PAGES = new Map([
  ["audit", auditPage],
  ["timeline", timelinePage],
  ["report", reportPage],
  ["freezes", freezesPage],
  ["policy", policyPage],
]);

function start({ person, admin, problems }) {
  const approvals = new Approvals(person ?? admin);
  const inbox = new Inbox(approvals, { person, admin });
  const [main, badge] = [h("main"), h("span.badge")];
  const tabs = ["inbox", ...(admin ? ["audit", "report", "freezes", "policy"] : [])].map((page) =>
    h("a", { href: href({ page }), "data-page": page }, capital(page), page === "inbox" && badge),
  );
  const header = h(
    "header.top",
    h("span.brand", h("img", { src: "/console/icon.svg", alt: "", width: 24, height: 24 }), "Sayso"),
    h("nav", { "aria-label": "Pages", hidden: !admin }, tabs),
    h("span.who", person?.subject ?? "admin, cannot vote"),
    h("button.quiet", { click: signOut }, "Sign out"),
    problems.slice(0, 1).map(problem),
  );
  fill(document.body, header, main);

  approvals.addEventListener("settled", () => {
    const waiting = approvals.waiting().length;
    fill(badge, waiting > 0 && number(waiting));
    document.title = waiting ? `(${number(waiting)}) Sayso` : "Sayso";
  });

  let visit;
  function show() {
    const route = current();
    const page = admin && ADMIN_PAGES.has(route.page) ? route.page : "inbox";
    visit?.abort();
    visit = new AbortController();
    document.querySelector("dialog")?.close();
    for (const tab of tabs) tab.ariaCurrent = tab.dataset.page === page.replace("timeline", "audit") ? "page" : null;
    if (page === "inbox") {
      if (!inbox.element.isConnected) fill(main, inbox.element);
      return inbox.show(route.approval);
    }
    const element = h("div.page");
    fill(main, h("div.scroller", element));
    const drawn = ADMIN_PAGES.get(page)(element, { admin, route, signal: visit.signal });
    drawn.catch((error) => element.append(problem(error)));
  }
  addEventListener("hashchange", show);
  // Starting again asks what each session is still good for.
  addEventListener("unauthenticated", () => location.reload(), { once: true });
  show();
  approvals.watch();
}

// A link that is pasted into an open console changes only the fragment.
addEventListener("hashchange", (event) => {
  if (!current().link) return;
  event.stopImmediatePropagation();
  location.reload();
});

const sessions = await openSessions();
if (sessions.person || sessions.admin) start(sessions);
else fill(document.body, welcome(sessions.problems));
