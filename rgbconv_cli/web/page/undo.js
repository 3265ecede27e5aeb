// The buttons and the keys for undo and redo.

import { byId } from "./dom.js";
import { change, discardDrafts, discardUnusedDraft } from "./fields.js";
import { withOpenPhoto } from "./photos.js";
import { onAnswer, undoHistory } from "./store.js";

/** Goes one step in a direction, which is "undo" or "redo". */
function step(direction) {
  discardDrafts(document);
  const changes = (state) => withOpenPhoto(undoHistory[direction](state), state.photo);
  change(byId(direction), changes, { isNoStep: true });
}

function onKey(event) {
  const key = event.key?.toLowerCase();
  if (!(event.ctrlKey || event.metaKey) || event.altKey || !["z", "y"].includes(key)) return;
  event.preventDefault();
  if (key === "y" || event.shiftKey) step("redo");
  else if (!discardUnusedDraft(event.target)) step("undo");
}

export function setUpUndo() {
  byId("undo").onclick = () => step("undo");
  byId("redo").onclick = () => step("redo");
  document.addEventListener("keydown", onKey);
  onAnswer(() => {
    byId("undo").disabled = undoHistory.past.length === 0;
    byId("redo").disabled = undoHistory.future.length === 0;
  });
}
