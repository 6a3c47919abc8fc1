// Where the user is: the choices made and the frames reached. The tab keeps it across a reload.

import { page } from "./page.js";

const KEY = `rpca-place ${page.key}`;
export const place = {};

try {
  Object.assign(place, JSON.parse(sessionStorage.getItem(KEY)));
} catch {
  // A browser that forbids storage starts at the top.
}

export function remember(changes) {
  Object.assign(place, changes);
  try {
    sessionStorage.setItem(KEY, JSON.stringify(place));
  } catch {
    // As above.
  }
}

// Restores a choice in a <select>, and keeps later ones.
export function rememberChoice(select, onchange) {
  if ([...select.options].some(({ value }) => value === place[select.id])) select.value = place[select.id];
  select.onchange = () => {
    remember({ [select.id]: select.value });
    select.blur(); // The next key is meant for a frame.
    onchange();
  };
}
