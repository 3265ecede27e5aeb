// The link between a control and the state.
//
// A control shows the server's value, except while the user's own value is on its way there, or is
// a draft: text that is being typed, or that was refused.

import { all } from "./dom.js";
import { clearMessage, showMessage } from "./messages.js";
import { edit } from "./store.js";

// A mistake may be on the way to something right, as 0 is to 0.5. So its message waits this long.
const PAUSE_BEFORE_MESSAGE_MS = 900;
// Such text needs more: it is empty, or ends in a sign, a point, a separator or an exponent's e.
const UNFINISHED = /(^|[-+−.,/:x×]|\de)$/i;

const fields = new WeakMap();

function fieldOf(control) {
  if (!fields.has(control)) fields.set(control, { waitingEdits: 0, draft: null });
  return fields.get(control);
}

/** Gives a control the server's value. A text may have a longer form for when it has the focus. */
export function showValue(control, value, valueWithFocus = value) {
  Object.assign(fieldOf(control), { value, valueWithFocus });
  update(control);
}

function update(control) {
  const { value, valueWithFocus, waitingEdits, draft } = fieldOf(control);
  if (value === undefined || waitingEdits > 0 || draft) return;
  if (control.type === "checkbox") {
    control.checked = value;
    return;
  }
  const text = String(control === document.activeElement ? valueWithFocus : value);
  if (control.options && ![...control.options].some((option) => option.value === text)) {
    control.add(new Option(text));
  }
  if (control.value !== text) control.value = text;
}

async function editFrom(control, changes, options) {
  const field = fieldOf(control);
  field.waitingEdits++;
  const error = await edit(changes, options);
  field.waitingEdits--;
  update(control);
  return error;
}

/** Makes an edit for a button or a list. If it is refused, the control goes back to its value. */
export async function change(control, changes, options) {
  const error = await editFrom(control, changes, options);
  if (error) showMessage(control, error.message);
}

/** Drops the drafts in a part of the page, because what they were typed over is being replaced. */
export function discardDrafts(part) {
  for (const input of all("input, textarea", part)) discardDraft(input);
}

function discardDraft(input) {
  fieldOf(input).draft = null;
  clearMessage(input);
  update(input);
}

/** Drops a control's draft if the state does not have it. Tells whether there was such a draft. */
export function discardUnusedDraft(control) {
  const { draft, waitingEdits } = fieldOf(control);
  if (!draft || draft.isAccepted || waitingEdits > 0) return false;
  discardDraft(control);
  return true;
}

/**
 * Sends a box's text while it is typed. `changesFor(text, state)` makes the changes.
 *
 * Unfinished text is sent only when the user presses Enter or leaves the box.
 */
export function editAsTyped(input, changesFor, isUnfinished = (text) => UNFINISHED.test(text)) {
  const field = fieldOf(input);
  let gesture = Symbol();

  async function send(draft) {
    const changes = (state) => changesFor(draft.text, state);
    const error = await editFrom(input, changes, { isQuick: true, gesture });
    if (field.draft !== draft) return; // The user has typed on.
    draft.isAccepted = !error;
    if (!error) {
      if (draft.isFinal) discardDraft(input);
      return;
    }
    const tell = () => field.draft === draft && showMessage(input, error.message);
    if (draft.isFinal) tell();
    else setTimeout(tell, PAUSE_BEFORE_MESSAGE_MS);
  }

  function finish() {
    if (field.draft && !field.draft.isAccepted) {
      field.draft = { text: field.draft.text, isFinal: true };
      send(field.draft);
    } else {
      discardDraft(input);
    }
    gesture = Symbol();
  }

  input.addEventListener("input", () => {
    clearMessage(input);
    field.draft = { text: input.value.trim() };
    if (!isUnfinished(field.draft.text)) send(field.draft);
  });
  input.addEventListener("focus", () => update(input));
  input.addEventListener("blur", () => {
    // A box keeps its place as the active element while the user is in another window.
    if (input !== document.activeElement) finish();
  });
  input.addEventListener("keydown", ({ key }) => {
    if (key === "Enter" && input.type !== "textarea") finish();
    if (key === "Escape") discardDraft(input);
  });
}
