// Editing the kernel's weights in place.

import { byId, formatShape } from "./dom.js";
import { change, discardDrafts, editAsTyped, showValue } from "./fields.js";
import { SliceEditor } from "./slices.js";
import { onAnswer } from "./store.js";
import { resized, slicesOf } from "./weights.js";

export const PASTED = "pasted"; // The kernel that has nothing but its weights.
export const UNEDITED = { weights: null, factor: null };

const SIZES = ["1×1", "2×2", "3×3", "4×4", "5×5", "7×7", "9×9", "1×3", "3×1"];
const WEIGHT_STEP = 0.1;
const COLOURS = 3;

let kernel; // As the server last described it.
let inputChannels;

export const shownKernel = () => kernel;

/** Returns a copy of the weights and the factor that are in force in a state. */
export function editable(state) {
  return {
    weights: structuredClone(state.weights ?? kernel.weights),
    factor: state.factor ?? kernel.factor,
  };
}

/** Makes the changes that put a text into one weight. */
function withWeight(state, { slice, row, column }, text) {
  const changes = editable(state);
  slicesOf(changes.weights, kernel.filter)[slice][row][column] = text;
  return changes;
}

export const weightCells = new SliceEditor(byId("slices"), WEIGHT_STEP, withWeight);

function editingHint() {
  if (kernel.slices[0].texts) return "Type, press ↑ ↓, drag, or paste a matrix.";
  const limit = kernel.weights ? "Too large to edit at this size." : "Too large to edit.";
  return `${limit} Blue is below 0, and orange above.`;
}

function showTools(state, isMatrix) {
  byId("kernel-shape").textContent = formatShape(kernel.shape) + (state.weights ? ", edited" : "");
  byId("reshape").hidden = !kernel.weights;
  byId("editing-hint").textContent = editingHint();
  showValue(byId("factor"), kernel.factor);
  showValue(byId("size"), formatShape(kernel.shape.slice(-2)));
  showValue(byId("per-colour"), kernel.shape.length > 2);
  const hasNoUse = kernel.shape.length === 2 && inputChannels === 1;
  byId("per-colour").disabled = kernel.shape.length > 3 || hasNoUse;
  byId("per-colour-label").textContent = isMatrix ? "3-D" : "RGB";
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
      if (!isPerColour) return first;
      return Array.from({ length: inputChannels }, () => structuredClone(first));
    });
  };
  editAsTyped(byId("factor"), (text, state) => ({ ...editable(state), factor: text || "1" }));
  byId("revert").onclick = ({ target }) => {
    discardDrafts(byId("kernel-section"));
    change(target, UNEDITED);
  };
  onAnswer((answer, state) => {
    kernel = answer.kernel;
    const matrix = answer.input_matrix;
    inputChannels = matrix ? (matrix.shape.at(-3) ?? 1) : COLOURS;
    const exactTexts = kernel.weights && slicesOf(kernel.weights, kernel.filter);
    weightCells.show(kernel.shape, kernel.slices, exactTexts);
    showTools(state, matrix !== null);
  });
}
