// The line that says what was labelled, whether it is saved, and what was learnt. The viewer has its own copy.

import { $, $$, on } from "./dom.js";
import { downloadLabels } from "./kept.js";
import { saving, unsavedFrames } from "./labelling.js";
import { page } from "./page.js";
import { source } from "./source.js";
import { counted, progressText } from "./words.js";

let server = { account: "", trouble: "", isLearning: false };

const toDownload = () => {
  const frames = page.isLive ? (saving.trouble ? unsavedFrames() : []) : source.newlyLabelled();
  return frames.filter((frame) => frame.given.label);
};

function troubleText() {
  if (!saving.trouble) return server.trouble;
  const cause = page.isLive ? saving.trouble : "this browser cannot keep them";
  return `${counted(unsavedFrames().length, "label")} not saved: ${cause}. Download them before you leave.`;
}

function show() {
  const isSaved = saving.said && !saving.isBusy && !saving.said.startsWith("Not ");
  const texts = {
    ".said": saving.said,
    ".saved": saving.isBusy ? "Saving…" : isSaved ? (page.isLive ? "Saved" : "Kept in this browser") : "",
    ".learnt": !server.revision ? "" : server.isLearning ? "Learning from your labels…" : server.account,
    ".trouble": troubleText(),
  };
  const waiting = toDownload().length;
  for (const bar of $$(".statusbar")) {
    // A screen reader would repeat a text that is set again.
    for (const [part, text] of Object.entries(texts))
      if ($(part, bar).textContent !== text) $(part, bar).textContent = text;
    $(".undo", bar).hidden = !saving.canUndo;
    Object.assign($(".download", bar), { hidden: !waiting, textContent: `Download ${counted(waiting, "label")}` });
    bar.classList.toggle("idle", !waiting && !Object.values(texts).some(Boolean));
  }
}

for (const button of $$(".download")) {
  button.onclick = () => {
    const entries = toDownload().map(({ frame, content, given }) => ({ frame: page.prefix + frame, content, given }));
    downloadLabels(entries, `${page.prefix.replace("/", "-")}labels.csv`);
  };
}

function showProgress(line, progress) {
  $("span", line).textContent = progressText(progress);
  $("a", line).hidden = !progress.unnamed && !progress.uncounted;
}

on("labelled", show);
on("state", (state) => {
  server = state;
  const { events, frames } = state;
  $("h1").textContent = `${events ? counted(events, "event") : "Nothing found"} in ${counted(frames, "frame")}`;
  if ("events" in state.progress) for (const line of $$(".progress")) showProgress(line, state.progress);
  show();
});
addEventListener("unhandledrejection", ({ reason }) => {
  server = { ...server, trouble: reason.message };
  show();
});
show();
