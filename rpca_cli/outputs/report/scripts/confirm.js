// The Kinds view of `rpca review`: a page of crops of one guessed kind, or with a row for each of several rare ones.
// The user marks the wrong ones, may name them with a key, and confirms the rest with another.

import { Board } from "./board.js";
import { $, $$, deliberate, fromTemplate, make, on } from "./dom.js";
import { absorb, lackOf } from "./frames.js";
import { KindPicker } from "./kindpicker.js";
import { saving, sayStillLoading, setLabels } from "./labelling.js";
import { confirming, labelText, namesOn, namesText } from "./labels.js";
import { place, remember } from "./place.js";
import { ask } from "./server.js";
import { hasPicture, isLoading, makeStage } from "./stage.js";
import { openViewer } from "./viewer.js";
import { counted, joined, momentOf, nameOf, number } from "./words.js";
import "./renaming.js";

const SEEN = 0.7;
const section = $("#kinds");
const titleOf = (group) => (group ? `${group}?` : "No guess");

// The kinds of several events, with their counts added up.
function totalText(items) {
  const totals = new Map();
  for (const [name, count] of items.flatMap(({ frames }) => namesOn(frames)))
    totals.set(name, (totals.get(name) ?? 0) + count);
  return totals.size ? `${namesText([...totals])}${items.length > 1 ? " in all" : ""}` : "";
}

// Changes an item's proposal to this kind, or `adds` the kind to it. It gives the edit that confirms the result.
const givingKind = (kind, adds) => (item) => {
  const [others, own] = [item.proposal.filter(([name]) => name && name !== kind), new Map(item.proposal)];
  const count = own.get(kind) ?? (adds && others.length ? 1 : item.proposal[0][1]);
  item.proposal = [...(adds ? others : []), [kind, count]];
  return confirming(item.proposal, item);
};

// Notes the crops that have been on the screen, above the status bar.
const sight = new IntersectionObserver(
  (entries) => {
    for (const { target, intersectionRatio } of entries) if (intersectionRatio >= SEEN) target.classList.add("seen");
    board.drawPager();
  },
  { threshold: SEEN, rootMargin: "0px 0px -48px" },
);

class CropBoard extends Board {
  hasEvents = true;
  closesAtEnd = true;
  marked = new Set();
  lastToggled = 0;

  get isMixed() {
    return this.items.some(({ group }) => group !== this.group);
  }

  makeTile(item, at) {
    const tile = fromTemplate("#crop");
    const picture = $(".picture", tile);
    picture.append(makeStage(item, item.best, "crop"));
    picture.title = joined(`Event ${item.number}`, momentOf(item.best.time), nameOf(item.best));
    picture.onclick = ({ shiftKey }) => this.toggle(at, shiftKey);
    $(".open", tile).onclick = () => openViewer(this, at);
    for (const button of $$(".add button", tile)) button.onclick = () => this.addClass(at, button.value);
    tile.classList.toggle("starts-row", item.group !== this.items[at - 1]?.group);
    sight.observe(tile);
    tile.onfocus = () => this.moveTo(at);
    return tile;
  }

  // A row for each kind on a crop, with its count.
  makeCounters(item, at) {
    return item.proposal.map(([name, count], row) => {
      const counter = fromTemplate("#counter");
      $("bdi", counter).textContent =
        item.group.includes(" and ") || item.proposal.length > 1 || this.isMixed ? name : "";
      $("b", counter).textContent = count;
      counter.classList.toggle("several", count > 1);
      $(".fewer", counter).onclick = () => this.recount(at, -1, row);
      $(".more", counter).onclick = () => this.recount(at, 1, row);
      return counter;
    });
  }

  drawPager() {
    [...this.tiles.children].forEach((tile, at) => {
      const item = this.items[at];
      $(".picture", tile).setAttribute("aria-pressed", this.marked.has(item));
      if (tile.counted !== item.proposal) $(".counters", tile).replaceChildren(...this.makeCounters(item, at));
      tile.counted = item.proposal;
      for (const button of $$(".add button", tile)) button.hidden = new Map(item.proposal).has(button.value);
    });
    const rest = this.rest().length;
    const isOther = ({ proposal }) => proposal.map(([name]) => name).join(" and ") !== this.group;
    const confirms = `Confirm ${number(rest)} as ${this.rest().some(isOther) ? "shown" : this.group}`;
    const action = this.firstUnseen() ? "See the rest" : this.group && rest ? confirms : "Next page";
    $(".accept bdi", section).textContent = action;
    picker.field.placeholder = this.marked.size ? `Kind of the ${number(this.marked.size)} marked (K)` : "Kind (K)";
    $(".tools", section).hidden = !this.items.length;
    section.classList.toggle("unnamed", !this.group);
  }

  // With Shift, all from the last one to there. The cursor cannot tell which that was, since it follows the mouse.
  toggle(at, isRange) {
    const from = isRange ? this.lastToggled : at;
    const span = this.items.slice(Math.min(at, from), Math.max(at, from) + 1);
    this.lastToggled = at;
    const marks = isRange || !this.marked.has(this.items[at]);
    for (const item of span) this.marked[marks ? "add" : "delete"](item);
    this.follow(at);
    this.drawPager();
  }

