// Layers that are typed on the Shapes tab, with their table.

import { byId, fill, h, onPress, press, sentence } from "./dom.js";
import { change, editAsTyped, showValue } from "./fields.js";
import { layerTable, sizeFormulas } from "./shapes.js";
import { onAnswer } from "./store.js";

const count = (text, letter) => text.split(letter).length - 1;

// The table stays as it is while a layer is half typed.
const isUnfinished = (text) => count(text, "(") > count(text, ")") || !/\),?$/.test(text);

function mistake({ problem, fix }) {
  return h("div.message", { role: "status" }, h("p", `${sentence(problem)}\n${fix}`.trim()));
}

function show({ stack }, state) {
  if (state.tab !== "shapes") return;
  press(byId("shapes-of"), Boolean(stack));
  byId("stack-card").hidden = !stack;
  for (const card of [byId("own-shapes"), byId("layer-card")]) card.hidden = Boolean(stack);
  if (!stack) return;
  const { text, size, shapes, notes, error, command } = stack;
  showValue(byId("stack"), text);
  showValue(byId("stack-input"), size);
  fill(
    byId("stack-shapes"),
    error && mistake(error),
    notes.map((note) => h("p.quiet", h("b", "Note: "), sentence(note))),
    shapes && [layerTable(shapes), sizeFormulas(shapes.formulas)],
    command && [h("h2", "The command"), h("code", command)],
  );
}

export function setUpStack() {
  const buttons = byId("shapes-of");
  onPress(buttons, (value) => change(buttons, { shows_stack: value === "true" }));
  editAsTyped(byId("stack"), (stack) => ({ stack }), isUnfinished);
  editAsTyped(byId("stack-input"), (size) => ({ stack_input: size }));
  onAnswer(show);
}
