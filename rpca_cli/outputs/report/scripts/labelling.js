// Setting labels, saving them in order, and undoing them. A label counts as saved only once its source says so.

import { $$, announce, deliberate } from "./dom.js";
import { frameLike } from "./frames.js";
import { CLASSES, isSameLabel, judging, labelText, sayingNobody } from "./labels.js";
import { keep, recalled } from "./place.js";
import { Refusal } from "./server.js";
import { source } from "./source.js";
import { counted, nameOf } from "./words.js";

const RETRY = 1000;
const outbox = [];
const UNDONE_AFTER_RELOAD = 20;
// What can be undone, the latest last. Until one is, its frames need no more than their names.
const done = recalled("undo") ?? [];
export const saving = { said: "", trouble: "", canUndo: done.length > 0, isBusy: false };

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

function apply(changes, say) {
  for (const { frame, to } of changes) Object.assign(frame, { given: to, unsaved: frame.unsaved + 1 });
  if (changes.length && outbox.push(changes) === 1) sendAll();
  const said = say();
  keep("undo", done.slice(-UNDONE_AFTER_RELOAD));
  tell({ said });
}

// `edits` are pairs of some frames and an edit of labels.js, and count as one step. `say` puts them into words once
// they are made. `goBack` returns to where the user was, if they undo it.
export function setLabels(edits, say, goBack) {
  const all = edits.flatMap(([frames, edit]) => frames.map((frame) => ({ frame, from: frame.given, to: edit(frame) })));
  const changes = all.filter(({ from, to }) => !isSameLabel(from, to));
  apply(changes, () => {
    const steps = changes.map(({ frame: { id, content, frame }, from, to }) => ({ id, content, frame, from, to }));
    if (steps.length) done.push({ steps, said: say(), goBack });
    return say();
  });
}

// Nothing is labelled before it can be seen.
export const sayStillLoading = () =>
  tell({ said: "Not labelled: a picture is still loading. Try again once you see it." });

export function labelItem(item, edit, goBack) {
  const what = item.number ? `Event ${item.number}, ${counted(item.frames.length, "frame")}` : nameOf(item.best);
  setLabels([[item.frames, edit]], () => `${what}: ${labelText(item.frames) || "no label"}`, goBack);
}

export function undo() {
  if (!done.length) return;
  const { steps, said, goBack } = done.pop();
  const reversed = steps
    .map(({ from, to, ...facts }) => ({ frame: frameLike({ ...facts, given: to }), from: to, to: from }))
    .filter(({ frame, from }) => isSameLabel(frame.given, from));
  apply(reversed, () => (reversed.length ? `Undone: ${said}` : "Not undone: it was changed elsewhere meanwhile."));
  goBack?.();
}

// The kinds of the keys 1 to 9, in the order in which they were first given, so that no key changes its meaning.
export const knownKinds = () => source.kinds().filter((kind) => kind && !CLASSES.includes(kind));

// The actions for `actOnKey`. Each key calls one of these: `judge` and `edit` with an edit, or `name` with a kind.
export function labelKeys({ judge, edit, name }) {
  const actions = {
    ...Object.fromEntries(
      knownKinds()
        .slice(0, 9)
        .map((kind, place) => [place + 1, () => name(kind)]),
    ),
    p: () => name("person"),
    v: () => name("vehicle"),
    o: () => judge(judging("occupied")),
    e: () => judge(judging("empty")),
    u: () => judge(judging("unsure")),
    n: () => edit(sayingNobody),
    Delete: () => edit(judging("")),
    Backspace: () => edit(judging("")),
  };
  return Object.fromEntries(Object.entries(actions).map(([key, action]) => [key, deliberate(action)]));
}

export const undoKey = { "Control+z": deliberate(undo) };

for (const button of $$(".undo")) button.onclick = undo;
addEventListener("beforeunload", (event) => outbox.length && event.preventDefault());
