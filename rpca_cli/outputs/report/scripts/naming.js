// The viewer's fields for the kind and the count. The kind completes as one types.

import { $, clamp, deliberate, make } from "./dom.js";
import { knownKinds } from "./labelling.js";

const MOST_COUNT = 9999;
const [form, kindField, countField] = [$("#naming"), $("#kind"), $("#count")];
let guess = "";
let shown;
let give;

const folded = (text) => text.trim().toLocaleLowerCase();

export function showNaming({ best, frames }, giveLabel) {
  const { given } = frames.find((frame) => frame.given.kind || frame.given.count) ?? best;
  [guess, shown, give] = [best.guess, given, giveLabel];
  kindField.value = given.kind;
  countField.value = given.count ?? "";
  showChoices("");
}

// What the fields add to an `occupied` label. A kind that is known keeps its spelling. A field that was
// blank all along says nothing, so it does not remove what another tab has given meanwhile.
export function named() {
  const typed = kindField.value.trim();
  const kind = knownKinds().find((known) => folded(known) === folded(typed)) ?? typed;
  const count = clamp(Math.round(countField.valueAsNumber || 0), 0, MOST_COUNT) || null;
  return Object.fromEntries(Object.entries({ kind, count }).filter(([part, value]) => value || shown[part]));
}

export const startNaming = () => {
  kindField.focus();
  kindField.select();
};

// A count is saved at once, and the viewer stays, since more may follow.
const saveCount = () => give({ label: "occupied" }, { stays: true });

export function changeCount(by) {
  countField.value = clamp((named().count ?? 1) + by, 1, MOST_COUNT);
  saveCount();
}

countField.onchange = saveCount;

function showChoices(typed) {
  const choices = knownKinds().map((kind, place) => ({ kind, key: place < 9 ? String(place + 1) : "", text: kind }));
  if (guess) choices.unshift({ kind: guess, key: "G", text: `${guess}?` });
  const button = ({ kind, key, text }) => {
    const onclick = deliberate(() => give({ label: "occupied", kind }));
    const className = key === "G" ? "guess" : "";
    return make("button", { type: "button", className, onclick }, key && make("kbd", {}, key), make("bdi", {}, text));
  };
  $("#kind-choices").replaceChildren(...choices.filter(({ kind }) => folded(kind).includes(folded(typed))).map(button));
}

kindField.oninput = ({ inputType }) => {
  const typed = kindField.value;
  showChoices(typed);
  const starting = knownKinds().filter((kind) => kind.toLocaleLowerCase().startsWith(typed.toLocaleLowerCase()));
  if (inputType !== "insertText" || !starting.length || kindField.selectionStart < typed.length) return;
  const shortest = starting.sort((one, other) => one.length - other.length)[0];
  kindField.value = typed + shortest.slice(typed.length);
  kindField.setSelectionRange(typed.length, shortest.length);
};

form.onkeydown = (event) => {
  if (!event.target.matches("input") || event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
  event.preventDefault();
  $("#viewer").focus();
  if (event.key === "Enter") give({ label: "occupied" });
};
form.onsubmit = (event) => event.preventDefault();
