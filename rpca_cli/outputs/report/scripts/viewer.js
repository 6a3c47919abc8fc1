// The dialog that shows one frame, and stepping from it along the list that it was opened from.

import { $, $$, actOnKey, announce, clamp, deliberate, make, on } from "./dom.js";
import { alone, classOf, hasObjects, isProposed, neighbour, proposalOf, verdictOf } from "./frames.js";
import { KindPicker } from "./kindpicker.js";
import { labelItem, labelKeys, sayStillLoading, undoKey } from "./labelling.js";
import {
  adding,
  confirming,
  counting,
  judging,
  namesIn,
  namesOn,
  namesText,
  naming,
  removing,
  sayingNobody,
} from "./labels.js";
import { showMarks, toggleMarking } from "./marks.js";
import { remember } from "./place.js";
import { isPlaying, play, stopPlayer } from "./player.js";
import { source } from "./source.js";
import { isLoading, makeKinds, makeStage } from "./stage.js";
import { factsOf, findingOf, joined, momentOf, nameOf, number, scoreOf } from "./words.js";
import { isZoomed, showStage, toggleZoomOn, zoomOut } from "./zoom.js";

const NEIGHBOURS = 3;
const MOST_COUNT = 9999;
const [viewer, countField] = [$("#viewer"), $("#count")];
const picker = new KindPicker($(".picker", viewer), viewer, (kind, adds) => edit((adds ? adding : naming)(kind)));
let walk = { items: [] };
let walked = 0; // The place in `walk.items`.
let viewed = null; // The frame on show: that item's best, or one near it in time.
let layer = "outline";
let isWholeEvent = false;
let inTime = null; // The list of all frames, once one was opened from no other.

export const isViewerOpen = () => viewer.open;

// `list` has `items` and a `name`. It may have `moveTo`, which is told each place reached, and `follow`, which is
// told the last.
export function openViewer(list, place, { toName = false } = {}) {
  if (!viewer.open) {
    layer = "outline";
    zoomOut();
    if (history.state !== "viewer") history.pushState("viewer", ""); // Back closes the viewer.
    viewer.showModal();
    viewer.focus();
  }
  [walk, walked] = [list, place];
  walk.moveTo?.(place);
  remember({ viewer: walk.section?.id });
  const item = walk.items[place];
  if (item.number || walk !== inTime) isWholeEvent = Boolean(item.number);
  showFrame(item.best);
  for (const { best } of walk.items.slice(place + 1, place + 3)) preload(best);
  if (toName) picker.startTyping();
}

export async function openFrame(frame) {
  const { frames } = await source.table();
  inTime = { items: frames.map(alone), name: "in order of time" };
  isWholeEvent = false;
  openViewer(inTime, frames.indexOf(frame));
}

function preload(frame) {
  const src = source.pictureOf(frame, "large").frame;
  if (src) make("img", { src });
}

// The event of the frame on show, as the list has it: a later round of learning may have numbered it anew.
function viewedEvent() {
  const item = walk.items[walked];
  return item.number && item.frames.includes(viewed) ? item : viewed.event;
}

// What a label would go to. A frame that the user has just called empty is no longer part of its event.
function target() {
  const item = (isWholeEvent && viewedEvent()) || alone(viewed);
  const frames = item.frames.filter(hasObjects);
  return frames.length ? { ...item, frames, best: frames.includes(item.best) ? item.best : frames[0] } : item;
}

async function showFrame(frame) {
  stopPlayer();
  showPicture(frame);
  picker.reset();
  showCount();
  showMarks(frame);
  if (!viewer.contains(document.activeElement) || document.activeElement.disabled) viewer.focus();
  await source.surround(frame);
  if (viewed === frame) showAbout();
}

function showPicture(frame) {
  viewed = frame;
  showStage(makeStage(alone(frame), frame, isZoomed() ? "full" : "large"));
  showLayer();
  showAbout();
}

function showAbout() {
  const event = viewedEvent();
  const { original } = source.pictureOf(viewed);
  $("#viewer-name").textContent = nameOf(viewed);
  $("#viewer-time").textContent = viewed.fileTime
    ? `file dated ${viewed.fileTime.replace("T", " ")}`
    : momentOf(viewed.time);
  Object.assign($("#original"), { hidden: !original, href: original ?? "" });
  showPlace();
  $("#viewer-event").textContent = event ? eventText(event) : "Not in an event";
  $("#viewer-facts").textContent = joined(findingOf(viewed), scoreOf(viewed), viewed.reason);
  $("#viewer-facts").dataset.verdict = viewed.judged;
  $("#viewer-kinds").replaceChildren(makeKinds(target(), (name) => edit(removing(name))));
  showOffers();
  const near = Array.from({ length: 2 * NEIGHBOURS + 1 }, (_, at) => neighbour(viewed, at - NEIGHBOURS));
  $("#neighbours").replaceChildren(...near.map((frame) => (frame ? neighbourTile(frame, event) : make("span"))));
  const hasSeveral = event?.frames.length > 1;
  $("#play").disabled = !hasSeveral && !(viewed.video && original);
  $("#whole-event").disabled = !hasSeveral;
  $("#whole-event").setAttribute("aria-pressed", isWholeEvent && hasSeveral);
  $("#this-frame").setAttribute("aria-pressed", !(isWholeEvent && hasSeveral));
}

