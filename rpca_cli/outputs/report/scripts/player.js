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

// `show` puts a frame in the viewer. An event that runs over several files plays one after another.
export function play(frames, show) {
  if (frames[0].video && source.pictureOf(frames[0]).original) playVideo(frames, () => step(frames, show));
  else step(frames, show);
  button.textContent = "■ Stop";
}

const fileOf = ({ content }) => content.split("#")[0];

function playVideo(frames, fallBack) {
  const inFile = frames.filter((frame) => fileOf(frame) === fileOf(frames[0]));
  const later = frames.filter((frame) => frame.video && fileOf(frame) !== fileOf(frames[0]));
  const [start, end] = [Math.max(0, inFile[0].offset - LEAD), inFile.at(-1).offset + LEAD];
  const src = `${source.pictureOf(frames[0]).original}#t=${start},${end}`;
  const video = make("video", { src, controls: true, autoplay: true, playsInline: true });
  video.onpause = () => {
    if (!later.length || !(video.ended || video.currentTime >= end)) return;
    stopPlaying();
    playVideo(later, fallBack);
  };
  stopPlaying = () => {
    video.onerror = video.onloadedmetadata = video.onpause = null;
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
