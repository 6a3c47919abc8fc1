// Setting labels, saving them in order, and undoing them. A label counts as saved only once its source says so.

import { $$, announce, deliberate } from "./dom.js";
import { NO_LABEL, isSameLabel } from "./frames.js";
import { Refusal } from "./server.js";
import { source } from "./source.js";
import { counted, labelText, nameOf } from "./words.js";

const RETRY = 1000;
const outbox = [];
const done = [];
export const saving = { said: "", trouble: "", canUndo: false, isBusy: false };

export const unsavedFrames = () => [...new Set(outbox.flat().map(({ frame }) => frame))];

function tell(news) {
  Object.assign(saving, news, { canUndo: done.length > 0, isBusy: outbox.length > 0 });
  announce("labelled");
}

async function sendAll() {
  while (outbox.length) {
    const changes = outbox[0];
    let refused;
    let why = "It was changed elsewhere meanwhile, and stays as it is. Label it again to overrule that.";
    try {
      refused = await source.save(changes);
    } catch (error) {
      if (!(error instanceof Refusal)) {
        tell({ trouble: error.message });
        await new Promise((wake) => setTimeout(wake, RETRY));
        continue;
      }
      [refused, why] = [changes.map(({ frame, from }) => ({ frame, given: from })), error.message];
    }
    outbox.shift();
    for (const { frame } of changes) frame.unsaved -= 1;
    for (const { frame, given } of refused) if (!frame.unsaved) frame.given = given;
    tell({ trouble: "", ...(refused.length && { said: `Not saved: ${nameOf(refused[0].frame)}. ${why}` }) });
  }
  announce("saved");
}

function apply(changes, said) {
  for (const { frame, to } of changes) Object.assign(frame, { given: to, unsaved: frame.unsaved + 1 });
  if (changes.length && outbox.push(changes) === 1) sendAll();
  tell({ said });
}

// `labelFor` gives each frame's label. `goBack` returns to where the user was, if they undo it.
export function setLabels(frames, labelFor, said, goBack) {
  const all = frames.map((frame) => ({ frame, from: frame.given, to: { ...NO_LABEL, ...labelFor(frame) } }));
  const changes = all.filter(({ from, to }) => !isSameLabel(from, to));
  if (changes.length) done.push({ changes, said, goBack });
  apply(changes, said);
}

// Saying `occupied` again keeps the kind and the count that a frame already has.
export function labelItem(item, label, goBack) {
  const what = item.number ? `Event ${item.number}, ${counted(item.frames.length, "frame")}` : nameOf(item.best);
  const labelFor = ({ given }) => (label.label === "occupied" ? { ...given, ...label } : label);
  setLabels(item.frames, labelFor, `${what}: ${labelText(labelFor(item.best)) || "no label"}`, goBack);
}

export function undo() {
  if (!done.length) return;
  const { changes, said, goBack } = done.pop();
  const untouched = changes.filter(({ frame, to }) => isSameLabel(frame.given, to));
  const reversed = untouched.map(({ frame, from, to }) => ({ frame, from: to, to: from }));
  apply(reversed, untouched.length ? `Undone: ${said}` : "Not undone: it was changed elsewhere meanwhile.");
  goBack?.();
}

const LABELS = {
  o: { label: "occupied" },
  e: { label: "empty" },
  u: { label: "unsure" },
  p: { label: "occupied", objectClass: "person" },
  v: { label: "occupied", objectClass: "vehicle" },
  Delete: { label: "" },
  Backspace: { label: "" },
};

// The kinds of the keys 1 to 9, in the order in which they were first given, so that no key changes its meaning.
export const knownKinds = () => source.kinds().filter(Boolean);

// The actions for `actOnKey`. `give` is called with the key's label.
export function labelKeys(item, give) {
  const kinds = knownKinds()
    .slice(0, 9)
    .map((kind, place) => [place + 1, kind]);
  if (item?.best.guess) kinds.push(["g", item.best.guess]);
  const labels = [...Object.entries(LABELS), ...kinds.map(([key, kind]) => [key, { label: "occupied", kind }])];
  const actions = item ? labels.map(([key, label]) => [key, deliberate(() => give(label))]) : [];
  return { ...Object.fromEntries(actions), "Control+z": deliberate(undo) };
}

for (const button of $$(".undo")) button.onclick = undo;
addEventListener("beforeunload", (event) => outbox.length && event.preventDefault());
