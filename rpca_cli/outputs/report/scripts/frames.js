// The frames that the page knows, and what follows from their labels.
//
// A frame has the columns of report/table.py, with `judged` for its verdict before any label, `given` for its label,
// `before` and `after` for its neighbours in time, and `event`. An item is what one key labels: `frames`, and the
// `best` of them. An event is an item with a `number`, its `appeal` as a picture, and a `proposal`: the list of
// [kind, count] that the user is asked to confirm.

import { NO_LABEL, namesIn, namesOn } from "./labels.js";

const VERDICT_BY_LABEL = { occupied: "objects", empty: "empty", unsure: "unsure" };

const known = new Map();
export const frameById = (id) => known.get(id);

// A frame that may not have been loaded yet, as when a label is undone after a reload.
export function frameLike(facts) {
  if (!known.has(facts.id)) known.set(facts.id, { ...facts, unsaved: 0, revision: 0 });
  return known.get(facts.id);
}

export const verdictOf = (frame) => VERDICT_BY_LABEL[frame.given.label] ?? frame.judged;
export const wasFound = (frame) => frame.judged === "objects" || frame.objects > 0;
export const hasObjects = (frame) => (frame.given.label ? frame.given.label === "occupied" : wasFound(frame));
export const isTrouble = (frame) => !["empty", "objects"].includes(verdictOf(frame));
const givenKinds = ({ given }) => namesIn(given).flatMap(([name]) => name || []);
export const kindsOf = (frame) =>
  givenKinds(frame).length ? givenKinds(frame) : hasObjects(frame) ? frame.guesses : [];
export const classOf = (frame) => (hasObjects(frame) ? frame.given.objectClass || frame.objectClass : "");
export const byScore = (one, other) => other.score - one.score;
export const alone = (frame) => ({ frames: [frame], best: frame });

// A single frame's count is proposed only if it has one kind.
export function proposalOf({ proposal, best }) {
  const names = kindsOf(best);
  return proposal ?? names.map((name) => [name, (names.length === 1 && best.objects) || null]);
}

export const isProposed = (item) => proposalOf(item).some(([name]) => name);

// What an event still needs before it is a confirmed record: "kind", "count" or nothing.
export function lackOf({ frames }) {
  const names = namesOn(frames).filter(([name]) => name);
  if (!frames.some(hasObjects)) return "";
  return names.length ? (names.every(([, count]) => count) ? "" : "count") : "kind";
}

// The label that agrees with the model. A troubled frame stays kept, as an animal may be what covers the lens.
export const labelAsJudged = (frame) => (wasFound(frame) ? "occupied" : frame.judged === "empty" ? "empty" : "unsure");

export function isCorrected(frame) {
  return ["occupied", "empty"].includes(frame.given.label) && frame.given.label !== labelAsJudged(frame);
}

// A response that left before a label was saved must not put the old label back.
export function takeLabel(frame, given, revision) {
  if (!frame.unsaved && revision >= frame.revision) Object.assign(frame, { given: given || NO_LABEL, revision });
}

// Takes in a table of consecutive frames. A frame that is already known stays the same object.
export function absorb({ columns, sizes, events, revision }) {
  const names = Object.keys(columns);
  const frames = columns.id.map((id, row) => {
    const frame = frameLike({ id });
    for (const name of names) if (name !== "given") frame[name] = columns[name][row];
    frame.size = sizes[frame.size];
    takeLabel(frame, columns.given[row], revision);
    if (frame.event?.number !== frame.eventNumber) frame.event = null;
    return frame;
  });
  frames.forEach((frame, row) => {
    frame.before = frames[row - 1] ?? frame.before;
    frame.after = frames[row + 1] ?? frame.after;
  });
  const whole = new Map(events.map((event) => [event.number, { ...event, best: known.get(event.best), frames: [] }]));
  for (const frame of frames.filter(({ eventNumber }) => whole.has(eventNumber))) {
    frame.event = whole.get(frame.eventNumber);
    frame.event.frames.push(frame);
  }
  return { frames, events: [...whole.values()] };
}

// The frame so many steps later in time, or earlier, if there is one.
export function neighbour(frame, steps) {
  return steps && frame ? neighbour(steps > 0 ? frame.after : frame.before, steps - Math.sign(steps)) : frame;
}
