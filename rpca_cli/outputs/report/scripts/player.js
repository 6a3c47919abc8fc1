// Playing an event: its video where the browser can, and else its frames one after another.

import { $, make } from "./dom.js";
import { source } from "./source.js";
import { isLoading } from "./stage.js";

const LEAD = 1;
const STEP = 200;
const button = $("#play");
let stopPlaying = null;

export const isPlaying = () => stopPlaying !== null;

export function stopPlayer() {
  stopPlaying?.();
  stopPlaying = null;
  button.textContent = "▶ Play";
  $("#player-note").textContent = "";
}

// `show` puts a frame in the viewer. Of an event that runs over several files, the one with `viewed` is played.
export function play(frames, viewed, show) {
  const address = viewed.video && source.pictureOf(viewed).original;
  if (address)
    playVideo(
      address,
      frames.filter(({ content }) => content === viewed.content),
      () => step(frames, show),
    );
  else step(frames, show);
  button.textContent = "■ Stop";
}

function playVideo(src, frames, fallBack) {
  const [start, end] = [Math.max(0, frames[0].offset - LEAD), frames.at(-1).offset + LEAD];
  const video = make("video", { src: `${src}#t=${start},${end}`, controls: true, autoplay: true, playsInline: true });
  stopPlaying = () => {
    video.onerror = video.onloadedmetadata = null;
    video.removeAttribute("src");
    video.load();
    video.remove();
  };
  video.onerror = () => {
    stopPlaying();
    fallBack();
    $("#player-note").textContent = "This browser cannot play the video, so these are its frames.";
  };
  // Where only the sound's codec is known, a browser plays that and reports no error.
  video.onloadedmetadata = () => video.videoWidth || video.onerror();
  $("#viewer-screen").append(video);
}

function step(frames, show) {
  let place = 0;
  show(frames[0]);
  const timer = setInterval(() => {
    if (!isLoading($("#viewer-picture .stage"))) show(frames[++place % frames.length]);
  }, STEP);
  stopPlaying = () => clearInterval(timer);
}
