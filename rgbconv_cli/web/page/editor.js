// Editing the kernel's weights in place.

import { all, byId, fill, formatShape, h, shaded, styled, tinted } from "./dom.js";
import { change, discardDrafts, editAsTyped, showValue } from "./fields.js";
import { makeNudgeable } from "./nudge.js";
import { shortened } from "./numbers.js";
import { onAnswer } from "./store.js";
import { resized, slicesOf } from "./weights.js";

export const PASTED = "pasted"; // The kernel that has nothing but its weights.
export const UNEDITED = { weights: null, factor: null };

const SIZES = ["1×1", "2×2", "3×3", "4×4", "5×5", "7×7", "9×9", "1×3", "3×1"];
const WEIGHT_STEP = 0.1;
const MOST_COLUMNS_BESIDE_THE_NAME = 4; // A wider slice has its name above it.

let kernel; // As the server last described it.
let cellLayout; // The cells are kept while this stays the same, and so is the focus.
const cellPlaces = new WeakMap();

export const shownKernel = () => kernel;

/** Returns a copy of the weights and the factor that are in force in a state. */
export function editable(state) {
  return {
    weights: structuredClone(state.weights ?? kernel.weights),
    factor: state.factor ?? kernel.factor,
  };
}

/** Makes the changes that put a text into a cell. */
export function withWeight(state, cell, text) {
  if (!cell.isConnected) return {}; // The kernel has been replaced meanwhile.
  const { slice, row, column } = cellPlaces.get(cell);
  const changes = editable(state);
  slicesOf(changes.weights, kernel.filter)[slice][row][column] = text;
  return changes;
}

/** Moves the focus: left and right from the ends of a cell's text, and down with Enter. */
function moveFocus(event) {
  const { target: cell, key, shiftKey } = event;
  const width = kernel.shape.at(-1);
  let distance = 0;
  if (key === "Enter") distance = shiftKey ? -width : width;
  if (key === "ArrowLeft" && !shiftKey && cell.selectionStart === 0) distance = -1;
  if (key === "ArrowRight" && !shiftKey && cell.selectionEnd === cell.value.length) distance = 1;
  const cells = all("input", byId("slices"));
  const next = cells[cells.indexOf(cell) + distance];
  if (!distance || !next) return;
  event.preventDefault();
  next.focus();
}

function makeCell(name, slice, row, column) {
  const cell = h("input", { ariaLabel: `${name}, row ${row}, column ${column}` });
  cellPlaces.set(cell, { slice, row, column });
  editAsTyped(cell, (text, state) => withWeight(state, cell, text || "0"));
  makeNudgeable(cell, WEIGHT_STEP);
  cell.addEventListener("keydown", moveFocus);
  cell.addEventListener("focus", () => cell.select());
  return cell;
}

function makeSlice({ name, texts }, slice) {
  const element = tinted(h("div.slice", h("span.channel", name)), name);
  if (!texts) {
    element.append(h("img.weights", { alt: `${name} weights` }));
    return element;
  }
  const columns = texts[0].length;
  const cells = texts.map((line, row) =>
    line.map((_, column) => makeCell(name, slice, row, column)),
  );
  element.append(styled(h("div.cells", cells), { columns }));
  element.classList.toggle("wide", columns > MOST_COLUMNS_BESIDE_THE_NAME);
  return element;
}

function layOutSlices() {
  const layout = JSON.stringify([kernel.shape, kernel.slices.map(({ name }) => name)]);
  if (layout === cellLayout) return;
  cellLayout = layout;
  discardDrafts(byId("slices"));
  fill(byId("slices"), kernel.slices.map(makeSlice));
}

/** Tells how many characters fit into a cell. */
function roomInCell(columns) {
  if (columns <= 3) return 7;
  return columns <= 5 ? 6 : 5;
}

/** Fills the cells. A long number is rounded until its cell has the focus. */
function showSlices() {
  const room = roomInCell(kernel.shape.at(-1));
  kernel.slices.forEach(({ texts: rounded, shades, picture }, slice) => {
    const element = byId("slices").children[slice];
    if (picture) {
      element.querySelector("img").src = picture;
      return;
    }
    for (const cell of all("input", element)) {
      const { row, column } = cellPlaces.get(cell);
      const text = slicesOf(kernel.weights, kernel.filter)[slice][row][column];
      cell.title = text;
      const short = text.length <= room ? text : shortened(rounded[row][column], room);
      showValue(shaded(cell, shades[row][column]), short, text);
    }
  });
}

function editingHint() {
  if (kernel.slices[0].texts) return "Type, press ↑ ↓, drag, or paste a matrix.";
  const limit = kernel.weights ? "Too large to edit at this size." : "Too large to edit.";
  return `${limit} Blue is below 0, and orange above.`;
}

function showTools(state) {
  byId("kernel-shape").textContent = formatShape(kernel.shape) + (state.weights ? ", edited" : "");
  byId("reshape").hidden = !kernel.weights;
  byId("editing-hint").textContent = editingHint();
  showValue(byId("factor"), kernel.factor);
  showValue(byId("size"), formatShape(kernel.shape.slice(-2)));
  showValue(byId("per-colour"), kernel.shape.length > 2);
  byId("per-colour").disabled = kernel.shape.length > 3;
  byId("revert").disabled = !state.weights || state.kernel === PASTED;
}

/** Replaces all the weights by what `convert` makes of them. */
function convertWeights(control, convert) {
  discardDrafts(byId("slices"));
  change(control, (state) => {
    const { weights, factor } = editable(state);
    return { weights: convert(weights), factor };
  });
}

export function setUpEditor() {
  byId("size").append(...SIZES.map((size) => new Option(size)));
  byId("size").oninput = ({ target }) => {
    const [height, width] = target.value.split("×").map(Number);
    convertWeights(target, (weights) => resized(weights, height, width));
  };
  byId("per-colour").oninput = ({ target }) => {
    const isPerColour = target.checked;
    convertWeights(target, (weights) => {
      const [first] = slicesOf(weights, 0);
      return isPerColour ? [first, structuredClone(first), structuredClone(first)] : first;
    });
  };
  editAsTyped(byId("factor"), (text, state) => ({ ...editable(state), factor: text || "1" }));
  byId("revert").onclick = ({ target }) => {
    discardDrafts(byId("kernel-section"));
    change(target, UNEDITED);
  };
  onAnswer((answer, state) => {
    kernel = answer.kernel;
    layOutSlices();
    showSlices();
    showTools(state);
  });
}
