// The view of the model: its mean, its eigenimages, its spectrum and the settings.

import { $, make } from "./dom.js";
import { source } from "./source.js";
import { percent } from "./words.js";

const DECADES = 4;

const shareText = (share) => (share < 0.001 ? "<0.1%" : percent(share));

function figure(src, title, note = "") {
  return make("figure", {}, make("img", { src, alt: title }), make("figcaption", {}, make("b", {}, title), note));
}

function bar(share, place, shares) {
  const height = 1 + Math.log10(Math.max(share, 10 ** -DECADES)) / DECADES;
  const hasNumber = shares.length <= 16 || place === 0 || place % 8 === 7;
  const title = `Eigenimage ${place + 1}: ${shareText(share)}`;
  return make("li", { style: `height: ${100 * height}%`, title }, hasNumber ? make("span", {}, String(place + 1)) : "");
}

export async function show() {
  const { mean, eigenimages = [], shares = [], facts, note } = await source.model();
  const tiles = eigenimages.map((src, place) => figure(src, `Eigenimage ${place + 1}`, shareText(shares[place])));
  $("#model-note").textContent = note;
  $("#eigenimages").replaceChildren(...(mean ? [figure(mean, "Mean")] : []), ...tiles);
  $("#spectrum").hidden = !shares.length;
  $("#spectrum ol").replaceChildren(...shares.map(bar));
  $("#settings").replaceChildren(...facts.flatMap(([term, value]) => [make("dt", {}, term), make("dd", {}, value)]));
}
