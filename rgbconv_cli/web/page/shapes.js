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
  output_padding: "output padding",
  outputs: "size",
};

function layerRow(layer) {
  // A count is left blank if it is 0, and also if it is not known.
  const counts = [layer.params, layer.mult_adds].map((count) => (count ? formatCount(count) : ""));
  const field = formatShape(layer.receptive_field ?? []);
  const shape = formatShape(layer.output_shape);
  return tableRow("td", [layer.name, layer.type, shape, ...counts, field]);
}

export function layerTable(shapes) {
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

const term = (text) => h("td.term", text);
const sign = (text) => h("td", text);

function formulaCells({ length, padding, dilation, kernel, stride, rounding = "floor" }) {
  return [
    [sign(`${rounding}((`), term(length), sign("+"), term(padding)],
    [sign("−"), term(dilation), sign("× ("), term(kernel), sign("− 1) − 1) /"), term(stride)],
    sign(") + 1 ="),
  ];
}

function transposedCells({ length, padding, dilation, kernel, stride, output_padding: added }) {
  return [
    [sign("("), term(length), sign("− 1) ×"), term(stride), sign("− ("), term(padding)],
    [sign(") +"), term(dilation), sign("× ("), term(kernel), sign("− 1) + 1 +"), term(added)],
    sign("="),
  ];
}

/** Adds the terms that are not plain numbers. A pool with ceil_mode may have one more window. */
function termsOf(axis) {
  const { length, before, after, dilation, kernel, stride, outputs } = axis;
  const steps = (length + before + after - dilation * (kernel - 1) - 1) / stride;
  const rounding = outputs > Math.floor(steps) + 1 ? "ceil" : "floor";
  return { ...axis, padding: `${before} + ${after}`, rounding };
}

function formulaTable(formulas, cellsFor) {
  if (formulas.length === 0) return null;
  const row = (label, terms) =>
    h("tr", h("th", label), cellsFor(terms), h("td.term.outputs", terms.outputs));
  const rows = formulas.map(({ name, axes: [down, across] }) => [
    row(`${name} height`, termsOf(down)),
    row(`${name} width`, termsOf(across)),
  ]);
  return h("div.scroller", h("table.formula", row("", FORMULA_IN_WORDS), rows));
}

/** Fills in the size formula for each of these layers. A transposed convolution has its own. */
export function sizeFormulas(formulas) {
  if (formulas.length === 0) return null;
  const ordinary = formulas.filter((formula) => !formula.is_transposed);
  const transposed = formulas.filter((formula) => formula.is_transposed);
  return [
    h("h2", "The size of a map"),
    formulaTable(ordinary, formulaCells),
    formulaTable(transposed, transposedCells),
  ];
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
  const formula = sizeFormulas(formulas);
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
