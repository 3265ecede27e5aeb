// Pasting a matrix. It becomes the kernel, and the user may then put it into one slice instead.

import { byId, channelName, fillIfChanged, h, onPress } from "./dom.js";
import { editable, PASTED, shownKernel, weightCells } from "./editor.js";
import { change, discardDrafts } from "./fields.js";
import { isOneNumber } from "./numbers.js";
import { ask } from "./server.js";
import { onAnswer } from "./store.js";
import { rankOf, withSlice } from "./weights.js";

let lastPaste = null; // The last matrix that could also be a slice of the kernel before it.

/** Makes the changes for a pasted text. `cell` is the cell that it was pasted into, if any. */
async function changesForPaste(text, cell, state) {
  const { weights, factor, multiplied } = await ask("paste", text);
  const values = multiplied.flat(Infinity);
  if (cell && values.length === 1) return weightCells.changesFor(state, cell, values[0]);

  const kernel = shownKernel();
  if (rankOf(weights) === 2 && kernel.weights && kernel.slices.length > 1) {
    const before = { kernel: state.kernel ?? null, map: state.map ?? null, ...editable(state) };
    lastPaste = { weights, multiplied, before, kernel };
  }
  return { kernel: PASTED, weights, factor, map: null };
}

function onPaste(event) {
  if (event.defaultPrevented) return; // The input matrix has taken it.
  const text = event.clipboardData.getData("text");
  const cell = event.target.closest?.("#slices input");
  const isForAnotherBox = !cell && ["text", "textarea"].includes(event.target.type);
  if (!text.trim() || isForAnotherBox || (cell && isOneNumber(text))) return;
  event.preventDefault();
  discardDrafts(byId("kernel-section"));
  change(byId("slices"), (state) => changesForPaste(text, cell, state));
}

/** Goes back to the kernel before the paste, and puts the matrix into one of its slices. */
function replaceSlice(index) {
  const { before, kernel, multiplied } = lastPaste;
  const weights = withSlice(before.weights, kernel.filter, Number(index), multiplied);
  change(byId("slices"), { ...before, weights });
}

function showOffer(_, state) {
  const isOffered = lastPaste !== null && state.weights === lastPaste.weights;
  byId("slice-offer").hidden = !isOffered;
  if (!isOffered) return;
  const names = lastPaste.kernel.slices.map(({ name }) => name);
  fillIfChanged(byId("slice-buttons"), names, (name, value) =>
    h("button", { value }, channelName(name)),
  );
}

export function setUpPasting() {
  document.addEventListener("paste", onPaste);
  onPress(byId("slice-buttons"), replaceSlice);
  onAnswer(showOffer);
}