function showOffers() {
  const item = target();
  const isOpen = isProposed(item) && !namesOn(item.frames).some(([name]) => name);
  $("#confirm").hidden = !isOpen;
  $("#confirm bdi").textContent = `${namesText(proposalOf(item))}?`;
  $("#nobody").hidden = !item.frames.some((frame) => classOf(frame) === "person");
}

// The [kind, count] that the count's field is about: the kind that was given last.
function countedKind() {
  const names = new Map(namesOn(target().frames));
  const [name] = namesIn(viewed.given).at(-1) ?? [...names].at(-1) ?? [""];
  return [name, names.get(name) ?? null];
}

function showCount() {
  countField.value = countedKind()[1] ?? "";
}

function setCount(count) {
  edit(counting(countedKind()[0], clamp(Math.round(count || 0), 0, MOST_COUNT) || null, target()));
}

const changeCount = (by) => setCount(Math.max((countedKind()[1] ?? 1) + by, 1));
const confirm = () => isProposed(target()) && edit(confirming(proposalOf(target()), target()));

// Also for a list that has grown, or has more to say.
export function showPlace() {
  const isLast = walked === walk.items.length - 1;
  const place = `${number(walked + 1)} of ${number(walk.items.length)}${walk.hasMore ? " and more" : ""}`;
  $("#viewer-place").textContent = joined(place, walk.name, isLast && !walk.hasMore && "the last");
  $("#viewer-why").textContent = walk.note ?? walk.items[walked]?.why ?? "";
  $("#previous-item").disabled = walked === 0;
  $("#next-item").disabled = isLast;
}

function eventText({ number: eventNumber, frames }) {
  const at = frames.indexOf(viewed);
  const end = frames.length === 1 ? "" : at === 0 ? ", its first" : at === frames.length - 1 ? ", its last" : "";
  return `Event ${eventNumber} · frame ${number(at + 1)} of ${number(frames.length)}${end}`;
}

function neighbourTile(frame, event) {
  const tile = make("button", { className: "tile", onclick: () => stepTo(frame) }, makeStage(alone(frame)));
  const ends = [frame === event?.frames[0] && "first", frame === event?.frames.at(-1) && "last"].filter(Boolean);
  if (ends.length) tile.append(make("span", { className: "end" }, ends.length > 1 ? "only" : ends[0]));
  tile.classList.add(...ends);
  tile.classList.toggle("member", event?.frames.includes(frame) ?? false);
  tile.dataset.verdict = verdictOf(frame);
  tile.setAttribute("aria-current", frame === viewed);
  tile.setAttribute("aria-label", joined(factsOf(frame), ends.length && `${ends.join(" and ")} of the event`));
  return tile;
}

function showLayer() {
  const stage = $("#viewer-picture .stage");
  const isOffered = (wanted) => wanted === "outline" || $(`.${wanted}`, stage);
  const background = $(".background", stage);
  stage.dataset.layer = isOffered(layer) ? layer : "outline";
  if (layer === "background" && background && !background.src) {
    background.addEventListener("error", () => stage.isConnected && showLayer());
    background.src = background.dataset.src;
  }
  for (const button of $$(".layers button", viewer)) {
    button.disabled = !isOffered(button.value);
    button.setAttribute("aria-pressed", button.value === stage.dataset.layer);
  }
}

function flip(by) {
  const buttons = $$(".layers button:enabled", viewer);
  buttons.at((buttons.findIndex((button) => button.matches("[aria-pressed=true]")) + by) % buttons.length).click();
}

const step = (by) => openViewer(walk, clamp(walked + by, 0, walk.items.length - 1));

function stepTo(frame) {
  if (!frame) return;
  if (walk === inTime) walked = walk.items.findIndex(({ best }) => best === frame);
  showFrame(frame);
}

// Along a list of events, or else to the next event in time, from where the others follow in time.
async function stepToEvent(by) {
  if (walk.hasEvents) return step(by);
  const { frames, events } = await source.table();
  const [from, places] = [viewed.event?.best ?? viewed, new Map(frames.map((frame, row) => [frame, row]))];
  const isBeyond = ({ best }) => (places.get(best) - places.get(from)) * by > 0;
  const items = events.toSorted((one, other) => places.get(one.best) - places.get(other.best));
  const next = by > 0 ? items.findIndex(isBeyond) : items.findLastIndex(isBeyond);
  if (next >= 0 && viewer.open) openViewer({ items, name: "events in order of time", hasEvents: true }, next);
}

