// The settings. Each control stands for the flag of the same name.

import { all, byId, choose, onPress, press, showText } from "./dom.js";
import { makeNudgeable } from "./nudge.js";
import { change, current, onAnswer } from "./store.js";

const NAMED_PADDINGS = ["valid", "same", "full"];

/** An empty control leaves the setting to the kernel. */
function set(control, text) {
  const controls = { ...current().controls, [control.dataset.control]: text };
  if (!text.trim()) delete controls[control.dataset.control];
  change({ controls }, control);
}

function show({ settings, is_in_colour: isInColour }) {
  for (const control of all("[data-control]")) {
    const text = settings[control.dataset.control];
    if (text === undefined) continue;
    if (control.matches("select")) choose(control, text);
    else if (control.matches("input")) showText(control, NAMED_PADDINGS.includes(text) ? "" : text);
    else press(control, text);
  }
  const colours = document.querySelector("[data-control=colormap]");
  colours.disabled = isInColour && current().tab !== "channels";
  colours.title = colours.disabled ? "This result is a picture in its own colours" : "";
}

export function setUpControls({ choices, state }) {
  for (const control of all("[data-control]")) {
    const { control: name, step, least } = control.dataset;
    for (const choice of choices[name] ?? []) control.add(new Option(choice));
    if (step) makeNudgeable(control, Number(step), Number(least ?? -Infinity));
    if (control.matches(".segments")) onPress(control, (text) => set(control, text));
    else control.addEventListener("input", () => set(control, control.value));
  }
  byId("reset").onclick = () => change({ controls: state.controls });
  onAnswer(show);
}
