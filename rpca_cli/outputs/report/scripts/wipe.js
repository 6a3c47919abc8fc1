// "Can I wipe the card?": what `rpca verify` finds, and what a random sample says of the unreviewed empty frames.

import { $, make, on } from "./dom.js";
import { absorb, alone } from "./frames.js";
import { saving } from "./labelling.js";
import { ask } from "./server.js";
import { isViewerOpen, openViewer, showPlace } from "./viewer.js";
import { counted, momentOf, number, percent } from "./words.js";

const [WHILE_READING, WHILE_SHOWN] = [250, 1500];
const section = $("#wipe");
const walk = { items: [], name: "the random sample", closesAtEnd: true };
let turn = 0;

function boundText({ unreviewed, seen, bound }) {
  const frames = counted(unreviewed, "unreviewed empty frame");
  if (!unreviewed) return "Every empty frame on the card has been reviewed.";
  if (!seen) return `Nobody has looked at the ${frames} yet.`;
  const most = `${number(bound)} of the ${frames} (${percent(bound / unreviewed)})`;
  return `With 95% confidence, at most ${most} ${bound === 1 ? "is" : "are"} occupied.`;
}

// The frames to look at next follow those that the user has reached.
function showSample(sample) {
  const { seen, found, uncovered, goals, bound } = sample;
  const listed = isViewerOpen() ? walk.items : [];
  const isNew = (frame) => !frame.given.label && !listed.some(({ best }) => best === frame);
  const next = sample.tables.map((table) => absorb(table).frames[0]);
  Object.assign(walk, { items: [...listed, ...next.filter(isNew).map(alone)], hasMore: sample.hasMore });
  $("#bound").textContent = walk.note = boundText(sample);
  $("#sample-check").className = bound ? "caution" : "";
  $("#sampled").textContent = [
    seen &&
      `You have seen ${counted(seen, "frame")} of the sample, ${found ? `${number(found)} of them not` : "all"} empty.`,
    uncovered &&
      `${counted(uncovered, "frame")} became empty after it was drawn. They count as occupied, and come first.`,
  ]
    .filter(Boolean)
    .join(" ");
  const goal = ({ more, bound: then }) =>
    make("li", {}, make("b", {}, `${number(more)} more`), `, if all are empty: at most ${number(then)} left`);
  $("#goals").replaceChildren(...goals.map(goal));
  Object.assign($("#look"), { hidden: !bound, textContent: seen ? "Look at more" : "Look at a random sample" });
  $("#redraw").hidden = !uncovered;
  if (isViewerOpen()) showPlace();
}

function showFiles({ copied, empty, passedOver, atRisk, risks }) {
  const risk = ([path, reason]) =>
    make("li", {}, make("b", {}, make("bdi", {}, path)), `: ${reason.replaceAll("`", "")}`);
  $("#files-check").className = atRisk ? "caution" : "";
  $("#files").textContent = atRisk ? `Wiping would lose ${counted(atRisk, "file")}.` : "Every file is accounted for.";
  $("#safe").textContent =
    `With a verified copy elsewhere: ${number(copied)}. Judged empty: ${number(empty)}. ` +
    `Holding no picture, such as the camera's settings: ${number(passedOver)}.`;
  $("#risks").replaceChildren(...risks.map(risk));
  if (atRisk > risks.length) $("#risks").append(make("li", {}, "rpca verify --json lists the others."));
}

function answerTo({ lookedAt, progress: [done, total], error, atRisk, sample }) {
  if (!lookedAt)
    return ["", total ? `Reading the card and its copies: ${number(done)} of ${number(total)}…` : "Checking…"];
  if (error) return ["no", `No: ${error}.`];
  if (atRisk) return ["no", `Not yet: ${counted(atRisk, "file")} on the card would be lost.`];
  if (!sample.bound) return ["yes", "Yes. Every kept file is copied, and no occupied frame should be left."];
  if (!sample.seen) return ["no", "Not yet: look at a random sample of the empty frames."];
  if (2 * sample.bound > sample.unreviewed) return ["no", "Not yet: the sample says too little so far."];
  return ["maybe", `Yes, if you can accept losing up to ${counted(sample.bound, "occupied frame")}.`];
}

function showAnswer(tone, text) {
  $("#answer").dataset.answer = tone;
  if ($("#answer").textContent !== text) $("#answer").textContent = text; // A screen reader would repeat it.
}

function showCard(card) {
  const when = card.lookedAt ? ` It was last read on ${momentOf(card.lookedAt)}.` : "";
  $("#card").textContent = card.cards.length ? `The card is ${card.cards.join(", ")}.${when}` : "";
  $("#wipe .checks").hidden = !card.lookedAt || Boolean(card.error);
  showFiles(card);
  if (card.sample) showSample(card.sample);
  showAnswer(...(saving.isBusy ? ["", "Saving your labels…"] : answerTo(card)));
}

// It keeps asking while the view is on show, so that no Yes outlasts the card or the server.
async function watch(request = {}) {
  const mine = ++turn;
  if (section.hidden) return;
  const card = await ask("card", request).catch((error) => error);
  if (mine !== turn) return;
  if (card instanceof Error) showAnswer("no", `No answer: ${card.message}.`);
  else showCard(card);
  setTimeout(() => mine === turn && watch(), card.lookedAt === null ? WHILE_READING : WHILE_SHOWN);
}

async function look(draws) {
  await watch({ draws });
  if (walk.items.length) openViewer(walk, 0);
}

export function show() {
  showAnswer("", "Checking…");
  $("#wipe .checks").hidden = true;
  return watch({ rereads: true });
}

$("#reread").onclick = show;
$("#look").onclick = () => look("if needed");
$("#redraw").onclick = () => look("anew");
on("saved", () => watch());
