// What is round every page: the tabs, who is signed in, the state of the connection, and the window's title.

import { fill, h, problem } from "./dom.js";
import { href } from "./route.js";
import { signOut } from "./session.js";
import { capital, number } from "./text.js";

const CONNECTION = {
  live: "Live",
  reconnecting: "The sidecar is not answering. Reconnecting…",
  refused: "Disconnected",
};

/** It gives a count only while that is known to be true. */
function windowTitle(connection, waiting, missed) {
  if (connection === "reconnecting" || connection === "refused") return "Sayso (offline)";
  if (connection !== "live") return "Sayso";
  return `${waiting ? `(${number(waiting)}) ` : ""}Sayso${missed ? ` · ${number(missed)} missed` : ""}`;
}

/** Draws it, and returns the element for the pages and a function that marks the current one's tab. */
export function drawFrame(pages, { person, problems }, approvals, past) {
  const badges = { inbox: h("span.badge"), history: h("span.badge") };
  const tabs = pages.map((page) => h("a", { href: href({ page }), "data-page": page }, capital(page), badges[page]));
  const connection = h("p.connection", { role: "status" });
  const header = h(
    "header.top",
    h("span.brand", h("img", { src: "/console/icon.svg", alt: "", width: 24, height: 24 }), "Sayso"),
    h("nav", { "aria-label": "Pages" }, tabs),
    h("span.who", person?.subject ?? "admin, cannot vote"),
    h("button.quiet", { click: signOut }, "Sign out"),
    problems.slice(0, 1).map(problem),
    connection,
  );
  const main = h("main");
  fill(document.body, header, main);

  function count() {
    const [waiting, missed] = [approvals.waiting().length, past.unseen()];
    fill(badges.inbox, waiting > 0 && number(waiting));
    fill(badges.history, missed > 0 && number(missed));
    document.title = windowTitle(approvals.connection, waiting, missed);
  }
  approvals.addEventListener("settled", count);
  past.addEventListener("changed", count);
  approvals.addEventListener("connection", ({ detail: { state } }) => {
    connection.dataset.state = state;
    fill(connection, CONNECTION[state]);
    count();
  });
  function mark(page) {
    for (const tab of tabs) tab.ariaCurrent = tab.dataset.page === page ? "page" : null;
    tabs.find((tab) => tab.ariaCurrent).scrollIntoView({ block: "nearest" });
  }
  return { main, mark };
}
