// The labels that a report keeps in the browser, and saving labels as a table.
//
// An entry has the `frame` cell and `content` of a row of that table, the label `given`, the label that it
// `replaced`, and the camera's `report` in which it was last seen. It is keyed by the frame's content,
// so it outlasts a rerun, and does not land on another card's frame.

import { make } from "./dom.js";

export const STORAGE_KEY = "rpca-labels";

// Earlier releases kept one kind and one count.
function upgraded({ kind, count, ...label }) {
  return { nobody: false, kinds: kind || count ? [[kind, count]] : [], ...label };
}

// Empty if the browser forbids storage.
export function keptEntries() {
  try {
    const entries = new Map(JSON.parse(localStorage.getItem(STORAGE_KEY)));
    for (const entry of entries.values()) [entry.given, entry.replaced] = [entry.given, entry.replaced].map(upgraded);
    return entries;
  } catch {
    return new Map();
  }
}

// Reads afresh, so that another tab's labels stay. Throws if the browser cannot keep them.
export function changeEntries(change) {
  const entries = keptEntries();
  change(entries);
  localStorage.setItem(STORAGE_KEY, JSON.stringify([...entries]));
}

export function downloadLabels(entries, name) {
  const inert = (text, guard) => (/^ *[=+\-@\t\r]/.test(text) ? guard + text : text); // A spreadsheet would run it.
  const quoted = (text) => (/[",;\t\r\n]|^ | $/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  const rows = entries.flatMap(({ frame, content, given: { label, objectClass, nobody, kinds } }) =>
    (kinds.length ? kinds : [["", null]]).map(([kind, count]) => [
      inert(frame, "./"),
      objectClass || label,
      inert(kind, "'"),
      String(count ?? ""),
      nobody ? "yes" : "",
      content,
    ]),
  );
  const lines = [["frame", "label", "kind", "count", "nobody", "content"], ...rows].map(
    (row) => `${row.map(quoted).join(",")}\n`,
  );
  // The byte order mark tells Excel that the kinds are UTF-8.
  make("a", {
    href: URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" })),
    download: name,
  }).click();
}
