// The pictures side by side: pointing, walking, zooming and playing.

import { Camera } from "./camera.js";
import { all, byId, fill, h, styled, tinted } from "./dom.js";
import { listenForGestures } from "./gestures.js";
import { decoded, Painter } from "./painter.js";
import { cellAt, clamp, countCells, middleOf, sizeOf } from "./placement.js";
import {
  currentState,
  holdPicture,
  hover,
  onAnswer,
  onPoint,
  pointAt,
  setViewport,
} from "./store.js";

const ZOOM_STEP = 2;
const READABLE_CELL_REM = 3.6;
const CAPTION_AND_BAR_REM = 3.2; // The height that a figure needs besides its picture.
const LONG_WALK = 10; // Outputs, with Shift.
const WALKS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
// The window slides slowly over a worked example, and zooms in where it would be too small to see.
const FEW_OUTPUTS = 16;
const SLOW_SLIDE_MS = 1100;
const SLIDE_MS = 450;
const MANY_OUTPUTS = 400;
const LEAST_SCALE_TO_PLAY = 10;

const camera = new Camera();
const sizeWatcher = new ResizeObserver(measure);
let pictures = { panes: [] };
let point = null; // What the server said about the output that is pointed at.
let subject = null; // The zoom is kept for as long as the pictures are of the same thing.
let lastZoomed = null; // The place that the user has zoomed in on, since choosing an output.
let player = null;

const canvases = () => all("canvas", byId("panes"));
const remInPixels = () => parseFloat(getComputedStyle(document.documentElement).fontSize);
const outputAt = (place) => cellAt(point.placement, place);

function chosenOutput() {
  const position = currentState().at ?? point.at;
  return sizeOf(point.placement).map((cells, axis) => Math.min(position[axis], cells - 1));
}

function choose(position) {
  lastZoomed = null;
  pointAt(position);
}

function paintPane(painter, pane) {
  painter.picture(pane);
  painter.numbers(pane);
  if (pane.is_input) painter.padding(pane, pictures.size);
  if (!point) return;
  if (pane.is_input) {
    if (point.window) painter.window(point.window);
    return;
  }
  if (player) painter.hideAfter(point);
  // After a pool or a chain, the result has other cells than the first kernel's map.
  const output = pane.is_final && point.later ? point.later : point;
  if (output.at) painter.output(output);
}

function paint() {
  canvases().forEach((canvas, index) => {
    paintPane(new Painter(canvas, camera), pictures.panes[index]);
  });
}

/** Repaints at once with the pictures at hand, and asks for sharp ones. */
function cameraMoved() {
  byId("panes").classList.toggle("zoomed", camera.zoomed !== null);
  paint();
  setViewport({
    area: camera.zoomed && camera.area,
    box: camera.size.map((side) => Math.max(Math.round(side * devicePixelRatio), 1)),
  });
}

/** Arranges the pictures in as many columns as makes them largest. */
function arrange() {
  const { clientHeight, clientWidth } = byId("panes");
  const [top, left, bottom, right] = camera.bounds;
  const shape = clamp((right - left) / (bottom - top), 0.5, 2);
  const count = pictures.panes.length;
  const pictureHeight = (columns) => {
    const rowHeight = clientHeight / Math.ceil(count / columns);
    return Math.min(rowHeight - CAPTION_AND_BAR_REM * remInPixels(), clientWidth / columns / shape);
  };
  let columns = count;
  for (let fewer = count - 1; fewer >= 1; fewer--) {
    if (pictureHeight(fewer) >= pictureHeight(columns)) columns = fewer;
  }
  styled(byId("panes"), { shape, columns });
}

function measure() {
  const { clientHeight, clientWidth } = canvases()[0];
  const size = [clientHeight, clientWidth];
  if (!clientWidth || String(size) === String(camera.size)) return;
  camera.size = size;
  if (camera.zoomed) camera.moveTo(camera.centre);
  cameraMoved();
}

/** Finds the place that the user is looking at, which the buttons and the keys zoom in on. */
function placeOfInterest() {
  const chosen = point && middleOf(point.placement, chosenOutput());
  const candidates = camera.zoomed ? [lastZoomed, chosen] : [chosen];
  return candidates.find((place) => place && camera.shows(place)) ?? camera.centre;
}

function zoom(factor, place = placeOfInterest()) {
  lastZoomed = place;
  camera.zoom(factor, place);
  cameraMoved();
}

function zoomToValues() {
  const place = placeOfInterest();
  // The cells of a transposed convolution are smaller than the input's.
  const smallestCell = Math.min(1, ...(point?.placement ?? []).map(([, step]) => step));
  const readableScale = (READABLE_CELL_REM * remInPixels()) / smallestCell;
  camera.moveTo(place, Math.max(readableScale, camera.scale));
  if (point) choose(outputAt(place));
  cameraMoved();
}

function fit() {
  camera.zoomed = null;
  cameraMoved();
}

