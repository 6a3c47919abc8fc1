// Where the user is: the choices made and the frames reached. The tab keeps it across a reload.

import { page } from "./page.js";

// A browser that forbids storage, or has no room left, forgets.
export function recalled(name) {
  try {
    return JSON.parse(sessionStorage.getItem(`rpca-${name} ${page.key}`));
  } catch {
    return null;
  }
}

export function keep(name, value) {
  try {
    sessionStorage.setItem(`rpca-${name} ${page.key}`, JSON.stringify(value));
  } catch {
    // As above.
  }
}

export const place = recalled("place") ?? {};
export const remember = (changes) => keep("place", Object.assign(place, changes));

// Restores a choice in a <select>, and keeps later ones.
export function rememberChoice(select, onchange) {
  if ([...select.options].some(({ value }) => value === place[select.id])) select.value = place[select.id];
  select.onchange = () => {
    remember({ [select.id]: select.value });
    select.blur(); // The next key is meant for a frame.
    onchange();
  };
}