// The viewer stays, since a count or another kind may follow. False if the picture is not there to be seen yet.
function edit(change) {
  if (isLoading($("#viewer-picture .stage"))) {
    sayStillLoading();
    return false;
  }
  const [list, place, frame] = [walk, walked, viewed];
  labelItem(target(), change, () => {
    if (!viewer.open || list.items[place] === undefined) return list.follow?.(place);
    openViewer(list, place);
    if (frame !== viewed) showFrame(frame);
  });
  showCount();
  showOffers();
  return true;
}

// Occupied, empty and unsure are the last word on a frame or an event, so the viewer moves on.
function judge(change) {
  const [item, frame] = [target(), viewed];
  if (!edit(change)) return;
  // After one frame of an event, or a neighbour, the list's own item may still be to see to.
  const labelled = new Set(item.frames);
  const isDone = ({ frames }) => frames.every((one) => labelled.has(one));
  const current = walk.items[walked];
  if (!isDone(current)) {
    const left = current.frames.find((one) => !one.given.label);
    if (left || !current.frames.includes(frame)) return showFrame(left ?? current.best);
  }
  const next = walk.items.findIndex((one, at) => at > walked && !isDone(one));
  if (next >= 0) openViewer(walk, next);
  else if (walk.closesAtEnd) viewer.close();
}

function setScope(wholeEvent) {
  isWholeEvent = wholeEvent;
  showAbout();
  showCount();
}

function togglePlaying() {
  if (isPlaying()) showFrame(viewed);
  else if (!$("#play").disabled) play((viewedEvent() ?? alone(viewed)).frames, showPicture);
}

$("#previous-item").onclick = () => step(-1);
$("#next-item").onclick = () => step(1);
$("#previous-event").onclick = () => stepToEvent(-1);
$("#next-event").onclick = () => stepToEvent(1);
$("#this-frame").onclick = () => setScope(false);
$("#whole-event").onclick = () => setScope(true);
$("#play").onclick = togglePlaying;
$("#copy-name").onclick = () => navigator.clipboard.writeText(viewed.video || viewed.frame);
$("#close").onclick = () => viewer.close();
for (const button of $$(".layers button", viewer)) {
  button.onclick = () => {
    layer = button.value;
    showLayer();
  };
}
for (const button of $$("#label-buttons button")) {
  button.onclick = deliberate(() => {
    if (button.value === "occupied") picker.giveTyped();
    judge(judging(button.value));
  });
}
$("#confirm").onclick = confirm;
$("#nobody").onclick = () => edit(sayingNobody);
$("#mark").onclick = toggleMarking;
countField.onchange = () => setCount(countField.valueAsNumber);
countField.onkeydown = (event) => {
  if (!["Enter", "Escape"].includes(event.key)) return;
  event.preventDefault();
  viewer.focus();
};
// A button that was clicked would take Space and Enter for itself.
viewer.onclick = ({ target: clicked, detail }) => detail && clicked.closest("button") && viewer.open && viewer.focus();
on("swiped", step);
on("zoomed", () => isZoomed() && source.pictureOf(viewed).original && sharpen(viewed));

// The full picture takes the place of the smaller one once it is there.
function sharpen(frame) {
  const [shown, src] = [$("#viewer-picture .frame"), source.pictureOf(frame, "full").frame];
  if (shown) make("img", { src, onload: () => (shown.src = src) });
}

// On the document, since a key goes to the body after the element that had the focus is replaced.
document.addEventListener("keydown", (event) => {
  if (!viewer.open) return;
  actOnKey(event, {
    ...labelKeys({ judge, edit, name: (kind) => picker.give(kind) }),
    ...picker.keys(),
    ...undoKey,
    g: confirm,
    m: toggleMarking,
    Enter: deliberate(() =>
      target().frames.every(({ given }) => given.label) ? judge(({ given }) => given) : step(1),
    ),
    ArrowLeft: () => flip(-1),
    ArrowRight: () => flip(1),
    ArrowUp: () => step(-1),
    ArrowDown: () => step(1),
    PageUp: () => stepToEvent(-1),
    PageDown: () => stepToEvent(1),
    ",": () => stepTo(viewed.before),
    ".": () => stepTo(viewed.after),
    "+": () => changeCount(1),
    "-": () => changeCount(-1),
    " ": togglePlaying,
    w: () => setScope(!isWholeEvent),
    z: () => toggleZoomOn(viewed),
  });
});

viewer.onclose = () => {
  if (viewer.open) return; // Opened again before this event arrived.
  stopPlayer();
  if (history.state === "viewer") history.back();
  remember({ viewer: undefined });
  walk.follow?.(walked);
  announce("viewed", viewed);
};

addEventListener("popstate", () => history.state !== "viewer" && viewer.close());
