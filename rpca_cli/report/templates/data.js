// The page's data, and putting it into words. The scripts share one scope, and this one comes first.
// Whatever came from the user's files enters the page through textContent only.

const $ = (selector, within = document) => within.querySelector(selector);
const fromTemplate = (id) => $(id).content.firstElementChild.cloneNode(true);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

async function unpack(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length).map((_, place) => text.charCodeAt(place));
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
}

const scene = JSON.parse($("#scene").textContent);
const pictures = JSON.parse($("#pictures").textContent);
const table = await unpack($("#table").textContent);
const frameCount = table.frame.length;
const events = table.events.map(([first, last, best]) => ({ first, last, best }));
const eventsInOrder = events.toSorted((one, other) => one.first - other.first);

const verdictOf = (row) => table.verdicts[table.verdict[row]];
const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const scoreOf = (row) => table.score[row].toFixed(2);

// Times are the camera's own, so the reader's time zone must not shift them.
const timeOf = (row) => Date.parse(`${table.time[row]}Z`);
const clockOf = (row) => table.time[row].slice(11, 19);
const DAY = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" });
const dayOf = (row) => (Number.isNaN(timeOf(row)) ? "" : DAY.format(timeOf(row)));
const momentOf = (row) => (dayOf(row) ? `${dayOf(row)}, ${clockOf(row)}` : `Frame ${number(row + 1)}`);

function duration(milliseconds) {
  const units = [["days", 86400e3], ["h", 3600e3], ["min", 60e3], ["s", 1e3]];
  const [unit, length] = units.find(([, length]) => milliseconds >= 2 * length) ?? [];
  return unit ? `${Math.round(milliseconds / length)} ${unit}` : "";
}

function findingOf(row) {
  const verdict = verdictOf(row);
  if (verdict !== "objects") return verdict.replace("-", " ");
  const share = table.fraction[row] < 0.001 ? "under 0.1" : (100 * table.fraction[row]).toFixed(1);
  return `${table.objects[row] ? counted(table.objects[row], "object") : "outliers"}, ${share}% of the frame`;
}

const factsOf = (row) => [momentOf(row), findingOf(row), `score ${scoreOf(row)}`].join(" · ");
