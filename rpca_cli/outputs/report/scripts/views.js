// A camera's page: one view at a time, named in the address. Keys go to the view's board.

import { $, $$, actOnKey, on } from "./dom.js";
import { offerKinds } from "./kindfilter.js";
import { undoKey } from "./labelling.js";
import { page } from "./page.js";
import { place } from "./place.js";
import { source } from "./source.js";
import "./statusbar.js";
import { isViewerOpen, openViewer } from "./viewer.js";

// A view's module has `show`, and may have a `board`. Those of the whole table are given it.
const VIEWS = {
  queue: { load: () => import("./queue.js") },
  kinds: { load: () => import("./confirm.js") },
  events: { load: () => import("./events.js"), needsTable: true, followsKind: true },
  frames: { load: () => import("./grid.js"), needsTable: true, followsKind: true },
  activity: { load: () => import("./activity.js"), needsTable: true, followsKind: true },
  trust: { load: () => import("./trust.js"), needsTable: true },
  wipe: { load: () => import("./wipe.js") },
  model: { load: () => import("./model.js") },
};
let board = null;
let turn = 0;

function wantedView() {
  const id = location.hash.slice(1);
  return $$("main > .view").some((view) => view.id === id) ? id : page.isLive ? "queue" : "events";
}

async function showView(cursor) {
  const [id, mine] = [wantedView(), ++turn];
  const { load, needsTable, followsKind } = VIEWS[id];
  board = null;
  document.documentElement.classList.remove("ready");
  for (const view of $$("main > .view")) view.hidden = view.id !== id;
  for (const link of $$("nav a")) link.setAttribute("aria-current", link.hash === `#${id}`);
  $("nav [aria-current=true]").scrollIntoView({ block: "nearest", inline: "nearest" });
  $("#kind-filter").hidden = $("#refresh").hidden = true;
  const [view, table] = await Promise.all([load(), needsTable && source.table()]);
  if (mine !== turn) return;
  if (followsKind) offerKinds(table.frames);
  await view.show(table, cursor);
  if (mine !== turn) return;
  board = view.board;
  document.documentElement.classList.add("ready");
}

async function enterView() {
  if (document.activeElement.matches("nav a")) document.activeElement.blur(); // Enter is meant for the board.
  await showView();
  if (board?.cursor) board.follow(board.cursor);
  else scrollTo(0, 0);
}

document.addEventListener("keydown", (event) => isViewerOpen() || actOnKey(event, { ...board?.keys(), ...undoKey }));
addEventListener("hashchange", enterView);
on("filtered", () => showView(0));
// What was learnt would reorder a board under the user's hands, so they choose when.
on("changed", () => ($("#refresh").hidden = !VIEWS[wantedView()].needsTable));
$("#refresh").onclick = () => showView();

history.scrollRestoration = "manual";
const wasViewing = history.state === "viewer" && place.viewer;
await enterView();
if (board?.items.length && wasViewing === board.section.id) openViewer(board, board.cursor);
else if (history.state === "viewer") history.replaceState(null, "");
