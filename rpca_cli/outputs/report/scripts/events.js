// The view of the events, under the timeline.

import { Board } from "./board.js";
import { $ } from "./dom.js";
import { chosenName, kindFilter } from "./kindfilter.js";
import { rememberChoice } from "./place.js";
import { showTimeline } from "./timeline.js";
import { joined } from "./words.js";

export const board = Object.assign(new Board($("#events"), 24), { hasEvents: true });
const order = $("#order");
let table;

function list(cursor) {
  const isChosen = kindFilter();
  const chosen = table.events.filter(({ frames }) => frames.some(isChosen));
  if (order.value === "best") chosen.sort((one, other) => other.best.score - one.best.score);
  board.list(chosen, joined(chosenName(), `events, ${order.selectedOptions[0].text.toLowerCase()}`), cursor);
}

export function show(whole, cursor) {
  table = whole;
  showTimeline(table.frames);
  list(cursor);
}

rememberChoice(order, () => list(0));
