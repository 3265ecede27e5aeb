// The settings. Each control stands for the flag of the same name.

import { all, byId, fillIfChanged, h, onPress, press } from "./dom.js";
import { change, discardDrafts, editAsTyped, showValue } from "./fields.js";
import { makeNudgeable } from "./nudge.js";
import { onAnswer } from "./store.js";

const NAMED_PADDINGS = ["valid", "same", "full"]; // These have buttons beside the box.

const controlFor = (name) => document.querySelector(`[data-control=${name}]`);

/** Makes the changes that set one control. An empty text leaves the setting to the kernel. */
function withControl(state, name, text) {
  const controls = { ...state.controls, [name]: text };
  if (!text) delete controls[name];
  return { controls };
}

function setUpControl(control, choices) {
  const { control: name, step, least } = control.dataset;
  if (control.type === "checkbox") {
    control.oninput = () => {
      const text = control.checked ? "true" : "";
      change(control, (state) => withControl(state, name, text));
    };
    return;
  }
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
    else if (control.type === "checkbox") showValue(control, text === "true");
    else showValue(control, NAMED_PADDINGS.includes(text) ? "" : text);
  }
  const colours = controlFor("colormap");
  colours.disabled = isInColour && state.tab !== "channels";
  colours.title = colours.disabled ? "This result is a picture in its own colours" : "";
}

/** Hides the controls that have no meaning for this kind of convolution or of input. */
function showFittingControls(answer, state) {
  const setShown = (name, isShown) => {
    const field = controlFor(name).closest(".field");
    if (!isShown) discardDrafts(field);
    field.hidden = !isShown;
  };
  const isTransposed = answer.settings.conv_transpose === "true";
  setShown("border", !isTransposed);
  setShown("output_padding", isTransposed);
  for (const name of ["values", "channel_order"]) {
    setShown(name, !answer.input_matrix || name in (state.controls ?? {}));
  }
  controlFor("conv_transpose").disabled = answer.has_transposed_kernel;
  byId("transposed-field").title = answer.has_transposed_kernel
    ? "The kernel's file makes it transposed"
    : "A transposed convolution: each input spreads the kernel over the output";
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
  onAnswer(showFittingControls);
  onAnswer(showFlags);
}
