// The pages for someone who is not signed in yet.

import { call, persist } from "./api.js";
import { fill, h, problem } from "./dom.js";
import { begin } from "./oidc.js";

const logo = () => h("img", { src: "/console/icon.svg", alt: "", width: 48, height: 48 });

/** Shown until the sidecar says who this is. It fades in late, so that a quick answer shows no flash of it. */
export const connecting = (error) =>
  h(
    error ? "main.welcome" : "main.welcome.late",
    logo(),
    h("h1", "Connecting to Sayso"),
    error && h("p", { role: "status" }, "The sidecar is not answering. This page keeps trying."),
  );

export function welcome(problems) {
  const [messages, ways] = [h("div", problems.slice(0, 1).map(problem)), h("div.ways")];
  const fail = (error) => void fill(messages, [...problems.slice(0, 1), error].map(problem));
  const offer = (provider) =>
    fill(
      ways,
      provider && h("button.primary", { click: () => begin(provider).catch(fail) }, `Sign in with ${host(provider)}`),
      h("p", provider ? "Or open" : "Open", " a one-time link. This command prints one:"),
      h("code.command", "sayso console --subject you@example.com"),
    );
  persist(() => call(null, "provider"))
    .catch(fail)
    .then(offer);
  return h(
    "main.welcome",
    logo(),
    h("h1", "Sign in to Sayso"),
    h("p", "See what an agent wants to do, and say whether it may."),
    messages,
    ways,
  );
}

const host = (provider) => new URL(provider.issuer).hostname;
