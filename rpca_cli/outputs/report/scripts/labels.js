// What a label is, and how an edit changes it.
//
// A label has `label` (occupied, empty, unsure or blank), `objectClass`, `nobody` (the user says that no person is
// there) and `kinds`, a list of [kind, count]. A count without a kind has a blank one.

export const NO_LABEL = { label: "", objectClass: "", nobody: false, kinds: [] };
export const CLASSES = ["person", "vehicle"];

export const isSameLabel = (one, other) =>
  Object.keys(NO_LABEL).every((part) => JSON.stringify(one[part]) === JSON.stringify(other[part]));

// The kinds of a label. A person or a vehicle that has no kind goes by its class.
export function namesIn({ objectClass, kinds }) {
  const standIn = CLASSES.includes(objectClass) ? objectClass : "";
  return kinds.length || !standIn ? kinds.map(([kind, count]) => [kind || standIn, count]) : [[standIn, null]];
}

// The kinds of several frames, each with its highest count.
export function namesOn(frames) {
  const counts = new Map();
  for (const [name, count] of frames.flatMap(({ given }) => namesIn(given))) {
    counts.set(name, Math.max(counts.get(name) ?? 0, count ?? 0) || null);
  }
  return [...counts];
}

// The label with these kinds in place of its own. The reverse of `namesIn`.
function withNames(given, names) {
  const objectClass = CLASSES.find((one) => names.some(([name]) => name === one)) ?? given.objectClass;
  const isClassAlone = names.length === 1 && names[0][0] === objectClass;
  const kinds = (isClassAlone ? [["", names[0][1]]] : names).filter(([name, count]) => name || count);
  return { label: "occupied", objectClass, nobody: given.nobody && objectClass !== "person", kinds };
}

// An edit is a function from a frame and the item that it is labelled with to the frame's new label. It changes only
// what the user spoke of, so the frames of one event can keep different kinds.

export const judging =
  (label) =>
  ({ given }) =>
    label === "occupied" ? { ...given, label } : { ...NO_LABEL, label };

// The kind takes the place of the frame's kinds, and keeps the count.
export const naming =
  (name) =>
  ({ given }) => {
    const names = namesIn(given);
    const [, count = null] = names.find(([own]) => own === name) ?? (names.length === 1 ? names[0] : []);
    return withNames(given, [[name, count]]);
  };

// The kind comes last, where the next count will go.
export const adding =
  (name) =>
  ({ given }) => {
    const names = namesIn(given);
    const same = names.find(([own]) => own === name) ?? names.find(([own]) => !own);
    return withNames(given, [...names.filter((one) => one !== same), [name, same?.[1] ?? null]]);
  };

export const removing =
  (name) =>
  ({ given }) => {
    const rest = namesIn(given).filter(([own]) => own !== name);
    return given.label === "occupied"
      ? withNames({ ...given, objectClass: given.objectClass === name ? "" : given.objectClass }, rest)
      : given;
  };

// An event's count is stored on its frame with the most objects. On the others it would teach that some were missed.
function fullest(frames, best) {
  return frames.reduce(
    (most, frame) => (frame.objects > most.objects ? frame : most),
    frames.includes(best) ? best : frames[0],
  );
}

export function counting(name, count, { frames, best }) {
  const showing = frames.filter(({ given }) => namesIn(given).some(([own]) => own === name));
  const counted = fullest(name ? showing : frames, best);
  return (frame) => {
    const names = namesIn(frame.given);
    const recount = (own) => (frame === counted ? count : own && count && Math.min(own, count));
    const changed = names.map(([own, was]) => [own, own === name ? recount(was) : was]);
    return withNames(frame.given, names.length || name ? changed : [["", recount(null)]]);
  };
}

// Gives an item these [kind, count]. A frame that is thought to show only some of the kinds gets only those.
export function confirming(names, { frames, best }) {
  const isThought = (frame, name) => [...frame.guesses, frame.objectClass].includes(name);
  const shows = (frame, name) =>
    isThought(frame, name) ||
    !names.some(([other]) => isThought(frame, other)) ||
    (frame === best && !frames.some((other) => isThought(other, name)));
  const counted = names.map(([name]) =>
    fullest(
      frames.filter((frame) => shows(frame, name)),
      best,
    ),
  );
  return (frame) => {
    const own = names.map(([name, count], at) => [name, frame === counted[at] ? count : null]);
    return withNames(
      frame.given,
      own.filter(([name]) => shows(frame, name)),
    );
  };
}

export function sayingNobody(frame) {
  const { objectClass } = frame.given;
  const names = namesIn(frame.given).filter(([name]) => name !== "person");
  const isPerson = (objectClass || frame.objectClass) === "person";
  return withNames({ nobody: true, objectClass: isPerson ? "animal" : objectClass }, names);
}

export const namesText = (names) =>
  names.map(([name, count]) => `${name}${count ? ` × ${count}` : ""}`.trim()).join(", ");

export function labelText(frames) {
  const names = namesOn(frames);
  const { label, nobody } = frames[0].given;
  const said = names.some(([name]) => name) ? namesText(names) : `${label} ${namesText(names)}`.trim();
  return nobody ? `${said}, nobody there` : said;
}
