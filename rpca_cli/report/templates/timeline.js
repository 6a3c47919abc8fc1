// The timeline: frames in order from left to right. Where they outnumber the pixels, a bar stands for several.

const canvas = $("#timeline canvas");
const MARGIN = { left: 28, top: 8, bottom: 36 };
const NARROWEST_BAR = 3;
const FEWEST_IN_VIEW = 20;
const LABEL_SPACING = 130;
const span = { first: 0, count: frameCount };
let cursor = null;
let bars = [];

const isTrouble = (row) => !["empty", "objects"].includes(verdictOf(row));
const barWidth = () => (canvas.clientWidth - MARGIN.left) / bars.length;
const barOf = (row) => bars.findIndex((bar) => bar.first <= row && row < bar.end);

// A bar shows its best frame faintly and its mean score solidly, and under the axis its first troubled frame.
function gatherBars() {
  const count = Math.min(span.count, Math.floor((canvas.clientWidth - MARGIN.left) / NARROWEST_BAR));
  const edge = (place) => span.first + Math.floor((place * span.count) / count);
  const merit = (row) => table.score[row] + (verdictOf(row) === "objects" ? 2 : 0);
  bars = Array.from({ length: count }, (_, place) => {
    const bar = { first: edge(place), end: edge(place + 1), best: edge(place), mean: 0, trouble: null };
    for (let row = bar.first; row < bar.end; row++) {
      if (merit(row) > merit(bar.best)) bar.best = row;
      bar.mean += table.score[row] / (bar.end - bar.first);
      if (isTrouble(row)) bar.trouble ??= row;
    }
    return bar;
  });
}

function draw() {
  const { clientWidth: width, clientHeight: height } = canvas;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  const style = getComputedStyle(canvas);
  const fill = (colour, ...box) => {
    pen.fillStyle = style.getPropertyValue(`--${colour}`);
    pen.fillRect(...box);
  };
  const floor = height - MARGIN.bottom;
  const tall = floor - MARGIN.top;
  const step = barWidth();
  const gap = step > 5 ? Math.min(step / 5, 4) : 0.5;
  pen.scale(devicePixelRatio, devicePixelRatio);

  for (const level of [0, 0.5, 1]) fill("line", MARGIN.left, floor - level * tall, width, 1);
  if (cursor !== null && barOf(cursor) >= 0) fill("cursor", MARGIN.left + barOf(cursor) * step, 0, step, floor + 15);
  bars.forEach(({ best, mean, trouble }, place) => {
    const x = MARGIN.left + place * step + gap / 2;
    for (const [opacity, score] of [[0.35, table.score[best]], [1, mean]]) {
      pen.globalAlpha = opacity;
      fill(verdictOf(best), x, floor, step - gap, -Math.max(2, score * tall));
    }
    if (trouble !== null) fill(verdictOf(trouble), x, floor + 4, step - gap, 10);
  });

  pen.font = `11px ${style.fontFamily}`;
  pen.fillStyle = style.getPropertyValue("--faint");
  for (const level of [0, 0.5, 1]) pen.fillText(level, 2, floor - level * tall + 4);
  drawTimes(pen, step, width, height - 5);
}

function drawTimes(pen, step, width, y) {
  if (!bars.length) return;
  const elapsed = Math.abs(timeOf(bars.at(-1).end - 1) - timeOf(span.first));
  let lastDay = dayOf(span.first);
  for (let place = 0; place < bars.length; place += Math.ceil(LABEL_SPACING / step)) {
    const row = bars[place].first;
    const clock = clockOf(row).slice(0, elapsed < 600e3 ? 8 : 5);
    const dated = place === 0 || dayOf(row) !== lastDay ? `${dayOf(row)}, ${clock}` : clock;
    const time = elapsed > 10 * 86400e3 ? dayOf(row) : dated;
    // Files that were copied all at once have times that say nothing.
    const label = dayOf(row) && elapsed >= 2e3 ? time : `frame ${number(row + 1)}`;
    const x = MARGIN.left + place * step;
    if (x + pen.measureText(label).width <= width) pen.fillText(label, x, y);
    lastDay = dayOf(row);
  }
}

function showSpan(first, count) {
  span.count = clamp(Math.round(count), Math.min(FEWEST_IN_VIEW, frameCount), frameCount);
  span.first = clamp(Math.round(first), 0, frameCount - span.count);
  const whole = span.count === frameCount;
  Object.assign($("#pan"), { hidden: whole, max: frameCount - span.count, value: span.first });
  $("#zoom-out").disabled = whole;
  $("#zoom-in").disabled = span.count <= FEWEST_IN_VIEW;
  gatherBars();
  $("#several").hidden = bars.length === span.count;
  draw();
}

function zoom(factor) {
  const centre = cursor !== null && barOf(cursor) >= 0 ? cursor : span.first + span.count / 2;
  showSpan(centre - span.count / factor / 2, span.count / factor);
}

function pointAt(row) {
  if (!frameCount) return;
  cursor = clamp(row, 0, frameCount - 1);
  const facts = `${factsOf(cursor)} · ${table.frame[cursor]}`;
  Object.assign($("#pointed"), { textContent: facts, className: "hint facts" });
  canvas.setAttribute("aria-valuenow", cursor + 1);
  canvas.setAttribute("aria-valuetext", facts);
  if (barOf(cursor) < 0) showSpan(cursor - span.count / 2, span.count);
  else draw();
}

function rowUnder({ offsetX, offsetY }) {
  const bar = bars[clamp(Math.floor((offsetX - MARGIN.left) / barWidth()), 0, bars.length - 1)];
  return offsetY > canvas.clientHeight - MARGIN.bottom ? (bar.trouble ?? bar.best) : bar.best;
}

if (frameCount) {
  canvas.onpointermove = (event) => pointAt(rowUnder(event));
  canvas.onclick = (event) => openFrame(rowUnder(event));
  canvas.onfocus = () => cursor ?? pointAt(events[0]?.best ?? 0);
  canvas.onkeydown = (event) =>
    actOnKey(event, {
      ArrowLeft: () => pointAt(cursor - 1),
      ArrowRight: () => pointAt(cursor + 1),
      PageUp: () => pointAt(cursor - Math.ceil(span.count / 10)),
      PageDown: () => pointAt(cursor + Math.ceil(span.count / 10)),
      Home: () => pointAt(0),
      End: () => pointAt(frameCount - 1),
      Enter: () => openFrame(cursor),
      "+": () => zoom(4),
      "-": () => zoom(1 / 4),
    });
}
$("#zoom-in").onclick = () => zoom(4);
$("#zoom-out").onclick = () => zoom(1 / 4);
$("#pan").oninput = () => showSpan($("#pan").valueAsNumber, span.count);
viewer.onclose = () => pointAt(viewed);
showSpan(0, frameCount);
new ResizeObserver(() => showSpan(span.first, span.count)).observe(canvas);
matchMedia("(prefers-color-scheme: dark)").onchange = draw;
