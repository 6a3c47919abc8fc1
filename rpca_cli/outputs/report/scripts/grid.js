// The view of all frames: filtering and sorting them.

import { Board } from "./board.js";
import { $, make } from "./dom.js";
import { alone, byScore, isCorrected, verdictOf } from "./frames.js";
import { chosenName, kindFilter } from "./kindfilter.js";
import { place, remember, rememberChoice } from "./place.js";
import { following } from "./stage.js";
import { VERDICTS, joined, number } from "./words.js";

export const board = new Board($("#frames"), 30);
const [chips, order] = [$("#filters"), $("#sort")];
const FILTERS = {
  all: () => true,
  ...Object.fromEntries(Object.keys(VERDICTS).map((verdict) => [verdict, (frame) => verdictOf(frame) === verdict])),
  unlabelled: (frame) => !frame.given.label,
  labelled: (frame) => frame.given.label,
  corrected: isCorrected,
};
const sureness = (frame) => (frame.isSilenced ? 0.5 : Math.abs(frame.score - 0.5));
const ORDERS = {
  time: () => 0,
  highest: byScore,
  lowest: (one, other) => byScore(other, one),
  doubtful: (one, other) => sureness(one) - sureness(other),
};
let ofKind = [];

const chosenFilter = () => (place.filter in FILTERS ? place.filter : "all");

function list(cursor) {
  const filter = chosenFilter();
  const frames = ofKind.filter(FILTERS[filter]).sort(ORDERS[order.value]);
  const name = filter === "all" ? "" : (VERDICTS[filter] ?? filter);
  board.list(frames.map(alone), joined(chosenName(), name, order.selectedOptions[0].text.toLowerCase()), cursor);
  chips.showLabels();
}

function makeChip(value) {
  const onclick = () => {
    remember({ filter: value });
    list(0);
    board.tile?.focus({ preventScroll: true });
  };
  const chip = make(
    "button",
    { value, onclick },
    make("b"),
    ` ${value === "all" ? "in all" : (VERDICTS[value] ?? value)}`,
  );
  if (value in VERDICTS) Object.assign(chip, { className: "tag" }).dataset.verdict = value;
  return chip;
}

function showCounts() {
  if (board.section.hidden) return;
  for (const chip of chips.children) {
    const [count, isChosen] = [ofKind.filter(FILTERS[chip.value]).length, chip.value === chosenFilter()];
    $("b", chip).textContent = number(count);
    chip.hidden = !count && !isChosen && !["all", "unlabelled"].includes(chip.value);
    chip.setAttribute("aria-pressed", isChosen);
  }
}

export function show({ frames }, cursor) {
  ofKind = frames.filter(kindFilter());
  list(cursor);
}

chips.append(...Object.keys(FILTERS).map(makeChip));
following(chips, showCounts);
rememberChoice(order, () => list(0));
