// The choice of a kind or a class, which events, frames and activity all follow.

import { $, announce, make } from "./dom.js";
import { classOf, kindsOf } from "./frames.js";
import { rememberChoice } from "./place.js";

const select = $("#kind-filter");
const FACETS = { kind: kindsOf, class: (frame) => [classOf(frame)] };

export const chosenName = () => select.value.slice(select.value.indexOf(":") + 1);

// A test of a frame.
export function kindFilter() {
  const [facet, wanted] = [FACETS[select.value.split(":")[0]], chosenName()];
  return facet ? (frame) => facet(frame).includes(wanted) : () => true;
}

export function offerKinds(frames) {
  const groups = Object.entries(FACETS).map(([facet, of]) => {
    const names = [...new Set(frames.flatMap(of))].filter(Boolean).sort((one, other) => one.localeCompare(other));
    const options = names.map((text) => make("option", { value: `${facet}:${text}`, text }));
    return make("optgroup", { label: facet === "kind" ? "Kinds" : "Classes" }, ...options);
  });
  select.replaceChildren(select.options[0], ...groups.filter((group) => group.children.length));
  select.hidden = select.options.length === 1;
  select.value = "";
  rememberChoice(select, () => announce("filtered"));
}
