export { type Change, Client, type ClientOptions, type Decision, type Reply, type WaitOptions } from "./client.js";
export { actingFor, type Identity, takeGrant } from "./context.js";
export { confirm, type Declaration, type DeclarationOptions, declared, destructive, readOnly } from "./declaration.js";
export {
  ApprovalRequired,
  ArgumentError,
  CallChanged,
  Denied,
  IdentityError,
  SaysoError,
  SidecarError,
} from "./errors.js";
export { parseJson, stringifyJson } from "./json.js";
export { type Manifest, manifest } from "./manifest.js";
export type { SubscribeOptions, Subscription } from "./subscription.js";
export type * from "./types.js";
