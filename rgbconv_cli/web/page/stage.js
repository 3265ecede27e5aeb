// The pictures side by side: pointing, walking, zooming and playing.

import { Camera, cellAt, clamp, middleOf } from "./camera.js";
import { all, byId, fill, h, styled, tinted } from "./dom.js";
import { decoded, Painter } from "./painter.js";
import { current, hold, hover, look, onAnswer, onPoint, pointAt } from "./store.js";

const ZOOM_STEP = 2;
const READABLE_CELL = 3.6; // In rem.
const CLICK_SLACK = 4; // Screen pixels that a click may move.
const WALKS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

const camera = new Camera();
const sizeWatcher = new ResizeObserver(measure);
let stage = { panes: [] };
let point = null;
let photo = null;
let player = null;

const canvases = () => all("canvas", byId("panes"));
const pinned = () =>
  point.placement.map((gridAxis, axis) =>
    Math.min((current().at ?? point.at)[axis], gridAxis[2] - 1),
  );
const placeOfOutput = (at) => point.placement.map((gridAxis, axis) => middleOf(gridAxis, at[axis]));
const outputAt = (place) => point.placement.map((gridAxis, axis) => cellAt(gridAxis, place[axis]));
const placeOfEvent = (event) => camera.placeOf([event.offsetY, event.offsetX]);

function paint() {
  canvases().forEach((canvas, index) => {
    const [painter, pane] = [new Painter(canvas, camera), stage.panes[index]];
    painter.picture(pane);
    painter.numbers(pane);
    if (pane.is_input) painter.padding(pane, stage.size);
    if (!point) return;
    if (player && !pane.is_input) painter.hideAfter(point);
    if (!pane.is_input) painter.output(pane, placeOfOutput(point.at));
    else if (point.window) painter.window(point.window);
  });
}

/** Repaints at once with the pictures at hand, and asks for sharp ones. */
function moved() {
  paint();
  look({
    area: camera.zoomed && camera.area,
    box: camera.size.map((side) => Math.max(Math.round(side * devicePixelRatio), 1)),
  });
}

function measure() {
  const { clientHeight, clientWidth } = canvases()[0];
  if (!clientWidth || String([clientHeight, clientWidth]) === String(camera.size)) return;
  camera.size = [clientHeight, clientWidth];
  if (camera.zoomed) camera.moveTo(camera.centre);
  moved();
}

function zoom(factor, fixed = point ? placeOfOutput(pinned()) : camera.centre) {
  camera.zoom(factor, fixed);
  moved();
}

function zoomToValues() {
  if (!point) return;
  const rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
  camera.moveTo(placeOfOutput(pinned()), READABLE_CELL * rem);
  moved();
}

function fit() {
  camera.zoomed = null;
  moved();
}

function walk(steps, distance) {
  const at = pinned().map((cell, axis) =>
    clamp(cell + steps[axis] * distance, 0, point.placement[axis][2] - 1),
  );
  const [place, area] = [placeOfOutput(at), camera.area];
  pointAt(at);
  if (place.some((middle, axis) => middle < area[axis] + 1 || middle > area[axis + 2] - 1)) {
    camera.moveTo(place);
    moved();
  }
}

/** The window runs over the outputs in view, row by row. */
function slide() {
  const [first, last] = [camera.area.slice(0, 2), camera.area.slice(2)].map(outputAt);
  const [row, column] = pinned();
  if (column < last[1]) pointAt([clamp(row, first[0], last[0]), Math.max(column + 1, first[1])]);
  else pointAt([row < last[0] ? row + 1 : first[0], first[1]]);
}

function setPlaying(isPlaying) {
  clearInterval(player);
  player = null;
  byId("play").textContent = isPlaying ? "Pause" : "Play";
  if (isPlaying) {
    const outputs = point.placement[0][2] * point.placement[1][2];
    if (outputs > 400 && camera.scale < 10) zoomToValues();
    pointAt(outputAt(camera.area.slice(0, 2)));
    player = setInterval(slide, outputs <= 16 ? 1100 : 450);
  }
  paint();
}

