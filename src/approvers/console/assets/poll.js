// Keeps a page current where the sidecar has no stream to follow.

const EVERY_MS = 2000;

/** Runs `refresh` now, and then again after each pause, while the page is on show. */
export async function poll(refresh, signal) {
  await refresh();
  while (!signal.aborted) {
    await new Promise((resolve) => setTimeout(resolve, EVERY_MS));
    if (!document.hidden && !signal.aborted) await refresh();
  }
}
