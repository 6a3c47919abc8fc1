// The view of the events, under the timeline.

import { Board } from "./board.js";
import { $ } from "./dom.js";
import { lackOf } from "./frames.js";
import { chosenName, kindFilter } from "./kindfilter.js";
import { rememberChoice } from "./place.js";
import { showTimeline } from "./timeline.js";
import { joined } from "./words.js";

export const board = Object.assign(new Board($("#events"), 24), { hasEvents: true });
const [order, lacking] = [$("#order"), $("#lacking")];
let table;

function list(cursor) {
  const isChosen = kindFilter();
  const chosen = table.events.filter(
    (event) => event.frames.some(isChosen) && (!lacking.value || lackOf(event) === lacking.value),
  );
  if (order.value === "best") chosen.sort((one, other) => other.appeal - one.appeal);
  board.list(chosen, joined(chosenName(), `events, ${order.selectedOptions[0].text.toLowerCase()}`), cursor);
}

export function show(whole, cursor) {
  table = whole;
  showTimeline(table.frames);
  list(cursor);
}

for (const choice of [order, lacking]) rememberChoice(choice, () => list(0));