function onKey(event) {
  const actions = {
    "+": () => zoom(ZOOM_STEP),
    "=": () => zoom(ZOOM_STEP),
    "-": () => zoom(1 / ZOOM_STEP),
    0: fit,
    v: zoomToValues,
    " ": () => byId("play").checkVisibility() && setPlaying(!player),
  };
  const steps = point && WALKS[event.key];
  if (event.ctrlKey || event.metaKey || event.altKey || !(steps || actions[event.key])) return;
  event.preventDefault();
  if (steps) walk(steps, event.shiftKey ? 10 : 1);
  else actions[event.key]();
}

/** Hovering shows an output for the moment, a click keeps it, and a drag pans. */
function listenToPointer(canvas) {
  let drag = null;
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    drag = { from: [event.clientY, event.clientX], centre: camera.centre, hasMoved: false };
  };
  canvas.onpointermove = (event) => {
    if (drag) {
      const shift = [event.clientY - drag.from[0], event.clientX - drag.from[1]];
      drag.hasMoved ||= Math.hypot(...shift) > CLICK_SLACK;
      if (!drag.hasMoved || !camera.zoomed) return;
      camera.moveTo(drag.centre.map((place, axis) => place - shift[axis] / camera.scale));
      moved();
    } else if (point && !player) {
      hover(outputAt(placeOfEvent(event)));
    }
  };
  canvas.onpointerup = (event) => {
    if (point && drag && !(drag.hasMoved && camera.zoomed)) pointAt(outputAt(placeOfEvent(event)));
  };
  canvas.onlostpointercapture = () => (drag = null);
  canvas.onpointerleave = () => hover(null);
  canvas.onwheel = (event) => {
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / 300), placeOfEvent(event));
  };
}

function makePane() {
  const canvas = h("canvas", { tabIndex: 0, role: "application", onkeydown: onKey });
  listenToPointer(canvas);
  return h("figure", h("figcaption"), h("div.frame", h("span.sign"), canvas), h("div.bar"));
}

function describe(figure, { title, caption, sign, bar }) {
  const [figcaption, frame, legend] = figure.children;
  fill(
    figcaption,
    tinted(h("b.channel", title), title),
    h("span.quiet", { title: caption }, caption),
  );
  frame.firstChild.textContent = sign ?? "";
  frame.lastChild.ariaLabel = `${title}. Arrow keys move the window; plus and minus zoom.`;
  fill(legend, bar && [bar.ends[0], h("img", { src: bar.picture, alt: "to" }), bar.ends[1]]);
}

async function show(answer, state) {
  if (!answer.pictures) {
    if (player) setPlaying(false);
    return;
  }
  const pictures = answer.pictures.panes.map((pane) =>
    pane.picture ? decoded(pane) : stage.panes[0],
  );
  stage = { ...answer.pictures, panes: await Promise.all(pictures) };
  hold(stage.panes[0].id);
  const [top, left, bottom, right] = (camera.bounds = stage.bounds);
  const panes = styled(byId("panes"), { shape: clamp((right - left) / (bottom - top), 0.5, 2) });
  if (panes.children.length !== stage.panes.length) {
    sizeWatcher.disconnect();
    fill(panes, stage.panes.map(makePane));
    sizeWatcher.observe(canvases()[0]);
  }
  stage.panes.forEach((pane, index) => describe(panes.children[index], pane));
  if (camera.zoomed && photo !== state.photo) fit();
  photo = state.photo;
  measure();
}

export function setUpStage() {
  byId("zoom-in").onclick = () => zoom(ZOOM_STEP);
  byId("zoom-out").onclick = () => zoom(1 / ZOOM_STEP);
  byId("zoom-values").onclick = zoomToValues;
  byId("zoom-fit").onclick = fit;
  byId("play").onclick = () => setPlaying(!player);
  onAnswer(show);
  onPoint((answer) => {
    point = answer;
    paint();
  });
}
