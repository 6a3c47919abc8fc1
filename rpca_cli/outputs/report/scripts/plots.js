// The plots of a survey at a glance: kinds by station, activity by hour, and when each camera was running.

import { $, fromTemplate, make } from "./dom.js";
import { counted, dayOf, millisecondsOf, momentOf, number, twoDigits } from "./words.js";

const kindName = (kind) => make("bdi", {}, kind);
const share = (part, whole) => `${whole ? (100 * part) / whole : 0}%`;

export function hourPlot(counts, noun) {
  const most = Math.max(...counts);
  const column = (count, hour) => {
    const hasNumber = count && (most < 100 || hour === counts.indexOf(most));
    const bar = make("i", { style: `height: ${share(count, most)}` }, hasNumber ? make("b", {}, number(count)) : "");
    const title = `${twoDigits(hour)}:00 to ${twoDigits(hour)}:59: ${counted(count, noun)}`;
    return make("li", { title }, bar, hour % 3 ? "" : make("span", {}, twoDigits(hour)));
  };
  return make("ol", { className: "hours" }, ...counts.map(column));
}

// A panel for each kind, with a bar for each station. Rates compare stations; without nights there are only counts.
function ratePanels(stations, kinds) {
  const size = ({ rate, records }) => rate ?? (stations.some(({ nights }) => nights) ? 0 : records);
  const most = Math.max(...kinds.flatMap(({ byStation }) => byStation.map(size)));
  const row = (entry) => {
    const guessed = entry.guessed ? `, ${number(entry.guessed)} guessed` : "";
    const rate =
      entry.rate === null ? "" : make("b", {}, `${entry.rate.toLocaleString("en", { maximumFractionDigits: 1 })} `);
    const width = (records) => `width: ${share((size(entry) * records) / (entry.records || 1), most)}`;
    const given = make("i", { style: width(entry.records - entry.guessed) });
    const rest = make("i", { className: "guess", style: width(entry.guessed) });
    const figures = make("span", {}, rate, `(${counted(entry.records, "record")}${guessed})`);
    return make("li", {}, make("bdi", {}, entry.station), make("span", { className: "track" }, given, rest), figures);
  };
  const panel = ({ kind, byStation }) =>
    make(
      "figure",
      { className: "panel" },
      make("h3", {}, kindName(kind)),
      make("ul", { className: "bars" }, ...byStation.map(row)),
    );
  return kinds.map(panel);
}

function runningRows(stations) {
  const times = stations.flatMap(({ periods }) => periods.flat()).sort();
  if (!times.length) return [];
  const [start, end] = [times[0], times.at(-1)].map(millisecondsOf);
  const bar = ([from, to]) => {
    const [left, width] = [millisecondsOf(from) - start, millisecondsOf(to) - millisecondsOf(from)];
    const style = `left: ${share(left, end - start)}; width: ${share(width, end - start)}`;
    return make("i", { style, title: `${momentOf(from)} to ${momentOf(to)}` });
  };
  const row = ({ name, periods, nights }) =>
    make(
      "li",
      {},
      make("bdi", {}, name),
      make("span", { className: "track" }, ...periods.map(bar)),
      make("span", {}, periods.length ? counted(nights, "night") : "no times"),
    );
  const ends = [times[0], times.at(-1)].map((time) =>
    make("span", {}, end - start < 2 * 86400e3 ? momentOf(time) : dayOf(time)),
  );
  return [
    ...stations.map(row),
    make("li", {}, make("span"), make("span", { className: "ends" }, ...ends), make("span")),
  ];
}

// `glance` is that of report/glance.py. With `only`, the other kinds are left out.
export function makeGlance({ stations, kinds, notes }, only = "") {
  const plots = fromTemplate("#glance");
  const chosen = kinds.filter(({ kind }) => !only || kind === only);
  const hours = ({ kind, byHour }) =>
    make("figure", { className: "panel" }, make("h3", {}, kindName(kind)), hourPlot(byHour, "record"));
  $(".notes", plots).append(
    ...notes.map((note) =>
      make("p", { className: "notice plain" }, `${note[0].toUpperCase()}${note.slice(1).replaceAll("`", "")}.`),
    ),
  );
  $(".rates .plots", plots).append(...ratePanels(stations, chosen));
  $(".by-hour .plots", plots).append(...chosen.filter(({ byHour }) => byHour).map(hours));
  $(".running .bars", plots).append(...runningRows(stations));
  for (const part of plots.querySelectorAll("section")) part.hidden = !$(".plots > *, .bars > *", part);
  return plots;
}
