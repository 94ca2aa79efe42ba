// Following a job. `EventSource` cannot send a key, so the stream is read with fetch.

import { request, wasAborted } from "./api.js";
import { parse } from "./json.js";

const RETRY_MS = 1000;

export const hasEnded = (job) => !["queued", "running"].includes(job.status);

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Resolves with the ended job. A job outlives a restart of the server, so this reconnects. */
export async function follow(id, { signal, onState, onLost }) {
  for (;;) {
    try {
      for await (const job of states(await request(`jobs/${id}/events`))) {
        if (hasEnded(job)) return job;
        onState(job);
      }
    } catch (error) {
      if (wasAborted(error) || error.status < 500) throw error;
    }
    onLost();
    await pause(RETRY_MS);
    signal.throwIfAborted();
  }
}

async function* states(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    // Each event holds the whole job, so only the latest matters.
    const latest = lines.findLast((line) => line.startsWith("data:"));
    if (latest) yield parse(latest.slice("data:".length));
  }
}