  // The count is stored with the kind, so a crop that has neither yet only shows it. Of several kinds, one that is
  // counted down to 0 goes.
  recount(at, by, row = this.items[at].proposal.length - 1) {
    const item = this.items[at];
    const counts = item.proposal.map(([name, count], own) => [name, count + by * (own === row)]);
    const left = counts.filter(([, count]) => count);
    if (left.length) item.proposal = left;
    if (!lackOf(item)) this.store([item], (one) => confirming(one.proposal, one));
    this.follow(at);
    this.drawPager();
  }

  rest() {
    return this.items.filter((item) => lackOf(item) && !this.marked.has(item));
  }

  firstUnseen() {
    return $(".crop:not(.seen)", this.tiles);
  }

  stageOf(item) {
    return $(".stage", this.tiles.children[this.items.indexOf(item)]);
  }

  store(items, editFor) {
    const edits = items.map((item) => [item.frames, editFor(item)]);
    const { group } = this;
    const say = () =>
      `${counted(items.length, "event")}: ${totalText(items) || labelText(items[0].frames) || "no label"}`;
    setLabels(edits, say, () => section.hidden || this.items.includes(items[0]) || turnAfterSaving(group));
  }

  // A key goes to the marked crops, or else to the one at the cursor.
  labelChosen(editFor, step = 1) {
    const chosen = this.marked.size ? [...this.marked] : [this.items[this.cursor]];
    if (chosen.some((item) => isLoading(this.stageOf(item)))) return sayStillLoading();
    this.store(chosen, editFor);
    this.follow(this.cursor + (this.marked.size ? 0 : step));
    this.marked.clear();
    this.drawPager();
  }

  label(edit, step) {
    this.labelChosen(() => edit, step);
  }

  giveKind(kind) {
    picker.give(kind);
  }

  // A person or a vehicle is the commonest thing to have been missed beside another, so each crop has buttons for them.
  addClass(at, name) {
    if (isLoading(this.stageOf(this.items[at]))) return sayStillLoading();
    this.store([this.items[at]], givingKind(name, true));
    this.follow(at);
  }

  // A crop that the user cannot see is not confirmed. It is set aside with the marked ones, under "No guess".
  accept() {
    if (this.isTurning || this.items.some((item) => isLoading(this.stageOf(item)))) return sayStillLoading();
    if (this.firstUnseen()) return this.firstUnseen().scrollIntoView();
    const seen = this.group ? this.rest().filter((item) => hasPicture(this.stageOf(item))) : [];
    if (seen.length) this.store(seen, (item) => confirming(item.proposal, item));
    const aside = this.items.filter(lackOf).map(({ best, group }) => [best.id, group]);
    if (this.group) remember({ aside: [...(place.aside ?? []), ...aside] });
    turnAfterSaving(this.group, this.group ? 0 : this.skipped + aside.length);
  }

  keys() {
    if (this.isTurning) return { a: sayStillLoading };
    if (!this.items.length) return {};
    return {
      ...super.keys(),
      PageUp: undefined,
      PageDown: undefined,
      ...picker.keys(),
      " ": () => this.toggle(this.cursor),
      "+": () => this.recount(this.cursor, 1),
      "-": () => this.recount(this.cursor, -1),
      g: deliberate(() => this.group && this.labelChosen((item) => confirming(item.proposal, item))),
    };
  }
}

export const board = new CropBoard(section, Infinity);
const picker = new KindPicker($(".picker", section), section, (kind, adds) =>
  board.labelChosen(givingKind(kind, adds)),
);
let turn = 0;

// The server makes the next page, so it must have this one's labels first.
function turnAfterSaving(group, skipped) {
  board.isTurning = true;
  if (saving.isBusy) document.addEventListener("saved", () => turnTo(group, skipped), { once: true });
  else turnTo(group, skipped);
}

async function turnTo(wanted, skipped = 0) {
  const mine = ++turn;
  const size = matchMedia("(max-width: 700px)").matches ? 12 : 56;
  const asking = ask("crops", { group: wanted, skipped, size, aside: place.aside ?? [] });
  const { groups, group, crops, ...page } = await asking.finally(() => (board.isTurning = false));
  if (mine !== turn) return;
  const chip = ([name, events]) =>
    make(
      "button",
      { onclick: () => turnTo(name), ariaPressed: crops.some((crop) => crop.group === name) },
      make("bdi", {}, titleOf(name)),
      make("b", {}, ` ${number(events)}`),
    );
  $(".groups", section).replaceChildren(...groups.map(chip));
  sight.disconnect();
  Object.assign(board, { group, skipped: page.skipped, marked: new Set(), lastToggled: 0 });
  board.list(
    crops.map((crop) => Object.assign(absorb(crop.table).events[0], { group: crop.group })),
    [...new Set(crops.map((crop) => titleOf(crop.group)))].join(", "),
    0,
  );
  remember({ group });
  picker.reset();
  if (section.hidden) return;
  section.focus({ preventScroll: true });
  $(".groups", section).scrollIntoView();
}

export const show = () => turnTo(place.group);
on("labelled", () => board.drawPager());
on("renamed", () => turnTo());
// A button that was clicked would take Space and Enter for itself.
section.onclick = ({ target, detail }) =>
  detail && target.closest(".tools button") && section.focus({ preventScroll: true });
