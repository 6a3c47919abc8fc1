// The source of `rpca review`. The whole table is fetched only for the views that need it.

import { announce } from "./dom.js";
import { absorb, frameById, takeLabel, wasFound } from "./frames.js";
import { NO_LABEL } from "./labels.js";
import { page } from "./page.js";
import { ask } from "./server.js";

const POLL = 1500;
let state = page.state;
let whole = null;

export const kinds = () => state.kinds;
export const counts = () => ask("counts");
export const glance = () => ask("glance");
export const model = () => ask("model");
export const warnings = () => ask("warnings");

export function table() {
  if (whole?.version !== state.version) {
    whole = { version: state.version, loading: ask("table").then(absorb) };
    whole.loading.catch(() => (whole = null));
  }
  return whole.loading;
}

export async function surround(frame) {
  if (frame.surroundedAt === state.version) return;
  const { version } = state;
  absorb(await ask(`frames/${frame.id}/around`));
  frame.surroundedAt = version;
}

export function pictureOf(frame, size = "small") {
  if (frame.judged === "unreadable") return { status: "unreadable" };
  const address = (file) => `frames/${frame.id}/${file}?content=${encodeURIComponent(frame.content)}`;
  return {
    status: "found",
    frame: address(`${size}.jpg`),
    background: address("background.jpg"),
    outline: wasFound(frame) && size !== "crop" ? `${address("outline.svg")}&score=${frame.score}` : undefined,
    original: address("original"),
  };
}

// Gives the changes that were not made, because the frame no longer had the label that this page showed.
export async function save(changes) {
  const sent = changes.map(({ frame, from, to }) => ({ id: frame.id, content: frame.content, from, to }));
  const answer = await ask("labels", { changes: sent });
  take({ ...answer.state, revision: state.revision }); // Other tabs' labels before this one are still to be polled.
  for (const { frame } of changes) frame.revision = answer.revision;
  return answer.refused.map(([id, given]) => ({ frame: frameById(id), given: given || NO_LABEL }));
}

// Follows other tabs, what was learnt, and `update`.
export async function poll() {
  try {
    take(await ask(`state?since=${state.revision}`));
  } catch (error) {
    announce("state", { ...state, trouble: error.message });
  }
}

function take(later) {
  const earlier = state;
  state = later;
  for (const [id, given] of state.labels) if (frameById(id)) takeLabel(frameById(id), given, state.revision);
  if (state.labels.length) announce("labelled");
  if (state.version !== earlier.version) announce("changed");
  announce("state", state);
}

(async () => {
  for (;;) {
    if (!document.hidden) await poll();
    await new Promise((wake) => setTimeout(wake, POLL));
  }
})();
