// A network's layers, a layer's maps, and the prediction.

import {
  all,
  byId,
  fill,
  fillIfChanged,
  formatPosition,
  formatShape,
  h,
  onPress,
  press,
  shaded,
  styled,
} from "./dom.js";
import { change } from "./fields.js";
import { countCells, sizeOf } from "./placement.js";
import { onAnswer, onPoint } from "./store.js";

const NEIGHBOURS = {
  ArrowUp: "previousElementSibling",
  ArrowLeft: "previousElementSibling",
  ArrowDown: "nextElementSibling",
  ArrowRight: "nextElementSibling",
};

/** Shows a list of buttons, of which only the pressed one is a stop for the Tab key. */
function showButtons(group, items, makeButton, pressedValue) {
  const isNew = fillIfChanged(group, items, makeButton);
  press(group, pressedValue);
  for (const button of all("button", group)) {
    const isPressed = button.ariaPressed === "true";
    button.tabIndex = isPressed ? 0 : -1;
    // Only the list scrolls to its button. The page stays where it is.
    if (isPressed && isNew) group.scrollTop = button.offsetTop - group.clientHeight / 2;
  }
}

function chooseByKeyOrClick(group, changesFor) {
  onPress(group, (value) => change(group, changesFor(value), { isQuick: true }));
  group.onkeydown = (event) => {
    const next = event.target[NEIGHBOURS[event.key]];
    if (!next) return;
    event.preventDefault();
    next.focus();
    next.click();
  };
}

function layerButton({ name, type, output_shape: shape }) {
  const details = h("span", h("span.quiet", type), " ", formatShape(shape));
  return h("button", { value: name }, h("b", name), details);
}

function mapButton({ number, title, caption = "", picture, value, shade }) {
  const face = picture ? h("img", { src: picture, alt: "" }) : shaded(h("b", value), shade);
  return h("button", { value: number, title: caption }, face, h("span", title));
}

function bars(entries) {
  const items = entries.map(({ label, share, text }) =>
    styled(h("li", h("span", { title: label }, label), h("b", text)), { share }),
  );
  return h("ol.bars", items);
}

function galleryWords({ gallery, largest, layer_shape: shape }) {
  if (largest) return "its largest values";
  if (!gallery) return `${formatShape(shape)}, shown above as one matrix`;
  const [count] = shape;
  if (gallery.length < count) return `the ${gallery.length} strongest of ${count} maps`;
  return "strongest map first";
}

function showPrediction(prediction) {
  const orders = Object.entries(prediction?.top ?? {});
  const lists = orders.map(([order, top]) =>
    h("div", h("h2", `Prediction from ${order.toUpperCase()}`), bars(top)),
  );
  const card = fill(
    byId("prediction"),
    prediction?.doubt && h("p.warning", prediction.doubt),
    lists,
  );
  card.classList.toggle("doubtful", Boolean(prediction?.doubt));
}

function show(answer, { tab }) {
  const { name, shapes, layer_name: layerName, gallery, largest } = answer;
  byId("network-name").textContent = name;
  byId("layer-count").textContent = `${shapes.layers.length} layers`;
  showButtons(byId("layers"), shapes.layers, layerButton, layerName);
  if (tab !== "network") return;
  byId("maps-title").textContent = `${layerName}: ${galleryWords(answer)}`;
  if (largest) fillIfChanged(byId("gallery"), [largest], bars);
  else showButtons(byId("gallery"), gallery ?? [], mapButton, answer.map);
  showPrediction(answer.prediction);
}

/** Says which part of the photo a value depends on. */
function fieldWords({ field, window: pixels, sees_all: seesAll }) {
  if (!field) return "";
  const [fieldSize, outlinedSize] = [field, sizeOf(pixels)].map(formatShape);
  if (seesAll) return `It sees the whole photo: its receptive field is ${fieldSize}.`;
  if (countCells(pixels) === 0) return "It sees only padding.";
  const rest = fieldSize === outlinedSize ? "" : ` The rest of its ${fieldSize} field is padding.`;
  return `It sees the outlined ${outlinedSize} pixels.${rest}`;
}

function valueWords(point) {
  if (point.index) return `The value at [${point.index.join(", ")}] is ${point.value}.`;
  return `Map ${point.map} at ${formatPosition(point.at)} is ${point.value}. ${fieldWords(point)}`;
}

export function setUpNetwork() {
  chooseByKeyOrClick(byId("layers"), (layer) => ({ layer, map: null, at: null }));
  chooseByKeyOrClick(byId("gallery"), (map) => ({ map: Number(map) }));
  onAnswer(show);
  onPoint((point) => (byId("readout").textContent = point ? valueWords(point) : ""));
}
