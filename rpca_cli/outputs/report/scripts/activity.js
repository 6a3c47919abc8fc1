// The view of a camera's activity: how many came, when and where, and each kind's rate.

import { $ } from "./dom.js";
import { hasObjects } from "./frames.js";
import { showHeat } from "./heat.js";
import { chosenName, kindFilter } from "./kindfilter.js";
import { showGlance, showTotals } from "./plots.js";
import { source } from "./source.js";
import { showTracks } from "./tracks.js";

export async function show({ frames }) {
  const chosen = frames.filter(hasObjects).filter(kindFilter());
  const counts = await source.counts();
  const isChosen = ({ kind, objectClass }) => !chosenName() || [kind, objectClass].includes(chosenName());
  $("#no-activity").hidden = chosen.length > 0;
  showTotals(counts.totals.filter(isChosen), counts.per);
  showHeat(chosen, counts.size);
  showTracks(counts.tracks.filter(isChosen), counts);
  await showGlance($("#camera-glance"), source.glance, chosenName());
}
