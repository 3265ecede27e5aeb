// Choosing a kernel, and editing its weights in place.

import { all, byId, choose, dims, fill, h, shaded, showText, styled, tinted } from "./dom.js";
import { makeNudgeable } from "./nudge.js";
import { ask, complain } from "./server.js";
import { change, current, onAnswer } from "./store.js";
import { rankOf, resized, slicesOf, withSlice } from "./weights.js";

const SIZES = ["1×1", "2×2", "3×3", "4×4", "5×5", "7×7", "9×9", "1×3", "3×1"];
const LONGEST_TEXT = 7;
const UNEDITED = { weights: null, factor: null };

let kernel; // As the server last described it.
let layout; // Of the cells on the page. They are kept while it holds, and so is the focus.

const weightsNow = () => structuredClone(current().weights ?? kernel.weights);

function edit(weights, control, factor = current().factor ?? kernel.factor) {
  change({ weights, factor }, control);
}

async function paste(event, slice) {
  const text = event.clipboardData.getData("text");
  if (!/[\s,;]/.test(text.trim())) return; // One number, for this cell.
  event.preventDefault();
  const cell = event.target;
  try {
    const { weights, factor, multiplied } = await ask("paste", text);
    cell.blur();
    if (rankOf(weights) > 2 || kernel.shape.length === 2) edit(weights, cell, factor);
    else edit(withSlice(weightsNow(), kernel.filter, slice, multiplied), cell);
  } catch (error) {
    complain(cell, error);
  }
}

/** Left and right leave a cell at the ends of its text, and Enter goes down. */
function walk(event) {
  const { target, key, shiftKey } = event;
  const width = kernel.shape.at(-1);
  const steps = {
    ArrowLeft: !shiftKey && target.selectionStart === 0 && -1,
    ArrowRight: !shiftKey && target.selectionEnd === target.value.length && 1,
    Enter: shiftKey ? -width : width,
  }[key];
  const cells = all("input", byId("slices"));
  const next = steps && cells[cells.indexOf(target) + steps];
  if (!next) return;
  event.preventDefault();
  next.focus();
}

function makeCell(name, slice, row, column) {
  const cell = h("input", {
    ariaLabel: `${name}, row ${row}, column ${column}`,
    spellcheck: false,
  });
  makeNudgeable(cell, 0.1);
  cell.addEventListener("keydown", walk);
  cell.addEventListener("focus", () => {
    if (!cell.ariaInvalid) cell.value = slicesOf(weightsNow(), kernel.filter)[slice][row][column];
    cell.select();
  });
  cell.onblur = showSlices;
  cell.addEventListener("paste", (event) => paste(event, slice));
  cell.addEventListener("input", () => {
    const weights = weightsNow();
    slicesOf(weights, kernel.filter)[slice][row][column] = cell.value.trim() || "0";
    edit(weights, cell);
  });
  return cell;
}

function makeSlice({ name, texts, picture }, slice) {
  const cells = texts?.map((line, row) =>
    line.map((_, column) => makeCell(name, slice, row, column)),
  );
  const body = picture
    ? h("img.weights", { alt: `${name} weights` })
    : styled(h("div.cells", cells), { columns: texts[0].length });
  return tinted(h("div.slice", h("span.channel", name), body), name);
}

function layOutSlices() {
  const wanted = JSON.stringify([kernel.shape, kernel.slices.map(({ name }) => name)]);
  if (wanted === layout) return;
  layout = wanted;
  for (const cell of all("input", byId("slices"))) cell.onblur = null;
  fill(byId("slices"), kernel.slices.map(makeSlice));
}

/** A long number is rounded until its cell has the focus. */
function showSlices() {
  kernel.slices.forEach(({ texts: rounded, shades, picture }, slice) => {
    const element = byId("slices").children[slice];
    if (picture) {
      element.querySelector("img").src = picture;
      return;
    }
    const exact = slicesOf(kernel.weights, kernel.filter)[slice].flat();
    all("input", element).forEach((cell, index) => {
      const text = exact[index].length > LONGEST_TEXT ? rounded.flat()[index] : exact[index];
      showText(shaded(cell, shades.flat()[index]), text);
    });
  });
}

function showChoice(state, kernels) {
  const stem = (name) => name?.replace(/:.*/, ":");
  const entry = kernels.find(({ name }) => stem(name) === stem(state.kernel));
  const formula = byId("formula");
  byId("kernel").value = entry?.name ?? state.kernel ?? "";
  formula.hidden = !entry?.name.includes(":");
  formula.title = entry?.usage ?? "";
  showText(formula, state.kernel ?? "");
  const filter = fill(
    byId("filter"),
    kernel.maps.map((name, index) => new Option(name, index)),
  );
  filter.hidden = kernel.maps.length < 2;
  filter.value = Math.min(state.map ?? 0, kernel.maps.length - 1);
  byId("kernel-shape").textContent = dims(kernel.shape) + (state.weights ? ", edited" : "");
  byId("description").textContent = formula.hidden
    ? kernel.description
    : `${entry.usage}. ${kernel.description}`;
}

function showTools(state) {
  const hasCells = Boolean(kernel.slices[0].texts);
  byId("reshape").hidden = !kernel.weights;
  byId("editing-hint").textContent = hasCells
    ? "Type, press ↑ ↓, drag, or paste a matrix."
    : `Too large to edit${kernel.weights ? " at this size" : ""}. Blue is below 0, and orange above.`;
  showText(byId("factor"), kernel.factor);
  choose(byId("size"), dims(kernel.shape.slice(-2)));
  Object.assign(byId("per-colour"), {
    checked: kernel.shape.length > 2,
    disabled: kernel.shape.length > 3,
  });
  byId("revert").disabled = !state.weights;
}

function setUpChoice(kernels, first) {
  const group = (label, entries) =>
    h(
      "optgroup",
      { label },
      entries.map(({ name }) => new Option(name.split(":")[0], name)),
    );
  fill(
    byId("kernel"),
    h("optgroup", { label: "At the start" }, new Option(first, "")),
    group("Built in", [...kernels.filter(({ name }) => !name.includes(":")), { name: "example" }]),
    group(
      "From a formula",
      kernels.filter(({ name }) => name.includes(":")),
    ),
  );
  for (const control of [byId("kernel"), byId("formula")]) {
    control.oninput = () =>
      change({ kernel: control.value || null, map: null, ...UNEDITED }, control);
  }
  byId("filter").oninput = ({ target }) => change({ map: Number(target.value) }, target);
}

export function setUpEditor({ kernels, first_kernel: first }) {
  setUpChoice(kernels, first);
  fill(
    byId("size"),
    SIZES.map((size) => new Option(size)),
  );
  byId("size").oninput = ({ target }) =>
    edit(resized(weightsNow(), ...target.value.split("×").map(Number)), target);
  byId("factor").oninput = ({ target }) => edit(weightsNow(), target, target.value.trim() || "1");
  byId("per-colour").oninput = ({ target }) => {
    const [slice] = slicesOf(weightsNow(), 0);
    edit(target.checked ? [0, 1, 2].map(() => structuredClone(slice)) : slice, target);
  };
  byId("revert").onclick = ({ target }) => change(UNEDITED, target);
  onAnswer((answer, state) => {
    kernel = answer.kernel;
    showChoice(state, kernels);
    layOutSlices();
    showSlices();
    showTools(state);
  });
}
