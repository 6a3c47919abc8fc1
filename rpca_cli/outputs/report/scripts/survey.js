// The index of a survey: its plots, and saving the labels of all its cameras as one table.

import { $, $$ } from "./dom.js";
import { downloadLabels, keptEntries } from "./kept.js";
import { makeLegend } from "./legend.js";
import { page } from "./page.js";
import { showGlance } from "./plots.js";
import { ask } from "./server.js";
import { counted, progressText } from "./words.js";

function offerLabels() {
  const reports = $$("[data-report]").map((card) => card.dataset.report);
  const entries = [...keptEntries().values()].filter(({ report, given }) => reports.includes(report) && given.label);
  Object.assign($("#download-all"), {
    hidden: page.isLive || !entries.length,
    textContent: `Download ${counted(entries.length, "label")}`,
    onclick: () => downloadLabels(entries, "labels.csv"),
  });
}

for (const place of $$("[data-counts]")) place.append(...makeLegend(JSON.parse(place.dataset.counts)));
addEventListener("pageshow", offerLabels);
offerLabels();
for (const line of $$("[data-progress]")) line.textContent = progressText(JSON.parse(line.dataset.progress));
await showGlance($("#survey-glance"), () => page.glance ?? ask("glance"));
document.documentElement.classList.add("ready");
