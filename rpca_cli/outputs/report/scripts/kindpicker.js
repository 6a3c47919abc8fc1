// Choosing a kind, by typing it or by its button or key. The choices narrow as one types, and Tab takes the first.

import { $, make, on } from "./dom.js";
import { knownKinds } from "./labelling.js";
import { CLASSES } from "./labels.js";

const folded = (text) => text.trim().replace(/\s+/g, " ").toLocaleLowerCase();

export class KindPicker {
  // `take` gets the kind, and whether it is to join those that are there. `home` gets the focus after typing.
  constructor(element, home, take) {
    Object.assign(this, { home, take, field: $(".kind-field", element), also: $(".also", element) });
    this.choices = $(".choices", element);
    this.field.oninput = () => this.showChoices();
    this.field.onkeydown = (event) => this.typed(event);
    this.also.onclick = () => this.setAdding(!this.adds);
    on("state", () => this.showChoices());
  }

  keys() {
    return { k: () => this.startTyping(), s: () => this.setAdding(!this.adds) };
  }

  startTyping() {
    this.field.focus();
  }

  setAdding(adds) {
    this.adds = adds;
    this.also.setAttribute("aria-pressed", adds);
  }

  reset() {
    this.field.value = "";
    this.setAdding(false);
    this.showChoices();
  }

  give(kind) {
    this.take(kind, this.adds);
    this.reset();
  }

  // A kind that is known keeps its spelling. Any other text is a new kind, even if a known one starts with it.
  giveTyped() {
    const typed = this.field.value.trim().replace(/\s+/g, " ");
    if (typed) this.give([...CLASSES, ...knownKinds()].find((kind) => folded(kind) === folded(typed)) ?? typed);
  }

  matches() {
    const numbered = knownKinds().map((kind, place) => [kind, place < 9 ? String(place + 1) : ""]);
    const all = [...numbered, ...CLASSES.map((name) => [name, name[0].toUpperCase()])];
    return all.filter(([kind]) => folded(kind).includes(folded(this.field.value)));
  }

  // A button that was replaced between the press and the release would lose its click.
  showChoices() {
    const matches = this.matches();
    if (this.shown === JSON.stringify(matches)) return;
    this.shown = JSON.stringify(matches);
    const button = ([kind, key]) =>
      make("button", { onclick: () => this.give(kind) }, key && make("kbd", {}, key), make("bdi", {}, kind));
    this.choices.replaceChildren(...matches.map(button));
  }

  typed(event) {
    const [first] = this.matches()[0] ?? [];
    const completes = event.key === "Tab" && this.field.value && first && first !== this.field.value;
    if (event.isComposing || !(completes || ["Enter", "Escape"].includes(event.key))) return;
    event.preventDefault();
    if (completes) return void (this.field.value = first);
    if (event.key === "Enter") this.giveTyped();
    this.reset();
    this.home.focus({ preventScroll: true });
  }
}
