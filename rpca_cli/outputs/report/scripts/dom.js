// Finding and making elements. Whatever came from the user enters the page as text, never as markup.

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
export const fromTemplate = (id) => document.importNode($(id).content.firstElementChild, true);
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function draw(tag, attributes) {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  return shape;
}

// Where a pointer is in the whole pixels of an SVG's frame, or at its nearest edge.
export function pointIn(svg, { clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
  const { width, height } = svg.viewBox.baseVal;
  return [clamp(Math.round(x), 0, width - 1), clamp(Math.round(y), 0, height - 1)];
}

export const announce = (type, detail) => document.dispatchEvent(new CustomEvent(type, { detail }));
export const on = (type, listener) => document.addEventListener(type, ({ detail }) => listener(detail));

// Runs the action that `actions` has for a key. It leaves typing and the browser's shortcuts alone.
export function actOnKey(event, actions) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const action = actions[event.ctrlKey || event.metaKey ? `Control+${key}` : key];
  const isTyping = event.target.matches("input:not([type=radio], [type=range])");
  const isTheControls = event.target.matches("select, [type=range]") && key.length > 1;
  const isAPress = event.target.matches("a, button") && ["Enter", " "].includes(key);
  if (!action || event.defaultPrevented || event.altKey || isTyping || isTheControls || isAPress) return;
  event.preventDefault();
  action(event);
}

const DOUBLE_TAP = 350;
let lastAct = -Infinity;

// For an action that moves on: a held key, a double click or a double tap would repeat it on what nobody has seen.
export const deliberate = (action) => (event) => {
  const pause = event.timeStamp - lastAct;
  const isSecondClick = event.detail > 1;
  const isSecondTap = event.detail > 0 && pause < DOUBLE_TAP && matchMedia("(pointer: coarse)").matches;
  if (event.repeat || isSecondClick || isSecondTap) return;
  lastAct = event.timeStamp;
  action(event);
};

// What the page was told when it was made: the JSON in an element, or base64 of gzipped JSON.
export async function dataIn(element) {
  if (element.type === "application/json") return JSON.parse(element.textContent);
  const text = atob(element.textContent);
  const bytes = new Uint8Array(text.length).map((_, place) => text.charCodeAt(place));
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
}
