// Correcting the name of a kind, in every frame of every camera.

import { $, announce, make, on } from "./dom.js";
import { knownKinds } from "./labelling.js";
import { poll } from "./served.js";
import { ask } from "./server.js";

const form = $("#renaming");
const { old: choice, name: field, send: button } = form.elements;

function showKinds() {
  const kinds = knownKinds();
  form.hidden = !kinds.length;
  if (String(kinds) === String([...choice.options].map(({ value }) => value))) return;
  choice.replaceChildren(...kinds.map((kind) => make("option", { text: kind, value: kind })));
}

form.oninput = () => {
  const isKnown = (kind) =>
    kind !== choice.value && kind.toLocaleLowerCase() === field.value.trim().toLocaleLowerCase();
  button.textContent = knownKinds().some(isKnown) ? "Merge the two kinds" : "Rename";
};

form.onsubmit = async (event) => {
  event.preventDefault();
  await ask("rename", { old: choice.value, new: field.value });
  field.value = "";
  form.oninput();
  await poll();
  announce("renamed");
};

on("state", showKinds);
showKinds();
