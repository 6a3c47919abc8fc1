// The source of a file or a site: the frames are in the page, and the browser keeps the labels.

import { $, announce, dataIn } from "./dom.js";
import { absorb } from "./frames.js";
import { STORAGE_KEY, changeEntries, keptEntries } from "./kept.js";
import { isSameLabel } from "./labels.js";
import { page } from "./page.js";

const [packed, pictures] = await Promise.all([dataIn($("#table")), dataIn($("#pictures"))]);
const whole = absorb(packed);
const keyOf = (frame) => (frame.content.startsWith("?") ? `${page.key} ${frame.frame}` : frame.content);
for (const frame of whole.frames) frame.stored = frame.given;

export const table = async () => whole;
export const surround = async () => {};
export const glance = async () => page.glance;
export const warnings = async () => page.warnings;
export const model = async () => page.model;
export const counts = async () => page.counts;

const named = new Set(page.kinds);
const noteKinds = ({ kinds: given }) => given.forEach(([kind]) => named.add(kind));
export const kinds = () => [...named];

export function pictureOf(frame) {
  return pictures[frame.id] ?? { status: frame.judged === "unreadable" ? "unreadable" : "left-out" };
}

// Those that the result folder does not have yet.
export const newlyLabelled = () => whole.frames.filter((frame) => !isSameLabel(frame.given, frame.stored));

export async function save(changes) {
  changeEntries((entries) => {
    for (const { frame, to: given } of changes) {
      noteKinds(given);
      const row = { frame: page.prefix + frame.frame, content: frame.content, given };
      if (isSameLabel(given, frame.stored)) entries.delete(keyOf(frame));
      else entries.set(keyOf(frame), { ...row, replaced: frame.stored, report: page.key });
    }
  });
  return [];
}

// Once the result folder has another label than the one that an entry replaced, the folder's is the later.
function entryOf(frame, entries) {
  const entry = entries.get(keyOf(frame));
  return entry && isSameLabel(entry.replaced, frame.stored) ? entry : undefined;
}

function takeKeptLabels() {
  const entries = keptEntries();
  for (const frame of whole.frames) if (!frame.unsaved) frame.given = entryOf(frame, entries)?.given ?? frame.stored;
  for (const frame of whole.frames) noteKinds(frame.given);
  announce("labelled");
}

// A survey's index saves the entries of its cameras' reports, so only those that apply may bear this one's key.
function claimEntries(entries) {
  for (const entry of entries.values()) if (entry.report === page.key) entry.report = "";
  for (const frame of whole.frames) {
    Object.assign(entryOf(frame, entries) ?? {}, { report: page.key, frame: page.prefix + frame.frame });
  }
}

if (keptEntries().size) {
  takeKeptLabels();
  try {
    changeEntries(claimEntries);
  } catch {
    // The storage is full, which the next label will tell.
  }
}
addEventListener("storage", ({ key }) => key === STORAGE_KEY && takeKeptLabels());
