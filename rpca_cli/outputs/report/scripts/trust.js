// "Can I trust it?": what went unseen or looks wrong, the closest calls, and the troubled frames.

import { $, make } from "./dom.js";
import { alone, byScore, isTrouble, verdictOf } from "./frames.js";
import { tally } from "./legend.js";
import { source } from "./source.js";
import { makeTile } from "./tiles.js";
import { openViewer } from "./viewer.js";
import { VERDICTS, counted, nameOf, number } from "./words.js";

const CLOSE_CALLS = 6;
// Of each verdict: a month of fog must not crowd out the one file that did not open.
const MOST_LISTED = 200;

function findings(frames) {
  const counts = tally(frames.map(verdictOf));
  const unjudged = counts.unreadable + counts.skipped;
  const untimed = frames.filter((frame) => !frame.time && !["unreadable", "skipped"].includes(frame.judged)).length;
  const cautions = [
    unjudged && `${counted(unjudged, "frame")} could not be judged, so anything there went unseen.`,
    counts.unsure &&
      `${counted(counts.unsure, "frame")} may hold something: unsure frames are kept, and are in no event.`,
    counts.obstructed && `The lens was covered, fogged or blinded in ${counted(counts.obstructed, "frame")}.`,
    counts["camera-moved"] &&
      `The camera moved (${counted(counts["camera-moved"], "frame")}). The heat map mixes its views.`,
    untimed &&
      `${counted(untimed, "frame")} without a time of capture: the files' times may be only those of copying, ` +
        "so they are shown in order.",
    counts.objects >= 20 &&
      counts.objects > 9 * counts.empty &&
      "Nearly every frame has objects. If the scene is not that busy, label a few false alarms empty.",
  ];
  const items = cautions.filter(Boolean).map((text) => make("li", { className: "caution" }, text));
  return unjudged || !frames.length ? items : [make("li", {}, "Every frame was read and judged."), ...items];
}

function showCloseCalls(section, frames, name) {
  const list = { items: frames.map(alone), name: `${name}, most doubtful first` };
  const tile = (item, at) => makeTile(item, () => openViewer(list, at));
  section.hidden = !frames.length;
  $(".board", section).replaceChildren(...list.items.slice(0, CLOSE_CALLS).map(tile));
  $(".bar button", section).textContent = `Go through ${frames.length > 1 ? `all ${number(frames.length)}` : "it"}`;
  $(".bar button", section).onclick = () => openViewer(list, 0);
}

function showTroubled(frames) {
  const seen = {};
  const listed = frames.filter((frame) => (seen[frame.judged] = (seen[frame.judged] ?? 0) + 1) <= MOST_LISTED);
  const list = { items: listed.map(alone), name: "troubled frames" };
  const row = (frame, at) => {
    const link = make(
      "button",
      { className: "link", onclick: () => openViewer(list, at) },
      make("bdi", {}, nameOf(frame)),
    );
    const item = make(
      "li",
      {},
      make("span", { className: "tag" }, VERDICTS[verdictOf(frame)]),
      link,
      make("span", {}, frame.reason),
    );
    item.dataset.verdict = verdictOf(frame);
    return item;
  };
  $("#troubled").hidden = !frames.length;
  $("#troubled ul").replaceChildren(...listed.map(row));
  $("#unlisted").textContent =
    frames.length > listed.length ? `${number(frames.length - listed.length)} more are under Frames.` : "";
}

export async function show({ frames }) {
  const unlabelled = (verdict) =>
    frames.filter((frame) => !frame.given.label && !frame.isSilenced && frame.judged === verdict).sort(byScore);
  showCloseCalls($("#doubtful-empty"), unlabelled("empty"), "empty");
  showCloseCalls($("#doubtful-objects"), unlabelled("objects").reverse(), "with objects");
  showTroubled(frames.filter(isTrouble));
  const warned = (text) => make("li", { className: "caution" }, make("b", {}, "Warning: "), text);
  $("#findings").replaceChildren(...(await source.warnings()).map(warned), ...findings(frames));
}
