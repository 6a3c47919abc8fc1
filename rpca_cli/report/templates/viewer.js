// The dialog that shows one frame, and stepping from it to others.

const viewer = $("#viewer");
let viewed = 0;
let viewedLayer = "outline";

const STEPS = {
  "#previous-event": () => eventsInOrder.findLast((event) => event.last < viewed)?.best,
  "#previous-frame": () => (viewed > 0 ? viewed - 1 : undefined),
  "#next-frame": () => (viewed < frameCount - 1 ? viewed + 1 : undefined),
  "#next-event": () => eventsInOrder.find((event) => event.first > viewed)?.best,
};

function openFrame(row) {
  if (viewer.open && pictures[viewed]?.frame) viewedLayer = layerOf($(".flipper", viewer));
  if (!viewer.open) viewedLayer = "outline";
  viewed = row;
  const flipper = makeFlipper(row, viewedLayer);
  $(".stage", flipper).onclick = () => flip(flipper, 1);
  $("#viewer-picture").replaceChildren(flipper);
  $("#viewer-name").textContent = table.frame[row];
  const place = `frame ${number(row + 1)} of ${number(frameCount)}`;
  $("#viewer-facts").textContent = [factsOf(row), table.reason[row], place].filter(Boolean).join(" · ");
  $("#viewer-facts").className = `tag ${verdictOf(row)}`;
  for (const [button, target] of Object.entries(STEPS)) $(button).disabled = target() === undefined;

  const opening = !viewer.open;
  if (opening) viewer.showModal();
  if (opening || !viewer.contains(document.activeElement) || document.activeElement.disabled) viewer.focus();
}

for (const [button, target] of Object.entries(STEPS)) $(button).onclick = () => openFrame(target());
for (const link of document.querySelectorAll("[data-row]")) link.onclick = () => openFrame(+link.dataset.row);
$("#close").onclick = () => viewer.close();

viewer.onclick = ({ target, clientX: x, clientY: y }) => {
  const { left, right, top, bottom } = viewer.getBoundingClientRect();
  if (target === viewer && (x < left || x > right || y < top || y > bottom)) viewer.close();
};

viewer.onkeydown = (event) =>
  actOnKey(event, {
    ...flipKeys($(".flipper", viewer)),
    ArrowUp: () => $("#previous-frame").click(),
    ArrowDown: () => $("#next-frame").click(),
    PageUp: () => $("#previous-event").click(),
    PageDown: () => $("#next-event").click(),
  });
