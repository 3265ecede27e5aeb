// A matrix as the input. It is typed or pasted as a whole, or edited cell by cell.

import { byId, formatShape } from "./dom.js";
import { change, discardDrafts, editAsTyped, showValue } from "./fields.js";
import { isOneNumber } from "./numbers.js";
import { ask } from "./server.js";
import { SliceEditor } from "./slices.js";
import { onAnswer } from "./store.js";
import { resized, slicesOf } from "./weights.js";

export const TYPED = "typed"; // The key of the input whose numbers are in the state.

const SIZES = ["2×2", "3×3", "4×4", "5×5", "6×6", "7×7", "8×8"];
const CELL_STEP = 1;

let shown; // The matrix as the server last described it.

/** Returns a copy of the numbers that are in force in a state. */
function numbersIn(state) {
  return structuredClone((state.photo === TYPED && state.matrix) || shown.values);
}

function withNumber(state, { slice, row, column }, text) {
  const matrix = numbersIn(state);
  slicesOf(matrix)[slice][row][column] = text;
  return { photo: TYPED, matrix };
}

const cells = new SliceEditor(byId("input-slices"), CELL_STEP, withNumber);

/** Makes the changes for a whole text. `cell` is the cell that it was pasted into, if any. */
async function changesForText(text, state, cell) {
  if (!text) return {};
  const { matrix } = await ask("matrix", text);
  const values = matrix.flat(Infinity);
  if (cell && values.length === 1) return cells.changesFor(state, cell, values[0]);
  return { photo: TYPED, matrix };
}

function onPaste(event) {
  const text = event.clipboardData.getData("text");
  if (isOneNumber(text) && event.target.type === "text") return;
  event.preventDefault();
  discardDrafts(byId("input-section"));
  const cell = event.target.closest(".cells input");
  change(cells.container, (state) => changesForText(text, state, cell));
}

function resize({ target }) {
  const [height, width] = target.value.split("×").map(Number);
  const firstCell = () => 0;
  discardDrafts(byId("input-section"));
  change(target, (state) => ({
    photo: TYPED,
    matrix: resized(numbersIn(state), height, width, firstCell),
  }));
}

function show({ input_matrix: matrix }) {
  shown = matrix;
  byId("input-section").hidden = !matrix;
  document.body.classList.toggle("matrix-input", matrix !== null);
  if (!matrix) {
    cells.show([], []);
    return;
  }
  const { shape, slices, values, text } = matrix;
  const remark = slices.length > 0 ? "" : ", too large for cells";
  byId("input-shape").textContent = formatShape(shape) + remark;
  byId("input-size").hidden = !values;
  showValue(byId("input-size"), formatShape(shape.slice(-2)));
  showValue(byId("input-text"), text);
  cells.show(shape, slices, values && slicesOf(values));
}

export function setUpInputMatrix() {
  byId("input-size").append(...SIZES.map((size) => new Option(size)));
  byId("input-size").oninput = resize;
  byId("input-text").addEventListener("input", () => discardDrafts(cells.container));
  editAsTyped(byId("input-text"), changesForText);
  byId("input-section").addEventListener("paste", onPaste);
  onAnswer(show);
}
