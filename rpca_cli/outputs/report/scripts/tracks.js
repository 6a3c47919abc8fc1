// The tracks over the scene, and a line that the user draws across them to count what crosses it.

import { $, draw, make, pointIn } from "./dom.js";
import { page } from "./page.js";
import { ask } from "./server.js";
import { counted, joined, number } from "./words.js";

const svg = $("#where svg");
const SHORTEST_LINE = 0.02;
let command = "";
let asked = 0;

// A track has `path`, its places in turn as x, y, x, y. A dot marks where it ended.
export function showTracks(tracks, counts) {
  const [height, width] = counts.size;
  const shapes = tracks.flatMap(({ path }) => [
    draw("polyline", { points: path.join(" ") }),
    draw("circle", { cx: path.at(-2), cy: path.at(-1), r: width / 250 }),
  ]);
  command = counts.command;
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.classList.toggle("drawable", tracks.length > 0);
  $(".tracks", svg).replaceChildren(...shapes);
  $("#tracks-note").textContent = tracks.length
    ? `${counted(tracks.length, "track")}${counts.hasMore ? ", a sample of all" : ""}. Drag a line across them to count what crosses it.`
    : "There are no tracks. Objects are followed only through frames that are seconds apart.";
}

function showLine(line) {
  ["x1", "y1", "x2", "y2"].forEach((name, at) => $("line", svg).setAttribute(name, line[at]));
}

async function countAcross(line) {
  const mine = ++asked;
  $("#line-command").textContent = `${command} --line ${line}`;
  $("#line").hidden = false;
  $("#crossings").replaceChildren();
  if (!page.isLive) return;
  const rows = await ask(`crossings?line=${line}`);
  const row = ({ direction, kind, objectClass, count }) =>
    make("li", {}, make("b", {}, number(count)), make("bdi", {}, ` ${joined(kind || objectClass, direction)}`));
  if (mine === asked)
    $("#crossings").replaceChildren(...(rows.length ? rows.map(row) : [make("li", {}, "Nothing crossed it.")]));
}

svg.onpointerdown = (press) => {
  if (press.button || !svg.matches(".drawable")) return;
  const lineTo = (pointer) => [...pointIn(svg, press), ...pointIn(svg, pointer)];
  svg.setPointerCapture(press.pointerId);
  svg.onpointermove = (move) => showLine(lineTo(move));
  svg.onpointerup = (release) => {
    svg.onpointermove = svg.onpointerup = null;
    const line = lineTo(release);
    showLine(line);
    $("#line").hidden = true;
    if (Math.hypot(line[2] - line[0], line[3] - line[1]) > SHORTEST_LINE * svg.viewBox.baseVal.width) countAcross(line);
  };
};
$("#copy-command").onclick = () => navigator.clipboard.writeText($("#line-command").textContent);
