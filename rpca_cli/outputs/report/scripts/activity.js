// The view of a camera's activity: when and where things appear, and each kind's rate.

import { $ } from "./dom.js";
import { hasObjects } from "./frames.js";
import { showHeat } from "./heat.js";
import { chosenName, kindFilter } from "./kindfilter.js";
import { hourPlot, makeGlance } from "./plots.js";
import { source } from "./source.js";
import { counted } from "./words.js";

// An event counts once in each hour in which it is under way.
function eventsByHour(frames) {
  const underWay = new Map(frames.map((frame) => [`${frame.eventNumber} ${frame.time.slice(0, 13)}`, frame.time]));
  const counts = Array(24).fill(0);
  for (const time of underWay.values()) counts[Number(time.slice(11, 13))] += 1;
  return counts;
}

export async function show({ frames }) {
  const chosen = frames.filter(hasObjects).filter(kindFilter());
  const timed = chosen.filter((frame) => frame.time);
  const untimed = chosen.length - timed.length;
  $("#hours").hidden = !timed.length;
  $("#hours .hours").replaceWith(hourPlot(eventsByHour(timed), "event"));
  Object.assign($("#not-by-hour"), {
    hidden: !untimed,
    textContent: `Activity by hour leaves out ${counted(untimed, "frame")} with objects and no time of capture.`,
  });
  $("#no-activity").hidden = chosen.length > 0;
  showHeat(chosen);
  $("#camera-glance").replaceChildren(makeGlance(await source.glance(), chosenName()));
}
