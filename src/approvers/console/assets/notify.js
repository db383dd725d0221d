// Desktop notifications, for those who ask. They name a tool and a requester, and never an argument.

import { inform } from "./dialog.js";
import { fill, h } from "./dom.js";
import { go } from "./route.js";
import { count } from "./text.js";

const KEY = "sayso.notify";

const isSupported = "Notification" in window;
const isOn = () => isSupported && Notification.permission === "granted" && localStorage.getItem(KEY) !== null;

export function notifyButton() {
  const button = h("button.quiet", { click: toggle, hidden: !isSupported });
  const draw = () => fill(button, isOn() ? "Stop notifying" : "Notify me");
  async function toggle() {
    if (isOn()) localStorage.removeItem(KEY);
    else if ((await Notification.requestPermission()) === "granted") localStorage.setItem(KEY, "on");
    else inform("Notifications are blocked", "Allow them for this site in your browser’s settings.");
    draw();
  }
  return draw();
}

function title([first, ...rest]) {
  if (rest.length) return `${count(rest.length + 1, "call")} wait for you`;
  if (first.wants_stand_in) return "A call waits for a stand-in";
  return first.reminders ? "A call still waits for you" : "A call waits for you";
}

function show(outlines) {
  const [{ id, tool, requester }] = outlines;
  const body = `${tool}, requested by ${requester}`;
  const options = { body, icon: "/console/icon.svg", tag: "sayso", renotify: true };
  try {
    new Notification(title(outlines), options).addEventListener("click", () => {
      focus();
      if (!document.querySelector("dialog")) go({ approval: id });
    });
  } catch {
    // Browsers on phones notify only through a service worker. The title still has the count.
  }
}

/** Tells of each call that comes to need the reader, and of each reminder, unless they are looking at the page. */
export function notifyOf(approvals) {
  let told = new Set();
  const occasion = ({ id, reminders, wants_stand_in }) => `${id} ${reminders} ${wants_stand_in}`;
  approvals.addEventListener("settled", () => {
    const waiting = approvals.waiting();
    const news = waiting.filter((outline) => !told.has(occasion(outline)));
    told = new Set(waiting.map(occasion));
    if (news.length && isOn() && (document.hidden || !document.hasFocus())) show(news);
  });
}
