// A network's layers, a layer's maps, and the prediction.

import { all, byId, dims, fill, h, onPress, press, styled } from "./dom.js";
import { change, onAnswer, onPoint } from "./store.js";

let shownMap;

/** Rebuilds a list of buttons only when it has changed, so that focus and scrolling stay. */
function showButtons(group, items, make, pressed) {
  const key = JSON.stringify(items);
  const isNew = group.key !== key;
  group.key = key;
  if (isNew) fill(group, items.map(make));
  press(group, pressed);
  if (isNew) group.querySelector("[aria-pressed=true]")?.scrollIntoView({ block: "nearest" });
  for (const button of all("button", group))
    button.tabIndex = button.ariaPressed === "true" ? 0 : -1;
}

function chooseByKeyOrClick(group, choose) {
  onPress(group, choose);
  group.onkeydown = (event) => {
    const { previousElementSibling: before, nextElementSibling: after } = event.target;
    const next = { ArrowUp: before, ArrowLeft: before, ArrowDown: after, ArrowRight: after }[
      event.key
    ];
    if (!next) return;
    event.preventDefault();
    next.focus();
    next.click();
  };
}

function layerButton({ name, type, output_shape: shape }) {
  return h(
    "button",
    { value: name, title: name },
    h("b", name),
    h("span.quiet", type),
    h("span", dims(shape)),
  );
}

function mapButton({ number, title, caption, picture }) {
  return h(
    "button",
    { value: number, title: caption },
    h("img", { src: picture, alt: "" }),
    h("span", title),
  );
}

function bars(entries) {
  return h(
    "ol.bars",
    entries.map(({ label, share, text }) =>
      styled(h("li", h("span", { title: label }, label), h("b", text)), { share }),
    ),
  );
}

function show({ name, shapes, layer_name: layer, gallery, map, largest, prediction }, { tab }) {
  byId("network-name").textContent = name;
  byId("layer-count").textContent = `${shapes.layers.length} layers`;
  showButtons(byId("layers"), shapes.layers, layerButton, layer);
  if (tab !== "network") return;
  const count = shapes.layers.find((one) => one.name === layer)?.output_shape[0];
  const which =
    gallery?.length < count
      ? `the ${gallery.length} strongest of ${count} maps`
      : "strongest map first";
  const about = gallery ? which : largest ? "its largest values" : "no feature maps";
  byId("maps-title").textContent = `${layer}: ${about}`;
  shownMap = map;
  if (largest) showButtons(byId("gallery"), [largest], bars);
  else showButtons(byId("gallery"), gallery ?? [], mapButton, map);
  const orders = Object.entries(prediction ?? {});
  fill(
    byId("prediction"),
    orders.map(([order, top]) => [h("h2", `Prediction from ${order.toUpperCase()}`), bars(top)]),
  );
}

function showValue(point) {
  const field = point?.window
    ? `It sees the outlined ${dims(point.window.map((gridAxis) => gridAxis[2]))} pixels.`
    : "";
  const value =
    point &&
    `Map ${shownMap ?? 0} at row ${point.at[0]}, column ${point.at[1]} is ${point.value}. ${field}`;
  byId("readout").textContent = value ?? "";
}

export function setUpNetwork() {
  chooseByKeyOrClick(byId("layers"), (layer) =>
    change({ layer, map: null, at: null }, byId("layers")),
  );
  chooseByKeyOrClick(byId("gallery"), (map) => change({ map: Number(map) }));
  onAnswer(show);
  onPoint(showValue);
}
