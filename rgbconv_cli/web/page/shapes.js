// The table of shapes, the size formula, and a layer with any number of filters.

import { byId, dims, fill, grouped, h, styled } from "./dom.js";
import { change, onAnswer } from "./store.js";

const MOST_PLANES = 32;

function table({ input_shape: input, layers, total_params: params, total_mult_adds: multAdds }) {
  const row = (tag, cells) =>
    h(
      "tr",
      cells.map((cell) => h(tag, cell)),
    );
  const counted = (number) => (number ? grouped(number) : "");
  const rows = layers.map((layer) => [
    layer.name,
    layer.type,
    dims(layer.output_shape),
    counted(layer.params),
    counted(layer.mult_adds),
    dims(layer.receptive_field ?? []),
  ]);
  return h(
    "table.shapes",
    h(
      "thead",
      row("th", [
        "Layer",
        "Type",
        "Output C×H×W",
        "Parameters",
        "Multiply-adds",
        "Receptive field",
      ]),
    ),
    h(
      "tbody",
      [["input", "", dims(input), "", "", ""], ...rows].map((cells) => row("td", cells)),
    ),
    h("tfoot", row("td", ["Total", "", "", grouped(params), grouped(multAdds), ""])),
  );
}

function formulaRow(label, { length, padding, dilation, kernel, stride, outputs }) {
  const term = (name, text) => h(`td.term.${name}`, text);
  const sign = (text) => h("td", text);
  return h(
    "tr",
    h("th", label),
    [sign("floor(("), term("input", length), sign("+"), term("sides", padding), sign("−")],
    [
      term("dilation", dilation),
      sign("× ("),
      term("kernel", kernel),
      sign("− 1) − 1) /"),
      term("stride", stride),
    ],
    [sign(") + 1 ="), term("outputs", outputs)],
  );
}

function formulas(steps) {
  const words = {
    length: "input",
    padding: "padding",
    dilation: "dilation",
    kernel: "kernel",
    stride: "stride",
  };
  const rows = steps.map(({ name, axes }) =>
    axes.map((axis, index) =>
      formulaRow(`${name} ${["height", "width"][index]}`, {
        ...axis,
        padding: `${axis.before} + ${axis.after}`,
      }),
    ),
  );
  return h("table.formula", formulaRow("", { ...words, outputs: "size" }), rows);
}

function stack(kind, shape, label) {
  const count = Math.min(shape[0], MOST_PLANES);
  const planes = Array.from({ length: count }, (_, index) =>
    styled(h("i"), { depth: count - 1 - index }),
  );
  return h(
    `figure.stack.${kind}`,
    styled(h("div", planes), { count }),
    h("b", dims(shape)),
    h("span.quiet", label),
  );
}

function showLayer(layer) {
  const [filters, ...filter] = layer.weight_shape;
  const sum = `${filters} × ${filter.join(" × ")} weights + ${filters} ${filters > 1 ? "biases" : "bias"} = `;
  fill(
    byId("layer-shapes"),
    h(
      "div.stacks",
      stack("image", layer.input_shape, "input"),
      h("span.sign", "∗"),
      stack("filters", layer.weight_shape, "filters"),
      h("span.sign", "="),
      stack("maps", layer.output_shape, "one map for each filter"),
    ),
    h(
      "p.count",
      sum,
      h("b", `${grouped(layer.total_params)} parameters`),
      `, ${grouped(layer.total_mult_adds)} multiply-adds`,
    ),
    h("code", layer.command),
  );
  byId("filter-count").value = filters;
  if (document.activeElement !== byId("filters")) byId("filters").value = filters;
}

/** Of a network: that of the chosen layer, or of the last one with a window before it. */
function lastFormula(shapes, layer) {
  const names = shapes.layers.map(({ name }) => name);
  return shapes.formulas
    .filter(({ name }) => names.indexOf(name) <= names.indexOf(layer))
    .slice(-1);
}

function show({ name, shapes, layer }, state) {
  if (state.tab !== "shapes") return;
  const steps = state.layer ? lastFormula(shapes, state.layer) : shapes.formulas;
  const formula = steps.length > 0 && [h("h2", "The size of a map"), formulas(steps)];
  const parts = [[h("h2", name), table(shapes)], formula];
  fill(byId("own-shapes"), state.layer ? parts.reverse() : parts);
  if (layer) showLayer(layer);
}

export function setUpShapes() {
  byId("filters").oninput = ({ target }) => change({ filters: Number(target.value) }, target);
  onAnswer(show);
}
