// The cards of the events and of the closest calls.

const FIRST_CARDS = 12;
const MORE_CARDS = 48;
const MOST_GLIMPSES = 5;
const rowsWithFrames = Object.keys(pictures).map(Number).filter((row) => pictures[row].frame);
const eventCards = $("#event-cards");
let cardInHand = null;

function makeCard(row, heading, about) {
  const card = fromTemplate("#card");
  card.prepend(makeFlipper(row));
  card.classList.add(verdictOf(row));
  $(".link", card).textContent = heading;
  $(".link", card).title = factsOf(row);
  $(".score", card).textContent = scoreOf(row);
  $(".score", card).title = "Score";
  $(".about p", card).textContent = about;
  $(".link", card).onclick = $(".stage", card).onclick = () => openFrame(row);
  for (const sign of ["pointermove", "focusin"]) card.addEventListener(sign, () => (cardInHand = card));
  return card;
}

function eventCard({ first, last, best }) {
  const length = [counted(last - first + 1, "frame"), duration(timeOf(last) - timeOf(first))];
  const objects = table.objects[best] ? ` · ${counted(table.objects[best], "object")}` : "";
  const about = `${length.filter(Boolean).join(" over ")}${objects}\n${table.frame[best]}`;
  const card = makeCard(best, momentOf(best), about);
  $(".strip", card).append(...glimpses(first, last).map(thumbnail));
  return card;
}

// A long event may hold several visitors, so its card shows frames from all along it.
function glimpses(first, last) {
  const rows = rowsWithFrames.filter((row) => first <= row && row <= last);
  const count = rows.length > 1 ? Math.min(rows.length, MOST_GLIMPSES) : 0;
  return Array.from({ length: count }, (_, place) => rows[Math.round((place * (rows.length - 1)) / (count - 1))]);
}

function thumbnail(row) {
  const button = document.createElement("button");
  button.append(Object.assign(new Image(), { src: pictures[row].frame, alt: momentOf(row) }));
  button.title = momentOf(row);
  button.onclick = () => openFrame(row);
  return button;
}

function showEvents(count) {
  const ordered = $("#order")?.value === "time" ? eventsInOrder : events;
  const shown = eventCards.children.length;
  const added = ordered.slice(shown, shown + count).map(eventCard);
  eventCards.append(...added);
  const left = events.length - eventCards.children.length;
  $("#more").hidden = left === 0;
  $("#more").textContent = `Show more (${number(left)} left)`;
  return added;
}

showEvents(FIRST_CARDS);
$("#more").onclick = () => $(".link", showEvents(MORE_CARDS)[0]).focus({ preventScroll: true });
$("#order")?.addEventListener("change", () => {
  eventCards.replaceChildren();
  showEvents(FIRST_CARDS);
});
$("#close-calls")?.append(...table.closeCalls.map((row) => makeCard(row, verdictOf(row), "")));

document.addEventListener("keydown", (event) => {
  const card = cardInHand?.isConnected ? cardInHand : $(".card", eventCards);
  if (card && !viewer.open && !event.target.matches("input, select")) actOnKey(event, flipKeys($(".flipper", card)));
});
