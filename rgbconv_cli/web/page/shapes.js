// The table of shapes, the size formula, and a layer with any number of filters.

import { byId, fill, formatCount, formatShape, h, styled, tableRow } from "./dom.js";
import { change, showValue } from "./fields.js";
import { onAnswer } from "./store.js";

const MOST_DRAWN_PLANES = 32;
const HEADINGS = [
  "Layer",
  "Type",
  "Output C×H×W",
  "Parameters",
  "Multiply-adds",
  "Receptive field",
];
const FORMULA_IN_WORDS = {
  length: "input",
  padding: "padding",
  dilation: "dilation",
  kernel: "kernel",
  stride: "stride",
  outputs: "size",
};

function layerRow(layer) {
  // A count is left blank if it is 0, and also if it is not known.
  const counts = [layer.params, layer.mult_adds].map((count) => (count ? formatCount(count) : ""));
  const field = formatShape(layer.receptive_field ?? []);
  const shape = formatShape(layer.output_shape);
  return tableRow("td", [layer.name, layer.type, shape, ...counts, field]);
}

function layerTable(shapes) {
  const inputRow = tableRow("td", ["input", "", formatShape(shapes.input_shape), "", "", ""]);
  const totals = [shapes.total_params, shapes.total_mult_adds].map(formatCount);
  const table = h(
    "table.shapes",
    h("thead", tableRow("th", HEADINGS)),
    h("tbody", inputRow, shapes.layers.map(layerRow)),
    h("tfoot", tableRow("td", ["Total", "", "", ...totals, ""])),
  );
  return h("div.scroller", table);
}

function formulaRow(label, { length, padding, dilation, kernel, stride, outputs }) {
  const term = (text) => h("td.term", text);
  const sign = (text) => h("td", text);
  return h(
    "tr",
    h("th", label),
    [sign("floor(("), term(length), sign("+"), term(padding)],
    [sign("−"), term(dilation), sign("× ("), term(kernel), sign("− 1) − 1) /"), term(stride)],
    [sign(") + 1 ="), h("td.term.outputs", outputs)],
  );
}

function formulaTable(formulas) {
  const withPadding = (axis) => ({ ...axis, padding: `${axis.before} + ${axis.after}` });
  const rows = formulas.map(({ name, axes: [down, across] }) => [
    formulaRow(`${name} height`, withPadding(down)),
    formulaRow(`${name} width`, withPadding(across)),
  ]);
  return h("div.scroller", h("table.formula", formulaRow("", FORMULA_IN_WORDS), rows));
}

/** Draws a tensor as a stack of planes, one for each entry along its first axis. */
function stack(kind, shape, label) {
  const count = Math.min(shape[0], MOST_DRAWN_PLANES);
  const planes = Array.from({ length: count }, (_, index) =>
    styled(h("i"), { depth: count - 1 - index }),
  );
  return h(
    `figure.stack.${kind}`,
    styled(h("div", planes), { count }),
    h("b", formatShape(shape)),
    h("span.quiet", label),
  );
}

function showLayer(layer) {
  const [filters] = layer.weight_shape;
  const isPooled = layer.layers.length > 1;
  const biases = `${filters} ${filters > 1 ? "biases" : "bias"}`;
  fill(
    byId("layer-shapes"),
    h(
      "div.stacks",
      stack("image", layer.input_shape, "input"),
      h("span.sign", "∗"),
      stack("filters", layer.weight_shape, "filters"),
      h("span.sign", isPooled ? "→" : "="),
      stack("maps", layer.output_shape, `one ${isPooled ? "pooled " : ""}map for each filter`),
    ),
    h(
      "p.count",
      `${layer.weight_shape.join(" × ")} weights + ${biases} = `,
      h("b", `${formatCount(layer.total_params)} parameters`),
      `, ${formatCount(layer.total_mult_adds)} multiply-adds`,
    ),
    h("code", layer.command),
  );
  byId("filter-count").value = filters;
  showValue(byId("filters"), filters);
}

/** Finds the formula of a network's chosen layer, or of the last layer with a window before it. */
function lastFormula(shapes, layerName) {
  const names = shapes.layers.map(({ name }) => name);
  const isReached = ({ name }) => names.indexOf(name) <= names.indexOf(layerName);
  return shapes.formulas.filter(isReached).slice(-1);
}

function show({ name, shapes, layer, layer_name: layerName }, state) {
  if (state.tab !== "shapes") return;
  const formulas = layerName ? lastFormula(shapes, layerName) : shapes.formulas;
  const formula = formulas.length > 0 && [h("h2", "The size of a map"), formulaTable(formulas)];
  const table = [h("h2", name), layerTable(shapes)];
  // A network's table is long, so its formula comes first.
  fill(byId("own-shapes"), layerName ? [formula, table] : [table, formula]);
  if (layer) showLayer(layer);
}

export function setUpShapes() {
  const slider = byId("filters");
  slider.oninput = () => {
    change(slider, { filters: Number(slider.value) }, { isQuick: true, gesture: slider });
  };
  onAnswer(show);
}
