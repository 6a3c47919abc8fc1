// An item as a tile: one frame, or an event with a glimpse of its other frames.

import { $, deliberate, fromTemplate, make } from "./dom.js";
import { verdictOf } from "./frames.js";
import { source } from "./source.js";
import { makeKinds, makeStage } from "./stage.js";
import { factsOf, findingOf, joined, lengthOf, momentOf, nameOf, scoreOf } from "./words.js";

const MOST_GLIMPSES = 5;

export function makeTile(item, onclick) {
  const { best, frames, number, why = "" } = item;
  const tile = fromTemplate("#tile");
  tile.prepend(makeStage(item));
  tile.dataset.verdict = verdictOf(best);
  $(".why", tile).textContent = why;
  $(".tag", tile).textContent = number ? `Event ${number}` : findingOf(best);
  $(".score", tile).textContent = scoreOf(best);
  $(".when", tile).textContent = number ? joined(momentOf(frames[0].time), lengthOf(item)) : "";
  $(".name", tile).textContent = nameOf(best.video ? frames[0] : best);
  $(".kinds", tile).replaceWith(makeKinds(item));
  $(".strip", tile).append(...glimpses(frames).map((src) => make("img", { src, alt: "", loading: "lazy" })));
  return Object.assign(tile, { onclick: deliberate(onclick), title: `${best.frame}\n${factsOf(best)}` });
}

// A long event may hold several visitors, so its tile shows frames from all along it.
function glimpses(frames) {
  const pictures = frames.map((frame) => source.pictureOf(frame).frame).filter(Boolean);
  const count = pictures.length > 1 ? Math.min(pictures.length, MOST_GLIMPSES) : 0;
  return Array.from({ length: count }, (_, at) => pictures[Math.round((at * (pictures.length - 1)) / (count - 1))]);
}
