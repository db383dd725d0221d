// Finds the `sayso` program.

export function binary(): string {
  return process.env.SAYSO_BIN || "sayso";
}

export function cannotRun(cause: unknown): Error {
  return new Error("cannot run the sayso binary: put it on the PATH, or name it in SAYSO_BIN", { cause });
}

/** This process's, without the settings that are meant for some other sidecar. */
export function environment(): Record<string, string | undefined> {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("SAYSO_")));
}
