// The plots: totals over time, kinds by station, activity by hour, and when each camera was running.

import { $, fromTemplate, make } from "./dom.js";
import { page } from "./page.js";
import { ask } from "./server.js";
import { clockOf, counted, dayOf, millisecondsOf, momentOf, number, twoDigits } from "./words.js";

const COLOURS = 8;

const kindName = (kind) => make("bdi", {}, kind);
const share = (part, whole) => `${whole ? (100 * part) / whole : 0}%`;

function hourPlot(counts) {
  const most = Math.max(...counts);
  const column = (count, hour) => {
    const hasNumber = count && (most < 100 || hour === counts.indexOf(most));
    const bar = make("i", { style: `height: ${share(count, most)}` }, hasNumber ? make("b", {}, number(count)) : "");
    const title = `${twoDigits(hour)}:00 to ${twoDigits(hour)}:59: ${counted(count, "record")}`;
    return make("li", { title }, bar, hour % 3 ? "" : make("span", {}, twoDigits(hour)));
  };
  return make("ol", { className: "hours" }, ...counts.map(column));
}

// A panel for each kind, with a bar for each station. Rates compare stations; without nights there are only counts.
function ratePanels(stations, kinds) {
  const size = ({ rate, records }) => rate ?? (stations.some(({ nights }) => nights) ? 0 : records);
  const most = Math.max(...kinds.flatMap(({ byStation }) => byStation.map(size)));
  const row = (entry) => {
    const guessed = entry.guessed ? `, ${number(entry.guessed)} unconfirmed` : "";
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

// A stacked bar for each period. A row of `totals` has its period's `start`, a `kind` or `objectClass`, and a `count`.
export function showTotals(totals, per) {
  const nameOf = ({ kind, objectClass }) => kind || objectClass || "unnamed";
  const sum = (rows) => rows.reduce((all, { count }) => all + count, 0);
  const byName = [
    ...Map.groupBy(
      totals.filter(({ count }) => count),
      nameOf,
    ),
  ].sort((one, other) => sum(other[1]) - sum(one[1]));
  const colours = new Map(byName.map(([name], at) => [name, `--verdict: var(--series-${Math.min(at, COLOURS - 1)})`]));
  const periods = [...Map.groupBy(totals, ({ start }) => start)].filter(() => per).sort();
  const most = Math.max(...periods.map(([, rows]) => sum(rows)));
  const [first, last] = [periods[0]?.[0], periods.at(-1)?.[0]].map(millisecondsOf);
  const whenOf = (start) => (per.seconds < 86400 ? `${dayOf(start)}, ${clockOf(start).slice(0, 5)}` : dayOf(start));
  const span = last - first + 1000 * per.seconds;
  const bar = ([start, rows]) => {
    const parts = byName
      .map(([name]) => [name, sum(rows.filter((row) => nameOf(row) === name))])
      .filter(([, count]) => count);
    const title = `${whenOf(start)}: ${parts.map(([name, count]) => `${number(count)} ${name}`).join(", ") || 0}`;
    const style = `left: ${share(millisecondsOf(start) - first, span)}; width: ${share(1000 * per.seconds, span)}`;
    const part = ([name, count]) => make("i", { style: `${colours.get(name)}; height: ${share(count, most)}` });
    return make("li", { title, style }, ...parts.map(part));
  };
  const entry = ([name, rows]) =>
    make("li", { className: "tag", style: colours.get(name) }, make("b", {}, `${number(sum(rows))} `), kindName(name));
  $("#totals").hidden = !byName.length;
  $("#totals .over-time").hidden = !periods.length;
  $("#totals figcaption").textContent = `Individuals in each ${per.name}. The tallest bar has ${number(most)}.`;
  $("#totals ol").replaceChildren(...periods.map(bar));
  $("#totals .ends").replaceChildren(
    ...[periods[0], periods.at(-1)].map((one) => make("span", {}, one ? whenOf(one[0]) : "")),
  );
  $("#totals .legend").replaceChildren(...byName.map(entry));
}

// A stretch in which a camera could not see. In the review, the user can say that it could.
function pauseRow(pause, redraw) {
  const state = pause.isOverruled ? "Counts as effort, as you said." : "Does not count as effort.";
  const onclick = () =>
    ask("pauses", { camera: pause.camera, key: pause.key, counts: !pause.isOverruled }).then(redraw);
  const button = make("button", { onclick }, pause.isOverruled ? "Make it a pause again" : "The camera could see");
  const text = `: ${momentOf(pause.start)} to ${momentOf(pause.end)}. ${state}`;
  return make(
    "li",
    { className: "bar" },
    make("p", {}, make("b", {}, make("bdi", {}, pause.camera)), text),
    page.isLive ? button : "",
  );
}

// `load` gives the figures of report/glance.py. With `only`, the other kinds are left out.
export async function showGlance(element, load, only = "") {
  const { stations, kinds, pauses, notes, independence } = await load();
  const plots = fromTemplate("#glance");
  const chosen = kinds.filter(({ kind }) => !only || kind === only);
  const hours = ({ kind, byHour }) =>
    make("figure", { className: "panel" }, make("h3", {}, kindName(kind)), hourPlot(byHour));
  const together = Array.from({ length: 24 }, (_, hour) => chosen.reduce((all, { byHour }) => all + byHour[hour], 0));
  const isOnePlot = element.id === "camera-glance" && chosen.length > 1;
  const sentence = (note) => `${note[0].toUpperCase()}${note.slice(1).replaceAll("`", "")}.`;
  $(".notes", plots).append(...notes.map((note) => make("p", { className: "notice plain" }, sentence(note))));
  $(".independence", plots).textContent = independence;
  $(".rates .plots", plots).append(...ratePanels(stations, chosen));
  $(".by-hour .plots", plots).append(...(isOnePlot ? [{ kind: "All kinds", byHour: together }] : chosen).map(hours));
  $(".running .bars", plots).append(...runningRows(stations));
  $(".pauses ul", plots).append(...pauses.map((pause) => pauseRow(pause, () => showGlance(element, load, only))));
  for (const part of plots.querySelectorAll("section")) part.hidden = !$(".plots > *, ul > *", part);
  element.replaceChildren(plots);
}
