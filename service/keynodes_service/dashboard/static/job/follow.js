// Follows a job's server-sent events. It uses fetch, since an EventSource cannot send the key.

import { path } from "../core/addresses.js";
import { pause, request } from "../core/api.js";

const RETRY_MS = 1000;

export const isActive = (job) => job.status === "queued" || job.status === "running";

async function* events(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    // A stream that breaks is the same to us as one that ends.
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) return;
    const blocks = (unfinished + value).split("\n\n");
    unfinished = blocks.pop();
    for (const block of blocks) {
      const part = (name) =>
        block
          .split("\n")
          .find((line) => line.startsWith(`${name}: `))
          ?.slice(name.length + 2);
      if (part("data")) yield [part("event"), JSON.parse(part("data"))];
    }
  }
}

/** Returns when the job has ended or the page is left, and reconnects until then. */
export async function follow(id, signal, { onJob, onHistory, onConnection }) {
  let headers = {};
  do {
    try {
      const reply = await request(path`v1/jobs/${id}/events`, { headers, signal });
      onConnection(true);
      for await (const [kind, data] of events(reply)) {
        if (kind === "history") {
          headers = { "Last-Event-ID": data.cursor };
          onHistory(data);
        } else {
          onJob(data);
          if (!isActive(data)) return;
        }
      }
    } catch (error) {
      if (signal.aborted) return;
      if (!error.isTransient) throw error;
      onConnection(false);
    }
  } while (await pause(RETRY_MS, signal));
}
