// "Can I wipe the card?": what a random sample says of the unreviewed empty frames, and whether the rest is copied.

import { $, make, on } from "./dom.js";
import { absorb, alone } from "./frames.js";
import { ask } from "./server.js";
import { isViewerOpen, openViewer, showPlace } from "./viewer.js";
import { counted, number, percent } from "./words.js";

const section = $("#wipe");
const walk = { items: [], name: "the random sample", closesAtEnd: true };
let sample = null;
let copies = null;
let turn = 0;

const unreviewedText = () => counted(sample.unreviewed, "unreviewed empty frame");

function boundText() {
  if (!sample.unreviewed) return "Every empty frame on the card has been reviewed.";
  if (!sample.seen) return `Nobody has looked at the ${unreviewedText()} yet.`;
  const most = `${number(sample.bound)} of the ${unreviewedText()} (${percent(sample.bound / sample.unreviewed)})`;
  return `With 95% confidence, at most ${most} ${sample.bound === 1 ? "is" : "are"} occupied.`;
}

function showSample() {
  const { seen, found, uncovered, goals, bound } = sample;
  $("#card").textContent = `The card is ${sample.inputs.join(", ")}`;
  $("#wipe .checks").hidden = !sample.isThere;
  $("#bound").textContent = walk.note = boundText();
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
  showAnswer();
}

function showCopies() {
  const { kept, unchecked, lacking, lackingNames, unjudged, unjudgedNames } = copies;
  const names = (some, count) =>
    some
      .map((text) => make("li", {}, make("bdi", {}, text)))
      .concat(count > some.length ? make("li", {}, `and ${number(count - some.length)} more`) : []);
  $("#copies").textContent = unchecked
    ? `Reading the copies: ${number(kept - unchecked)} of ${number(kept)}…`
    : lacking
      ? `${number(lacking)} of the ${counted(kept, "kept file")} ${lacking === 1 ? "has" : "have"} no verified copy.`
      : kept
        ? `Every kept file has a verified copy: ${number(kept)} in all.`
        : "There is no file on the card to keep.";
  $("#copies-check").className = lacking || unchecked ? "caution" : "";
  $("#remedy").hidden = !lacking;
  $("#lacking").replaceChildren(...names(lackingNames, lacking));
  $("#judged").textContent = unjudged
    ? `${counted(unjudged, "picture or video file")} on the card ${unjudged === 1 ? "was" : "were"} never judged.`
    : "Every picture and video in the input's folders was judged.";
  $("#judged-check").className = unjudged ? "caution" : "";
  $("#unjudged").replaceChildren(...names(unjudgedNames, unjudged));
  showAnswer();
}

function answer() {
  if (sample && !sample.isThere) return ["no", "The card is not there. Put it back, and open this view again."];
  if (copies?.lacking && copies.isLearning) return ["", "Making the copies that your labels ask for…"];
  if (copies?.lacking) return ["no", "Not yet: some kept files have no verified copy."];
  if (copies?.unjudged) return ["no", "Not yet: some files were never judged."];
  if (!sample || !copies || copies.unchecked) return ["", "Checking…"];
  if (!sample.bound) return ["yes", "Yes. Every kept file is copied, and no occupied frame should be left."];
  if (!sample.seen) return ["no", "Not yet: look at a random sample of the empty frames."];
  if (2 * sample.bound > sample.unreviewed) return ["no", "Not yet: the sample says too little so far."];
  return ["maybe", `Yes, if you can accept losing up to ${counted(sample.bound, "occupied frame")}.`];
}

function showAnswer() {
  [$("#answer").dataset.answer, $("#answer").textContent] = answer();
}

// The frames to look at next follow those that the user has reached.
function takeSample(answered) {
  sample = answered;
  const next = sample.tables.map((table) => absorb(table).frames[0]);
  const listed = isViewerOpen() ? walk.items : [];
  const isNew = (frame) => !frame.given.label && !listed.some(({ best }) => best === frame);
  walk.items = [...listed, ...next.filter(isNew).map(alone)];
  walk.hasMore = sample.hasMore;
  showSample();
  if (isViewerOpen()) showPlace();
}

async function refresh() {
  if (section.hidden) return;
  const mine = ++turn;
  const isWanted = () => mine === turn && !section.hidden;
  copies = null;
  showAnswer();
  // While the user answers, the card is not listed again.
  const answered = await ask(isViewerOpen() ? "sample" : "sample?relist");
  if (isWanted()) takeSample(answered);
  // Reading every copy takes a while, so the server does a part for each request.
  while (isWanted() && !isViewerOpen() && (!copies || copies.unchecked)) {
    const read = await ask(copies ? "copies" : "copies?restart");
    if (!isWanted()) return;
    copies = read;
    showCopies();
  }
}

async function look(isAnew) {
  takeSample(await ask("sample", { isAnew }));
  if (walk.items.length) openViewer(walk, 0);
}

export const show = refresh;
$("#look").onclick = () => look(false);
$("#redraw").onclick = () => look(true);
for (const news of ["saved", "changed", "viewed"]) on(news, refresh);
