// How many frames have each verdict. A frame has one verdict, so they add up to the number of frames.

import { make } from "./dom.js";
import { VERDICTS, number } from "./words.js";

function withVerdict(verdict, element) {
  element.dataset.verdict = verdict;
  return element;
}

export function makeLegend(counts) {
  const present = Object.keys(VERDICTS).filter((verdict) => counts[verdict]);
  const share = (verdict) => withVerdict(verdict, make("i", { style: `flex-grow: ${counts[verdict]}` }));
  const entry = (verdict) =>
    withVerdict(
      verdict,
      make("li", { className: "tag" }, make("b", {}, number(counts[verdict])), ` ${VERDICTS[verdict]}`),
    );
  return [
    make("div", { className: "share" }, ...present.map(share)),
    make("ul", { className: "legend" }, ...present.map(entry)),
  ];
}

export function tally(verdicts) {
  const counts = Object.fromEntries(Object.keys(VERDICTS).map((verdict) => [verdict, 0]));
  for (const verdict of verdicts) counts[verdict] += 1;
  return counts;
}
