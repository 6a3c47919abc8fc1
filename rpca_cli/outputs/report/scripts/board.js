// A list of items as pages of tiles, with a cursor at which keys act.

import { $, clamp, deliberate } from "./dom.js";
import { isProposed, labelAsJudged, proposalOf } from "./frames.js";
import { labelItem, labelKeys, sayStillLoading, setLabels } from "./labelling.js";
import { confirming, judging, naming } from "./labels.js";
import { place, remember } from "./place.js";
import { hasPicture, isLoading } from "./stage.js";
import { makeTile } from "./tiles.js";
import { isViewerOpen, openViewer } from "./viewer.js";
import { counted, number } from "./words.js";

const IS_NARROW = matchMedia("(max-width: 700px)").matches;

// It is also a list for the viewer to walk: it has `items`, a `name`, and `follow`.
export class Board {
  items = [];
  name = "";
  cursor = 0;
  start = 0;

  constructor(section, pageSize) {
    this.section = section;
    this.pageSize = IS_NARROW ? Math.min(12, pageSize) : pageSize;
    this.tiles = $(".board", section);
    $(".accept", section).onclick = deliberate(() => this.accept());
    const page = $(".page", section);
    if (!page) return;
    page.onchange = () => this.turnTo(Math.round(page.valueAsNumber || 1) - 1);
    $(".previous-page", section).onclick = () => this.turn(-1);
    $(".next-page", section).onclick = () => this.turn(1);
  }

  // The list stays as it is while it is labelled, so that nothing moves away from under the cursor.
  list(items, name, cursor = this.rememberedIn(items)) {
    Object.assign(this, { items, name });
    this.cursor = clamp(cursor, 0, items.length - 1);
    this.draw();
  }

  // A labelled frame may have left the list, and then the one that followed it has taken its place.
  rememberedIn(items) {
    const { ids = [], cursor = 0 } = place[this.section.id] ?? {};
    const places = ids.map((id) => items.findIndex(({ frames }) => frames.some((frame) => frame.id === id)));
    return places.find((found) => found >= 0) ?? cursor;
  }

  // For a list that has changed only beyond the cursor.
  extend(items) {
    const shown = this.items.slice(this.start, this.start + this.pageSize);
    const wanted = items.slice(this.start, this.start + this.pageSize);
    const isSame = wanted.length === shown.length && wanted.every((item, at) => item === shown[at]);
    this.items = items;
    if (isSame) this.drawPager();
    else this.draw();
  }

  draw() {
    this.start = this.cursor - (this.cursor % this.pageSize);
    // Pictures behind the viewer would only hold up its own. `follow` draws them when it closes.
    const count = isViewerOpen() ? 0 : this.pageSize;
    const tile = (item, at) => this.makeTile(item, this.start + at);
    this.tiles.replaceChildren(...this.items.slice(this.start, this.start + count).map(tile));
    this.drawPager();
    this.mark();
  }

  makeTile(item, at) {
    return makeTile(item, () => openViewer(this, at));
  }

  drawPager() {
    const [page, pages] = [this.start / this.pageSize, Math.ceil(this.items.length / this.pageSize)];
    Object.assign($(".page", this.section), { value: page + 1, max: pages });
    $(".pages", this.section).textContent = `of ${number(pages)}`;
    $(".previous-page", this.section).disabled = page === 0;
    $(".next-page", this.section).disabled = page >= pages - 1;
    $(".pager", this.section).hidden = !this.items.length;
    $(".nothing", this.section).hidden = this.items.length > 0;
  }

  get tile() {
    return this.tiles.children[this.cursor - this.start];
  }

  mark() {
    for (const tile of this.tiles.children) {
      tile.tabIndex = tile === this.tile ? 0 : -1;
      tile.classList.toggle("cursor", tile === this.tile);
    }
    const ids = this.items.slice(this.cursor, this.cursor + 2).map(({ best }) => best.id);
    remember({ [this.section.id]: { ids, cursor: this.cursor } });
  }

  moveTo(wanted) {
    this.cursor = clamp(wanted, 0, this.items.length - 1);
    if (this.tile) this.mark();
    else this.draw();
  }

  follow(wanted) {
    this.moveTo(wanted);
    this.tile?.focus({ preventScroll: true });
    this.tile?.scrollIntoView({ block: "nearest" });
  }

  turn(by) {
    this.turnTo(this.start / this.pageSize + by);
  }

  turnTo(page) {
    if (page * this.pageSize < this.items.length) this.follow(page * this.pageSize);
    this.drawPager();
  }

  goBack() {
    const item = this.items[this.cursor];
    return () => this.items.includes(item) && this.follow(this.items.indexOf(item));
  }

  label(edit, step = 1) {
    const { top, bottom } = this.tile.getBoundingClientRect();
    // After scrolling away, the first key only brings the cursor back into sight.
    if (bottom < 0 || top > innerHeight || isLoading($(".stage", this.tile))) return this.follow(this.cursor);
    labelItem(this.items[this.cursor], edit, this.goBack());
    this.follow(this.cursor + step);
  }

  giveKind(kind) {
    this.label(naming(kind));
  }

  // A frame that the user cannot see is not confirmed.
  accept() {
    const stages = [...this.tiles.children].map((tile) => $(".stage", tile));
    if (stages.some(isLoading)) return sayStillLoading();
    const seen = stages.flatMap((stage, at) => (hasPicture(stage) ? this.items[this.start + at].frames : []));
    const frames = seen.filter((frame) => !frame.given.label);
    const said = `Accepted ${counted(frames.length, "frame")} as judged`;
    setLabels([[frames, (frame) => judging(labelAsJudged(frame))(frame)]], () => said, this.goBack());
    this.turn(1);
  }

  keys() {
    const item = this.items[this.cursor];
    const columns = getComputedStyle(this.tiles).gridTemplateColumns.split(" ").length;
    const move = (by) => () => this.follow(this.cursor + by);
    const moves = {
      ArrowLeft: move(-1),
      ArrowRight: move(1),
      ArrowUp: move(-columns),
      ArrowDown: move(columns),
      Home: move(-Infinity),
      End: move(Infinity),
      PageUp: () => this.turn(-1),
      PageDown: () => this.turn(1),
      Enter: () => openViewer(this, this.cursor),
      k: () => openViewer(this, this.cursor, { toName: true }),
      a: deliberate(() => this.accept()),
    };
    const labels = labelKeys({
      judge: (edit) => this.label(edit),
      edit: (edit) => this.label(edit, 0),
      name: (kind) => this.giveKind(kind),
    });
    const confirm = deliberate(() => isProposed(item) && this.label(confirming(proposalOf(item), item)));
    return item ? { ...labels, ...moves, g: confirm } : {};
  }
}
