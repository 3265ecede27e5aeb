// Messages about what could not be done. They float above the page, so that nothing moves.
//
// Each belongs to one control, which is marked. It stays until that is put right, or it is closed.

import { byId, h } from "./dom.js";

const messages = new Map(); // By control. A message about the whole page has the key null.

export function showMessage(control, text) {
  clearMessage(control);
  // A fault of the whole page is told only once, whichever controls meet it.
  if (!control && [...messages.values()].some((shown) => shown.text === text)) return;
  const isCell = control?.matches(".cells input");
  const element = h(
    "div.message",
    { role: "alert" },
    h("p", isCell && h("b", `${control.ariaLabel}: `), text),
    h("button", { ariaLabel: "Close this message", onclick: () => element.remove() }, "×"),
  );
  messages.set(control, { element, text });
  byId("messages").append(element);
  if (control?.type === "text") control.ariaInvalid = true;
}

export function clearMessage(control) {
  messages.get(control)?.element.remove();
  messages.delete(control);
  if (control) control.ariaInvalid = null;
}

/** Clears the messages that are over once anything else works: all but those about typed text. */
export function clearPassingMessages() {
  for (const control of messages.keys()) {
    if (!control?.ariaInvalid) clearMessage(control);
  }
}
