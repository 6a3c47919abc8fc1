// Where frames come from and labels go: the server of `rpca review`, or the page itself and the browser's storage.
//
// Both give `table()` with all frames and events, `surround(frame)` to learn its neighbours and its event,
// `pictureOf(frame)`, `save(changes)`, `kinds()`, `warnings()`, `model()`, `counts()` and `glance()`.

import { page } from "./page.js";

export const source = await (page.isLive ? import("./served.js") : import("./embedded.js"));
