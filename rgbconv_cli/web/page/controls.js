// The settings. Each control stands for the flag of the same name.

import { all, byId, fillIfChanged, h, onPress, press } from "./dom.js";
import { change, discardDrafts, editAsTyped, showValue } from "./fields.js";
import { makeNudgeable } from "./nudge.js";
import { onAnswer } from "./store.js";

const NAMED_PADDINGS = ["valid", "same", "full"]; // These have buttons beside the box.

/** Makes the changes that set one control. An empty text leaves the setting to the kernel. */
function withControl(state, name, text) {
  const controls = { ...state.controls, [name]: text };
  if (!text) delete controls[name];
  return { controls };
}

function setUpControl(control, choices) {
  const { control: name, step, least } = control.dataset;
  if (control.matches("input")) {
    editAsTyped(control, (text, state) => withControl(state, name, text));
    makeNudgeable(control, Number(step), Number(least ?? -Infinity));
    return;
  }
  function choose(text) {
    discardDrafts(control.parentElement);
    change(control, (state) => withControl(state, name, text), { isQuick: true });
  }
  for (const choice of choices[name] ?? []) control.add(new Option(choice));
  if (control.matches("select")) control.oninput = () => choose(control.value);
  else onPress(control, choose);
}

function showControls({ settings, is_in_colour: isInColour }, state) {
  for (const control of all("[data-control]")) {
    const text = settings[control.dataset.control];
    if (text === undefined) continue;
    if (control.matches(".segments")) press(control, text);
    else showValue(control, NAMED_PADDINGS.includes(text) ? "" : text);
  }
  const colours = document.querySelector("[data-control=colormap]");
  colours.disabled = isInColour && state.tab !== "channels";
  colours.title = colours.disabled ? "This result is a picture in its own colours" : "";
}

/** Makes the checkbox for a flag of the command line that has no control. */
function flagSwitch({ name, text }) {
  const checkbox = h("input", { type: "checkbox" });
  checkbox.oninput = () => {
    const isOn = checkbox.checked;
    change(checkbox, (state) => {
      const others = (state.flags_off ?? []).filter((other) => other !== name);
      return { flags_off: isOn ? others : [...others, name] };
    });
  };
  return h("label", checkbox, h("code", text));
}

function showFlags({ flags }) {
  byId("flags-section").hidden = flags.length === 0;
  const labels = flags.map(({ name, text }) => ({ name, text }));
  fillIfChanged(byId("flags"), labels, flagSwitch);
  all("input", byId("flags")).forEach((checkbox, index) => showValue(checkbox, flags[index].is_on));
}

export function setUpControls({ choices, state: firstState }) {
  for (const control of all("[data-control]")) setUpControl(control, choices);
  byId("reset").onclick = () => {
    discardDrafts(byId("controls"));
    change(byId("reset"), { controls: firstState.controls, flags_off: null });
  };
  onAnswer(showControls);
  onAnswer(showFlags);
}
