// Putting numbers, times and verdicts into words.

export const VERDICTS = {
  objects: "with objects",
  empty: "empty",
  unsure: "unsure",
  "camera-moved": "camera moved",
  obstructed: "obstructed",
  unreadable: "unreadable",
  skipped: "skipped",
};

export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const joined = (...parts) => parts.filter(Boolean).join(" · ");
export const percent = (share) => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
export const twoDigits = (value) => String(value).padStart(2, "0");

// Times are the camera's local ones, so the reader's time zone must not shift them.
const DAY = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" });
export const millisecondsOf = (time) => Date.parse(`${time}Z`);
export const dayOf = (time) => DAY.format(millisecondsOf(time));
export const clockOf = (time) => time.slice(11, 19);
export const momentOf = (time) => (time ? `${dayOf(time)}, ${clockOf(time)}` : "");
const minutesAndSeconds = (seconds) => `${Math.floor(seconds / 60)}:${twoDigits(Math.floor(seconds % 60))}`;

function duration(milliseconds) {
  const units = [
    ["days", 86400e3],
    ["h", 3600e3],
    ["min", 60e3],
    ["s", 1e3],
  ];
  const [unit, each] = units.find(([, size]) => milliseconds >= 2 * size) ?? [];
  return unit ? `${Math.round(milliseconds / each)} ${unit}` : "";
}

// A frame of a video goes by its file and its position in it.
export const nameOf = ({ frame, video, offset }) => (video ? `${video} at ${minutesAndSeconds(offset)}` : frame);
export const scoreOf = (frame) => `score ${frame.score.toFixed(2)}`;

// What the model found, whatever the label says.
export function findingOf({ judged, objects }) {
  const found = objects ? counted(objects, "object") : "";
  if (judged === "objects") return found || "objects";
  return [VERDICTS[judged], found].filter(Boolean).join(", ");
}

export const factsOf = (frame) => joined(momentOf(frame.time), findingOf(frame), scoreOf(frame));

export function lengthOf({ frames }) {
  const elapsed = millisecondsOf(frames.at(-1).time) - millisecondsOf(frames[0].time);
  return [counted(frames.length, "frame"), duration(elapsed)].filter(Boolean).join(" over ");
}

// How far the events are from being confirmed records.
export function progressText({ events, unnamed, uncounted }) {
  const lacks = (count, what) =>
    count && `${counted(count, "event")} still ${count === 1 ? "lacks" : "lack"} a ${what}.`;
  const lacking = [lacks(unnamed, "confirmed kind"), lacks(uncounted, "count")].filter(Boolean).join(" ");
  return lacking || (events ? "Every event has its kind and its count." : "");
}
