// One frame's three layers, and flipping between them.

const LAYERS = ["frame", "background", "outline"];

function makeFlipper(row, layer = "outline") {
  const flipper = fromTemplate("#flipper");
  const stage = $(".stage", flipper);
  const picture = pictures[row] ?? {};
  const outlined = typeof picture.outline === "string";
  const [height, width] = outlined ? picture.size : (picture.own_size ?? scene.own_size);
  const boxes = table.boxes[row].map(([x, y, across, down]) => `M${x} ${y}h${across}v${down}h${-across}z`);

  $(".background", stage).src = picture.background ?? scene.backdrop;
  $(".frame", stage).src = picture.frame ?? scene.backdrop;
  // An outline runs through the centres of pixels, and a box along their edges.
  $("svg", stage).setAttribute("viewBox", `${outlined ? "-.5 -.5" : "0 0"} ${width} ${height}`);
  for (const path of stage.querySelectorAll("path")) {
    path.setAttribute("d", outlined ? picture.outline : boxes.join(""));
  }
  if (!picture.frame) {
    stage.classList.add("stand-in");
    $(".caption", stage).textContent = whyNoFrame(row, outlined);
    $("[data-layer=frame]", flipper).disabled = true;
  }
  for (const button of flipper.querySelectorAll("button")) {
    button.onclick = () => showLayer(flipper, button.dataset.layer);
  }
  showLayer(flipper, picture.frame ? layer : "outline");
  return flipper;
}

function whyNoFrame(row, outlined) {
  if (verdictOf(row) === "unreadable") return "Unreadable: the background only";
  const why = row in pictures ? "Frame deleted" : "Frame not on this page";
  if (outlined) return `${why}: its mask over the background`;
  return table.boxes[row].length ? `${why}: its boxes over the background` : `${why}: the background only`;
}

const layerOf = (flipper) => $(".stage", flipper).dataset.layer;

function showLayer(flipper, layer) {
  $(".stage", flipper).dataset.layer = layer;
  for (const button of flipper.querySelectorAll("button")) {
    button.setAttribute("aria-pressed", button.dataset.layer === layer);
  }
}

function flip(flipper, step) {
  const offered = LAYERS.filter((layer) => !$(`button[data-layer=${layer}]`, flipper).disabled);
  const layer = offered.at((offered.indexOf(layerOf(flipper)) + step) % offered.length);
  showLayer(flipper, layer);
  if (flipper.contains(document.activeElement)) $(`button[data-layer=${layer}]`, flipper).focus();
}

// Runs the action that `actions` has for a key, and leaves the browser's shortcuts alone.
function actOnKey(event, actions) {
  if (event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey || !actions[event.key]) return;
  event.preventDefault();
  actions[event.key]();
}

const flipKeys = (flipper) => ({ ArrowLeft: () => flip(flipper, -1), ArrowRight: () => flip(flipper, 1) });
