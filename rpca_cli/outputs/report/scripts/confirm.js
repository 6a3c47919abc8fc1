// The Kinds view of `rpca review`: a page of crops of one guessed kind. The user marks the wrong ones, may name them
// with a key, and confirms the rest with another.

import { Board } from "./board.js";
import { $, deliberate, fromTemplate, make, on } from "./dom.js";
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

  makeTile(item, at) {
    const tile = fromTemplate("#crop");
    const picture = $(".picture", tile);
    picture.append(makeStage(item, item.best, "crop"));
    picture.title = joined(`Event ${item.number}`, momentOf(item.best.time), nameOf(item.best));
    picture.onclick = ({ shiftKey }) => this.toggle(at, shiftKey);
    $(".open", tile).onclick = () => openViewer(this, at);
    sight.observe(tile);
    tile.onfocus = () => this.moveTo(at);
    return tile;
  }

  // A row for each kind on a crop, with its count.
  makeCounters(item, at) {
    return item.proposal.map(([name, count], row) => {
      const counter = fromTemplate("#counter");
      $("bdi", counter).textContent = item.proposal.length > 1 ? name : "";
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
    });
    const rest = this.rest().length;
    const confirms = `Confirm ${number(rest)} as ${this.group}`;
    const action = this.firstUnseen() ? "See the rest" : this.group && rest ? confirms : "Next page";
    $(".accept bdi", section).textContent = action;
    picker.field.placeholder = this.marked.size ? `Kind of the ${number(this.marked.size)} marked (K)` : "Kind (K)";
    $(".tools", section).hidden = !this.items.length;
    section.classList.toggle("unnamed", !this.group);
  }

  // With Shift, all from the cursor to there.
  toggle(at, isRange) {
    const span = isRange
      ? this.items.slice(Math.min(at, this.cursor), Math.max(at, this.cursor) + 1)
      : [this.items[at]];
    const marks = isRange || !this.marked.has(this.items[at]);
    for (const item of span) this.marked[marks ? "add" : "delete"](item);
    this.follow(at);
    this.drawPager();
  }

  // The count is stored with the kind, so a crop that has neither yet only shows it.
  recount(at, by, row = this.items[at].proposal.length - 1) {
    const item = this.items[at];
    item.proposal = item.proposal.map(([name, count], own) => [name, Math.max(count + by * (own === row), 1)]);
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

  takeKind(kind, adds) {
    this.labelChosen((item) => {
      const [others, own] = [item.proposal.filter(([name]) => name && name !== kind), new Map(item.proposal)];
      const count = own.get(kind) ?? (adds && others.length ? 1 : item.proposal[0][1]);
      item.proposal = [...(adds ? others : []), [kind, count]];
      return confirming(item.proposal, item);
    });
  }

  // A crop that the user cannot see is not confirmed. It is set aside with the marked ones, under "No guess".
  accept() {
    if (this.isTurning || this.items.some((item) => isLoading(this.stageOf(item)))) return sayStillLoading();
    if (this.firstUnseen()) return this.firstUnseen().scrollIntoView();
    const seen = this.group ? this.rest().filter((item) => hasPicture(this.stageOf(item))) : [];
    if (seen.length) this.store(seen, (item) => confirming(item.proposal, item));
    const aside = this.items.filter(lackOf).map(({ best }) => [best.id, this.group]);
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
const picker = new KindPicker($(".picker", section), section, (kind, adds) => board.takeKind(kind, adds));
let turn = 0;

// The server makes the next page, so it must have this one's labels first.
function turnAfterSaving(group, skipped) {
  board.isTurning = true;
  if (saving.isBusy) document.addEventListener("saved", () => turnTo(group, skipped), { once: true });
  else turnTo(group, skipped);
}

async function turnTo(wanted, skipped = 0) {
  const mine = ++turn;
  const size = matchMedia("(max-width: 700px)").matches ? 12 : 40;
  const asking = ask("crops", { group: wanted, skipped, size, aside: place.aside ?? [] });
  const { groups, group, tables, ...page } = await asking.finally(() => (board.isTurning = false));
  if (mine !== turn) return;
  const chip = ([name, events]) =>
    make(
      "button",
      { onclick: () => turnTo(name), ariaPressed: name === group },
      make("bdi", {}, titleOf(name)),
      make("b", {}, ` ${number(events)}`),
    );
  $(".groups", section).replaceChildren(...groups.map(chip));
  sight.disconnect();
  Object.assign(board, { group, skipped: page.skipped, marked: new Set() });
  board.list(
    tables.map((table) => absorb(table).events[0]),
    titleOf(group),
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
