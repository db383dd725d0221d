// OpenID Connect's code flow with PKCE. This tab keeps the secrets, so any replica can finish the sign-in.

const KEY = "sayso.sign-in";

const base64url = (bytes) =>
  btoa(String.fromCharCode(...new Uint8Array(bytes)))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");

const secret = () => base64url(crypto.getRandomValues(new Uint8Array(32)));

const redirectUri = () => `${location.origin}/`;

export async function begin({ issuer, authorization_endpoint, client_id, scope }) {
  const [state, nonce, verifier] = [secret(), secret(), secret()];
  sessionStorage.setItem(KEY, JSON.stringify({ state, nonce, verifier, issuer, hash: location.hash }));
  const url = new URL(authorization_endpoint);
  const query = {
    response_type: "code",
    client_id,
    scope,
    state,
    nonce,
    redirect_uri: redirectUri(),
    code_challenge: base64url(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(verifier))),
    code_challenge_method: "S256",
  };
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
  location.assign(url);
}

export const hasReturned = () => ["code", "error"].some((name) => new URLSearchParams(location.search).has(name));

/** Returns what the sidecar needs to redeem the code. */
export function finish() {
  const answer = new URLSearchParams(location.search);
  const begun = JSON.parse(sessionStorage.getItem(KEY));
  sessionStorage.removeItem(KEY);
  history.replaceState(null, "", `/${begun?.hash ?? ""}`);
  if (!begun || answer.get("state") !== begun.state) throw new Error("this sign-in was not begun in this tab");
  if (answer.has("iss") && answer.get("iss") !== begun.issuer) throw new Error("another identity provider answered");
  if (answer.has("error")) {
    const words = answer.has("error_description") ? `: ${answer.get("error_description").slice(0, 400)}` : "";
    throw new Error(`the identity provider refused the sign-in (${answer.get("error")})${words}`);
  }
  return {
    code: answer.get("code"),
    code_verifier: begun.verifier,
    redirect_uri: redirectUri(),
    nonce: begun.nonce,
  };
}
