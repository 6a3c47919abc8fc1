// The queue of `rpca review`: what is most worth a look comes first, and the rest reorders as the server learns.

import { Board } from "./board.js";
import { $, on } from "./dom.js";
import { absorb, alone, frameById } from "./frames.js";
import { ask } from "./server.js";
import { isViewerOpen, openViewer, showPlace } from "./viewer.js";

const section = $("#queue");
export const board = Object.assign(new Board(section, 12), { hasEvents: true, closesAtEnd: true });
let asked = 0;

const isOpen = ({ frames }) => frames.some((frame) => !frame.given.label);

async function fetchItems() {
  const listed = board.items.slice(board.cursor + 1).map(({ best }) => best);
  const { items, hasMore, silenced } = await ask("queue", { listed: listed.map(({ id }) => id) });
  board.hasMore = hasMore;
  for (const frame of listed) frame.isSilenced = silenced.includes(frame.id);
  return items.map(({ table, best, why }) => {
    const [event] = absorb(table).events;
    return { ...(event ?? alone(frameById(best))), why };
  });
}

export async function show() {
  asked += 1;
  board.list((await fetchItems()).filter(isOpen), "the queue", 0);
  $("#start").hidden = !board.items.length;
}

// What the user is looking at stays where it is: the frame in the viewer and the next, or the page of tiles.
// Only the false alarms that the labels have silenced leave it.
async function reorder() {
  if (section.hidden) return;
  const turn = ++asked;
  const fresh = await fetchItems();
  if (turn !== asked) return;
  const fixed = board.items
    .slice(0, isViewerOpen() ? board.cursor + 2 : board.start + board.pageSize)
    .filter(({ best }, at) => at <= board.cursor || !best.isSilenced);
  const listed = new Set(fixed.flatMap(({ frames }) => frames));
  const isNew = ({ frames }) => frames.some((frame) => !frame.given.label && !listed.has(frame));
  board.extend([...fixed, ...fresh.filter(isNew)]);
  $("#start").hidden = !board.items.some(isOpen);
  if (isViewerOpen()) showPlace();
}

$("#start").onclick = () => openViewer(board, Math.max(0, board.items.findIndex(isOpen)));
on("saved", reorder);
on("changed", reorder);
