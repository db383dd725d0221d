export { assertWritesDeclared } from "./names.js";
export type { Attempt, Score, ScoreOptions } from "./score.js";
export { Sidecar, type SidecarOptions } from "./sidecar.js";