function pan(shift) {
  if (!camera.zoomed) return;
  camera.moveTo(camera.centre.map((value, axis) => value - shift[axis] / camera.scale));
  cameraMoved();
}

function walk(direction, distance) {
  const size = sizeOf(point.placement);
  const position = chosenOutput().map((cell, axis) =>
    clamp(cell + direction[axis] * distance, 0, size[axis] - 1),
  );
  choose(position);
  const place = middleOf(point.placement, position);
  const onePixelOn = place.map((value, axis) => value + direction[axis]);
  if (camera.zoomed && !(camera.shows(place) && camera.shows(onePixelOn))) {
    camera.moveTo(place);
    cameraMoved();
  }
}

const firstOutputInView = () => outputAt(camera.area.slice(0, 2));

/** Moves the window to the next output in view, row by row. */
function slide() {
  const [top, left] = firstOutputInView();
  const [bottom, right] = outputAt(camera.area.slice(2));
  const [row, column] = chosenOutput();
  if (column < right) choose([clamp(row, top, bottom), Math.max(column + 1, left)]);
  else choose([row < bottom ? row + 1 : top, left]);
}

function setPlaying(isPlaying) {
  clearInterval(player);
  player = null;
  byId("play").textContent = isPlaying ? "Pause" : "Play";
  if (isPlaying) {
    const outputs = countCells(point.placement);
    if (outputs > MANY_OUTPUTS && camera.scale < LEAST_SCALE_TO_PLAY) zoomToValues();
    choose(firstOutputInView());
    player = setInterval(slide, outputs <= FEW_OUTPUTS ? SLOW_SLIDE_MS : SLIDE_MS);
  }
  paint();
}

const KEY_ACTIONS = {
  "+": () => zoom(ZOOM_STEP),
  "=": () => zoom(ZOOM_STEP),
  "-": () => zoom(1 / ZOOM_STEP),
  0: fit,
  v: zoomToValues,
  " ": () => byId("play").checkVisibility() && setPlaying(!player),
};

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (point && event.key in WALKS) walk(WALKS[event.key], event.shiftKey ? LONG_WALK : 1);
  else if (event.key in KEY_ACTIONS) KEY_ACTIONS[event.key]();
  else return;
  event.preventDefault();
}

const GESTURE_ACTIONS = {
  hover(spot) {
    if (point && !player) hover(spot && outputAt(camera.placeOf(spot)));
  },
  click(spot) {
    if (point) choose(outputAt(camera.placeOf(spot)));
  },
  pan,
  zoom: (factor, spot) => zoom(factor, camera.placeOf(spot)),
};

function makeFigure() {
  const canvas = h("canvas", { tabIndex: 0, role: "application", onkeydown: onKey });
  listenForGestures(canvas, GESTURE_ACTIONS);
  return h("figure", h("figcaption"), h("div.frame", h("span.sign"), canvas), h("div.bar"));
}

function labelFigure(figure, { title, caption, sign, bar }) {
  const [figcaption, frame, legend] = figure.children;
  const [signElement, canvas] = frame.children;
  fill(
    figcaption,
    tinted(h("b.channel", { title }, title), title),
    h("span.quiet", { title: caption }, caption),
  );
  signElement.textContent = sign ?? "";
  canvas.ariaLabel = `${title}. Arrow keys move the window; plus and minus zoom.`;
  fill(legend, bar && [bar.ends[0], h("img", { src: bar.picture, alt: "to" }), bar.ends[1]]);
}

async function show(answer, state) {
  if (!answer.pictures) {
    if (player) setPlaying(false);
    return;
  }
  // A pane without a picture is the input, which the page already has.
  const panes = answer.pictures.panes.map((pane) =>
    pane.picture ? decoded(pane) : pictures.panes[0],
  );
  pictures = { ...answer.pictures, panes: await Promise.all(panes) };
  holdPicture(pictures.panes[0].id);
  camera.bounds = pictures.bounds;

  const container = byId("panes");
  if (container.children.length !== pictures.panes.length) {
    sizeWatcher.disconnect();
    fill(container, pictures.panes.map(makeFigure));
    sizeWatcher.observe(canvases()[0]);
  }
  pictures.panes.forEach((pane, index) => labelFigure(container.children[index], pane));
  const newSubject = String([state.photo, pictures.size]);
  if (camera.zoomed && newSubject !== subject) fit();
  subject = newSubject;
  arrange();
  measure();
}

export function setUpPictures() {
  byId("zoom-in").onclick = () => zoom(ZOOM_STEP);
  byId("zoom-out").onclick = () => zoom(1 / ZOOM_STEP);
  byId("zoom-values").onclick = zoomToValues;
  byId("zoom-fit").onclick = fit;
  byId("play").onclick = () => setPlaying(!player);
  new ResizeObserver(arrange).observe(byId("panes"));
  onAnswer(show);
  onPoint((answer) => {
    point = answer;
    paint();
  });
}
