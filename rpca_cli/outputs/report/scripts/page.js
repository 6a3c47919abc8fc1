// What the page says of itself. `isLive` is true under `rpca review`, and false in a file or a site.

import { $ } from "./dom.js";

export const page = JSON.parse($("#about-page").textContent);
