// The map of where things appear: in how many frames each spot lay in an object's box.

import { $ } from "./dom.js";
import { counted } from "./words.js";

const WIDTH = 240;
// From the least to the most, as in the legend's gradient in charts.css.
const COLOURS = [
  [106, 23, 110],
  [188, 55, 84],
  [243, 120, 25],
  [252, 255, 164],
];

// Marks each box's four corners and sums once, so that a box costs the same whatever its area.
function countBoxes(frames, height) {
  const stride = WIDTH + 1;
  const counts = new Int32Array(stride * (height + 1));
  for (const { boxes, size } of frames) {
    for (const [x, y, across, down] of boxes) {
      const [left, right] = [
        Math.floor((x * WIDTH) / size[1]),
        Math.min(WIDTH, Math.ceil(((x + across) * WIDTH) / size[1])),
      ];
      const [top, bottom] = [
        Math.floor((y * height) / size[0]),
        Math.min(height, Math.ceil(((y + down) * height) / size[0])),
      ];
      counts[top * stride + left] += 1;
      counts[top * stride + right] -= 1;
      counts[bottom * stride + left] -= 1;
      counts[bottom * stride + right] += 1;
    }
  }
  for (let at = 0; at < counts.length; at++) if (at % stride) counts[at] += counts[at - 1];
  for (let at = stride; at < counts.length; at++) counts[at] += counts[at - stride];
  return counts.filter((_, at) => at % stride < WIDTH && at < stride * height);
}

function colourOf(share) {
  const place = share * (COLOURS.length - 1);
  const [low, high] = [COLOURS[Math.floor(place)], COLOURS[Math.ceil(place)]];
  return [...low.map((value, channel) => value + (high[channel] - value) * (place % 1)), 255 * (0.4 + 0.45 * share)];
}

export function showHeat(frames, size) {
  const boxed = frames.filter(({ boxes }) => boxes.length);
  $("#where").hidden = !boxed.length;
  if (!boxed.length) return;
  const height = Math.max(1, Math.round((WIDTH * size[0]) / size[1]));
  const counts = countBoxes(boxed, height);
  const peak = counts.reduce((most, count) => Math.max(most, count));
  const image = new ImageData(WIDTH, height);
  counts.forEach((count, at) => count && image.data.set(colourOf((count - 1) / (peak - 1 || 1)), 4 * at));
  Object.assign($("#where canvas"), { width: WIDTH, height }).getContext("2d").putImageData(image, 0, 0);
  $("#peak").textContent = counted(peak, "frame");
}
