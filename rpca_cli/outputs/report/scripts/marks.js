// Marking objects in the viewer of `rpca review`. A click on a found object says that it is false, and a click
// elsewhere that one was missed. A click on a mark takes it back.

import { $, draw, on, pointIn } from "./dom.js";
import { page } from "./page.js";
import { ask } from "./server.js";

// As a share of the frame's width.
const RADIUS = 0.012;
const box = $("#viewer-picture");
let viewed = null;
let sending = Promise.resolve();

function drawMarks() {
  const radius = RADIUS * viewed.size[1];
  const circle = ([cx, cy, isObject]) => draw("circle", { cx, cy, r: radius, class: isObject ? "missed" : "false" });
  $(".marks", box).replaceChildren(...(viewed.marks ?? []).map(circle));
  $(".marks", box).classList.toggle("known", Boolean(viewed.marks));
}

export async function showMarks(frame) {
  viewed = frame;
  if (box.matches(".marking") && !frame.marks) Object.assign(frame, await ask(`frames/${frame.id}/marks`));
  drawMarks();
}

export function toggleMarking() {
  if (!page.isLive) return;
  const isMarking = box.classList.toggle("marking");
  $("#mark").setAttribute("aria-pressed", isMarking);
  $("#marking-note").hidden = !isMarking;
  showMarks(viewed);
}

on("pointed", (pointer) => {
  const frame = viewed;
  if (!frame.marks) return;
  const [x, y] = pointIn($("svg", box), pointer);
  const others = frame.marks.filter(([atX, atY]) => Math.hypot(x - atX, y - atY) > RADIUS * frame.size[1] + 1);
  const isFound = frame.markable.some(
    ([left, top, width, height]) => left <= x && x < left + width && top <= y && y < top + height,
  );
  const marks = (frame.marks = others.length < frame.marks.length ? others : [...others, [x, y, !isFound]]);
  drawMarks();
  // Each request has all of the frame's marks, so they must arrive in order. One that fails is shown as not made.
  const send = () =>
    ask(`frames/${frame.id}/marks`, { content: frame.content, marks }).catch((error) => {
      frame.marks = undefined;
      drawMarks();
      throw error;
    });
  sending = sending.then(send, send);
});
