// Zooming the viewer's picture. It stays zoomed at the same place from frame to frame.

import { $, announce } from "./dom.js";

const ZOOM = 3;
const DRAG = 5;
const SWIPE = 60;
const box = $("#viewer-picture");
box.style.setProperty("--zoom", ZOOM);

export const isZoomed = () => box.matches(".zoomed");
export const zoomOut = () => box.classList.remove("zoomed");

// About a point, given as shares of the unzoomed stage's width and height.
function toggleZoom(across, down) {
  box.classList.toggle("zoomed");
  box.scrollTo((across * ZOOM - 0.5) * box.clientWidth, (down * ZOOM - 0.5) * box.clientHeight);
  announce("zoomed");
}

// On the frame's largest object, else on its nearest miss, else on its centre.
export function toggleZoomOn({ size: [height, width], boxes, nearMisses }) {
  const [x, y, across, down] = boxes[0] ?? nearMisses[0] ?? [0, 0, width, height];
  const scale = Math.min(box.clientWidth / width, box.clientHeight / height);
  const share = (middle, side, room) => 0.5 + ((middle - side / 2) * scale) / room;
  toggleZoom(share(x + across / 2, width, box.clientWidth), share(y + down / 2, height, box.clientHeight));
}

export function showStage(stage) {
  const { scrollLeft, scrollTop } = box;
  box.replaceChildren(stage);
  box.scrollTo(scrollLeft, scrollTop);
}

// A click zooms, or marks an object while that is switched on. A drag pans, and a swipe steps.
box.onpointerdown = (press) => {
  if (press.button || !press.target.closest(".stage")) return;
  const [left, top] = [box.scrollLeft + press.clientX, box.scrollTop + press.clientY];
  box.onpointermove = ({ buttons, clientX, clientY }) => {
    if (buttons && press.pointerType === "mouse") box.scrollTo(left - clientX, top - clientY);
  };
  box.onpointerup = ({ clientX, clientY }) => {
    box.onpointermove = box.onpointerup = null;
    const [across, down] = [clientX - press.clientX, clientY - press.clientY];
    const { x, y, width, height } = box.getBoundingClientRect();
    const isClick = Math.hypot(across, down) < DRAG;
    if (isClick && box.matches(".marking")) announce("pointed", { clientX, clientY });
    else if (isClick) toggleZoom((clientX - x) / width, (clientY - y) / height);
    else if (!isZoomed() && press.pointerType === "touch" && Math.abs(across) > SWIPE)
      announce("swiped", -Math.sign(across));
  };
};
