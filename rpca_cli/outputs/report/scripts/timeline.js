// The timeline: frames in order from left to right. Where they outnumber the bars, a bar stands for several.

import { $, actOnKey, clamp, make, on } from "./dom.js";
import { hasObjects, isTrouble, verdictOf } from "./frames.js";
import { kindFilter } from "./kindfilter.js";
import { makeLegend, tally } from "./legend.js";
import { following } from "./stage.js";
import { openFrame } from "./viewer.js";
import { clockOf, dayOf, factsOf, joined, millisecondsOf, nameOf, number } from "./words.js";

const LABEL_SPACING = 150;
const plot = $("#plot");
const span = { first: 0, count: Infinity };
let frames = [];
let cursor = null;
let bars = [];

const narrowestBar = () => (matchMedia("(pointer: coarse), (max-width: 700px)").matches ? 24 : 6);
const mostBars = () => Math.max(1, Math.floor(plot.clientWidth / narrowestBar()));
const barOf = (row) => bars.findIndex((bar) => bar.first <= row && row < bar.end);

function gatherBars() {
  const [count, isChosen] = [Math.min(span.count, mostBars()), kindFilter()];
  const edge = (place) => span.first + Math.floor((place * span.count) / count);
  const merit = (frame) => frame.score + (hasObjects(frame) ? 2 : 0) + (isChosen(frame) ? 4 : 0);
  return Array.from({ length: count }, (_, place) => {
    const bar = { first: edge(place), end: edge(place + 1), best: edge(place), mean: 0 };
    for (let row = bar.first; row < bar.end; row++) {
      if (merit(frames[row]) > merit(frames[bar.best])) bar.best = row;
      bar.mean += frames[row].score / (bar.end - bar.first);
      if (isTrouble(frames[row])) bar.trouble ??= row;
      bar.time ||= frames[row].time;
    }
    return { ...bar, isChosen: isChosen(frames[bar.best]) };
  });
}

// A bar shows its best score faintly and its mean score solidly, and under the axis its first troubled frame.
function drawBar({ best, mean, trouble, isChosen }) {
  const bar = make("div", {
    className: isChosen ? "" : "dimmed",
    style: `--best: ${frames[best].score}; --mean: ${mean}`,
  });
  bar.dataset.verdict = hasObjects(frames[best]) ? "objects" : verdictOf(frames[best]);
  if (trouble !== undefined) bar.appendChild(make("i")).dataset.verdict = verdictOf(frames[trouble]);
  return bar;
}

// The date is given where it changes. Frames without a time of capture have no say in the labels.
function axisLabels() {
  const times = bars.map((bar) => bar.time).filter(Boolean);
  const elapsed = millisecondsOf(times.at(-1)) - millisecondsOf(times[0]);
  const stride = Math.ceil((LABEL_SPACING * bars.length) / plot.clientWidth);
  const ticks = [];
  let lastDay = "";
  for (let place = 0; place < bars.length; place += stride) {
    const time = bars.slice(place, place + stride).find((bar) => bar.time)?.time;
    let text = times.length ? "" : `frame ${number(bars[place].first + 1)}`;
    if (time) {
      const clock = clockOf(time).slice(0, elapsed < 600e3 ? 8 : 5);
      text = dayOf(time) === lastDay ? clock : elapsed > 10 * 86400e3 ? dayOf(time) : `${dayOf(time)}, ${clock}`;
      lastDay = dayOf(time);
    }
    const fits = place === 0 || ((bars.length - place) * plot.clientWidth) / bars.length > 6.5 * text.length;
    if (text && fits) ticks.push(make("span", { style: `left: ${(100 * place) / bars.length}%` }, text));
  }
  return ticks;
}

function showSpan(first = span.first, count = span.count) {
  if (!plot.clientWidth) return;
  span.count = clamp(Math.round(count), Math.min(mostBars(), frames.length), frames.length);
  span.first = clamp(Math.round(first), 0, frames.length - span.count);
  bars = gatherBars();
  const isWhole = span.count === frames.length;
  Object.assign($("#pan"), { hidden: isWhole, max: frames.length - span.count, value: span.first });
  $("#zoom-out").disabled = isWhole;
  $("#zoom-in").disabled = $("#several").hidden = bars.length === span.count;
  plot.replaceChildren(...bars.map(drawBar));
  $("#axis").replaceChildren(...axisLabels());
  showCursor();
}

function showCursor() {
  $(".cursor", plot)?.classList.remove("cursor");
  if (cursor !== null) plot.children[barOf(cursor)]?.classList.add("cursor");
}

function zoom(factor) {
  const centre = cursor !== null && barOf(cursor) >= 0 ? cursor : span.first + span.count / 2;
  const count = Math.max(span.count / factor, mostBars());
  showSpan(centre - count / 2, count);
}

function pointAt(row) {
  cursor = clamp(row, 0, frames.length - 1);
  const facts = joined(factsOf(frames[cursor]), nameOf(frames[cursor]));
  $("#pointed").textContent = facts;
  plot.setAttribute("aria-valuenow", cursor + 1);
  plot.setAttribute("aria-valuetext", facts);
  if (barOf(cursor) < 0) showSpan(cursor - span.count / 2);
  showCursor();
}

function rowUnder({ clientX, target }) {
  const { left, width } = plot.getBoundingClientRect();
  const bar = bars[clamp(Math.floor(((clientX - left) / width) * bars.length), 0, bars.length - 1)];
  return target.matches("i") ? bar.trouble : bar.best;
}

function showVerdicts() {
  if (!plot.clientWidth || !frames.length) return;
  $("#verdicts").replaceChildren(...makeLegend(tally(frames.map(verdictOf))));
  showSpan();
}

export function showTimeline(all) {
  if (span.count >= frames.length) span.count = Infinity;
  frames = all;
  $("#timeline").hidden = !frames.length;
  plot.setAttribute("aria-valuemax", frames.length);
  showVerdicts();
}

plot.onpointermove = (event) => pointAt(rowUnder(event));
plot.onclick = (event) => openFrame(frames[rowUnder(event)]);
plot.onfocus = () => cursor ?? pointAt(bars[0].best);
plot.onkeydown = (event) =>
  actOnKey(event, {
    ArrowLeft: () => pointAt(cursor - 1),
    ArrowRight: () => pointAt(cursor + 1),
    PageUp: () => pointAt(cursor - Math.ceil(span.count / 10)),
    PageDown: () => pointAt(cursor + Math.ceil(span.count / 10)),
    Home: () => pointAt(0),
    End: () => pointAt(frames.length - 1),
    Enter: () => openFrame(frames[cursor]),
    "+": () => zoom(4),
    "-": () => zoom(1 / 4),
  });
$("#zoom-in").onclick = () => zoom(4);
$("#zoom-out").onclick = () => zoom(1 / 4);
$("#pan").oninput = () => showSpan($("#pan").valueAsNumber);
new ResizeObserver(showVerdicts).observe(plot);
following(plot, showVerdicts);
on("viewed", (frame) => frames.includes(frame) && pointAt(frames.indexOf(frame)));
