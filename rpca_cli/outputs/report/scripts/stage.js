// A frame on show: its three layers, and what is known of its label and its kind.

import { $, $$, fromTemplate, make, on } from "./dom.js";
import { classOf, hasObjects, isCorrected, verdictOf } from "./frames.js";
import { labelText, namesOn, namesText } from "./labels.js";
import { source } from "./source.js";

const NOTES = {
  found: "",
  unverified: "This file has changed or been copied since, so it may not be the picture that was judged",
  gone: "This frame is no longer on disk",
  replaced: "This frame's file now holds another picture",
  missing: "This frame is no longer on disk, or its file now holds another picture",
  unreadable: "This file could not be read",
  "left-out": "This frame's picture was left out, to keep the page small",
  omitted: "This frame may show a person, so its picture was left out",
};
const MARKS = { unsaved: "…", unsure: "?", corrected: "✎", confirmed: "✓" };

const boxPath = (boxes) => boxes.map(([x, y, width, height]) => `M${x} ${y}h${width}v${height}h${-width}z`).join("");

const drawBoxes = (group, boxes) => $$("path", group).forEach((path) => path.setAttribute("d", boxPath(boxes)));

// Without its frame a stage is hatched and has a note, so that it never looks like an empty scene.
export function makeStage(item, frame = item.best, size = "small") {
  const stage = fromTemplate("#stage");
  const picture = source.pictureOf(frame, size);
  const [height, width] = frame.size;
  const lacking = {
    frame: () => {
      stage.classList.add("missing");
      $(".caption", stage).textContent = NOTES[picture.frame ? "missing" : picture.status];
    },
    outline: () => drawBoxes($(".boxes", stage), frame.boxes),
  };
  $(".caption", stage).textContent = NOTES[picture.status];
  for (const layer of ["frame", "background", "outline"]) {
    const image = $(`.${layer}`, stage);
    image.onerror = () => {
      image.remove();
      lacking[layer]?.();
    };
    if (!picture[layer]) image.onerror();
    // A background is drawn on demand.
    else if (layer === "background") image.dataset.src = picture[layer];
    else image.src = picture[layer];
  }
  $("svg", stage).setAttribute("viewBox", `0 0 ${width} ${height}`);
  if (frame.isReboxed) lacking.outline();
  drawBoxes($(".near-misses", stage), frame.nearMisses);
  return following(stage, () => {
    showBadge($(".badge", stage), item);
    for (const element of [stage, stage.closest(".tile")]) element?.setAttribute("data-verdict", verdictOf(frame));
  });
}

export const hasPicture = (stage) => $(".frame", stage)?.naturalWidth > 0;
export const isLoading = (stage) => !hasPicture(stage) && !stage.matches(".missing");

// Calls `show` now, and whenever a label changes while the element is in the page.
export function following(element, show) {
  element.classList.add("following");
  element.showLabels = show;
  show();
  return element;
}

on("labelled", () => $$(".following").forEach((element) => element.showLabels()));

function showBadge(badge, { frames }) {
  const labelled = frames.filter((frame) => frame.given.label);
  if (!labelled.length) return badge.replaceChildren();
  const { given } = labelled[0];
  const settled = given.label === "unsure" ? "unsure" : labelled.some(isCorrected) ? "corrected" : "confirmed";
  const state = frames.some((frame) => frame.unsaved) ? "unsaved" : settled;
  const isUniform = frames.every((frame) => frame.given.label === given.label);
  badge.dataset.state = state;
  badge.textContent = `${MARKS[state]} ${isUniform ? labelText(frames) : `${labelled.length} of ${frames.length} labelled`}`;
}

// The kinds that the user gave, or else the guess with its own confidence; then the class. With `remove`, what the
// user gave is a button that takes it back.
export function makeKinds({ frames, best }, remove) {
  const chips = make("span", { className: "kinds" });
  const chip = (className, title, text) => make("bdi", { className, title }, text);
  const givenChip = ([name, count]) => {
    const text = namesText([[name, count]]);
    if (!remove) return chip("kind given", "The kind that you gave", text);
    return make(
      "button",
      { className: "kind given", title: "Take it back", onclick: () => remove(name) },
      make("bdi", {}, text),
    );
  };
  return following(chips, () => {
    const occupied = frames.filter(hasObjects);
    const given = new Map(namesOn(occupied).filter(([name]) => name));
    const guessed = [best, ...occupied].find((frame) => hasObjects(frame) && frame.guesses.length);
    const objectClass = occupied.map(classOf).includes("person") ? "person" : classOf(best);
    chips.replaceChildren(...[...given].map(givenChip));
    if (guessed && !given.size) {
      const text = `${guessed.guesses.join(", ")}? ${Math.round(100 * guessed.confidence)}%`;
      chips.append(chip("kind guess", "A guess, and how sure it is", text));
    }
    if (objectClass && !given.has(objectClass)) chips.append(chip("class", "Class", objectClass));
  });
}
