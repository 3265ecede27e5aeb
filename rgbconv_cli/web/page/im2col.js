// The convolution as one matrix product: each window is a column, and the filter is a row.

import { laterWords } from "./arithmetic.js";
import {
  byId,
  fill,
  fillIfChanged,
  formatCount,
  formatShape,
  h,
  onPress,
  press,
  shaded,
  tinted,
} from "./dom.js";
import { change } from "./fields.js";
import { clamp } from "./placement.js";
import { onPoint, pointAt } from "./store.js";

function matrixTable(matrix, chosenPosition) {
  const { columns, rows, weights, texts, is_padding: isPadding, bias, activation } = matrix;

  function cell(tag, text, column) {
    const element = h(tag, { onclick: () => pointAt(columns[column]) }, text);
    element.classList.toggle("chosen", String(columns[column]) === String(chosenPosition));
    return element;
  }

  function tapRow([channel, ...tap], row) {
    const values = texts[row].map((text, column) =>
      cell(isPadding[row][column] ? "td.padding" : "td.value", text, column),
    );
    const weight = shaded(h("td.weight", weights.texts[row]), weights.shades[row]);
    const name = h("th.channel", `${channel} [${tap}]`);
    return tinted(h("tr", name, weight, h("td.times", "×"), values), channel);
  }

  function resultRow(name, addition, sign, results) {
    const values = results.texts.map((text, column) =>
      shaded(cell("td.weight", text, column), results.shades[column]),
    );
    return h("tr", h("th", name), h("th", addition), h("td.times", sign), values);
  }

  const headings = columns.map((position, column) => cell("th", String(position), column));
  return h(
    "table.im2col",
    h("thead", h("tr", h("th"), h("th", "weights"), h("th"), headings)),
    h("tbody", rows.map(tapRow)),
    h(
      "tfoot",
      resultRow("sum", bias && `+ ${bias}`, "=", matrix.totals),
      activation && resultRow(activation, "", "→", matrix.activated),
    ),
  );
}

function explanation({ matrix, sums, weights_met: weightsMet }) {
  const sentences = ["Each window is unrolled into a column, and the filter multiplies them all."];
  if (weightsMet) sentences.push("Where a weight meets no input, the column has a hatched 0.");
  if (sums.length > 1) {
    const [[channel]] = matrix.rows;
    sentences.push(`Each channel has such a product of its own. This one is for ${channel}.`);
  }
  if (matrix.columns.length < matrix.outputs) {
    const count = formatCount(matrix.outputs);
    sentences.push(`These are ${matrix.columns.length} of the ${count} columns.`);
  }
  return sentences.join(" ");
}

function showTable(point) {
  const scroller = byId("matrix-table");
  const { scrollLeft, scrollTop } = scroller;
  fill(scroller, matrixTable(point.matrix, point.at));
  scroller.scrollTop = scrollTop;
  // The chosen column stays in the right half, clear of the weights.
  const { offsetLeft, offsetWidth } = scroller.querySelector(".chosen");
  const atRightEdge = offsetLeft + offsetWidth - scroller.clientWidth;
  const inMiddle = offsetLeft - scroller.clientWidth / 2;
  scroller.scrollLeft = clamp(scrollLeft, atRightEdge, Math.max(inMiddle, atRightEdge));
}

function show(point) {
  if (point.matrix === undefined) return; // Another tab is open.
  const { matrix, sums, later } = point;
  const channels = matrix && sums.length > 1 ? sums.map(({ terms }) => terms[0].name) : [];
  fillIfChanged(byId("matrix-channel"), channels, (name, value) => h("button", { value }, name));
  press(byId("matrix-channel"), point.channel);
  byId("matrix-later").textContent = later ? laterWords(later) : "";
  if (!matrix) {
    fill(byId("matrix-shapes"));
    fill(byId("matrix-words"), "This filter has too many weights to list. Try a smaller one.");
    fill(byId("matrix-table"));
    return;
  }
  const taps = matrix.rows.length;
  const [weights, columns, outputs] = [
    [1, taps],
    [taps, matrix.outputs],
    [1, matrix.outputs],
  ].map(formatShape);
  fill(byId("matrix-shapes"), `weights · columns: (${weights}) · (${columns}) = (${outputs})`);
  fill(byId("matrix-words"), explanation(point));
  showTable(point);
}

export function setUpIm2col() {
  const buttons = byId("matrix-channel");
  onPress(buttons, (channel) => change(buttons, { channel: Number(channel) }));
  onPoint(show);
}
