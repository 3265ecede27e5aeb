// Choosing a kernel, its formula, and one of its filters.

import { byId, fill, fillIfChanged, h } from "./dom.js";
import { PASTED, UNEDITED } from "./editor.js";
import { change, discardDrafts, editAsTyped, showValue } from "./fields.js";
import { onAnswer } from "./store.js";

const isFormula = (name) => name.includes(":");
const generatorOf = (formula) => formula.split(":")[0].trim().toLowerCase();
const choosing = (kernel) => ({ kernel, map: null, ...UNEDITED });

// Without its first number, a formula's start may be the name of another kernel.
const isUnfinishedFormula = (text) => !/:.*\d$/.test(text);

function optionGroup(label, names) {
  const options = names.map((name) => new Option(generatorOf(name), name));
  return h("optgroup", { label }, options);
}

function fillList(kernels, firstKernel) {
  const names = kernels.map(({ name }) => name);
  fill(
    byId("kernel"),
    h("option", { value: PASTED, hidden: true, disabled: true }, "a typed kernel"),
    h("optgroup", { label: "At the start" }, new Option(firstKernel, "")),
    optionGroup("Built in", [...names.filter((name) => !isFormula(name)), "example"]),
    optionGroup("From a formula", names.filter(isFormula)),
  );
}

function showChoice(kernel, chosen, generators) {
  const generator =
    isFormula(chosen) && generators.find(({ name }) => generatorOf(name) === generatorOf(chosen));
  showValue(byId("kernel"), generator ? generator.name : chosen);
  byId("formula").hidden = !generator;
  showValue(byId("formula"), chosen);
  byId("description").textContent = generator
    ? `${generator.usage}. ${kernel.description}`
    : kernel.description;
}

function showFilters({ maps }, chosen) {
  const list = byId("filter");
  fillIfChanged(list, maps, (name, number) => new Option(name, number));
  list.hidden = maps.length < 2;
  if (!list.hidden) showValue(list, Math.min(chosen, maps.length - 1));
}

export function setUpChoice({ kernels, first_kernel: firstKernel }) {
  fillList(kernels, firstKernel);
  byId("kernel").oninput = ({ target }) => {
    discardDrafts(byId("kernel-section"));
    change(target, choosing(target.value || null));
  };
  const formulaChanges = (text) => {
    if (!text) return {};
    if (!isFormula(text)) throw new Error("A formula has a name and a number, as in gaussian:2.");
    return choosing(text);
  };
  editAsTyped(byId("formula"), formulaChanges, isUnfinishedFormula);
  byId("filter").oninput = ({ target }) => {
    discardDrafts(byId("slices"));
    change(target, { map: Number(target.value) });
  };
  const generators = kernels.filter(({ name }) => isFormula(name));
  onAnswer(({ kernel }, state) => {
    showChoice(kernel, state.kernel ?? "", generators);
    showFilters(kernel, state.map ?? 0);
  });
}
