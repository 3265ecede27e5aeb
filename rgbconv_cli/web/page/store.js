// The page's state, and the answers to it.
//
// Only one request is ever under way, and changes made meanwhile go out together after it. So no
// answer can overtake another, and a fast drag builds no queue.

import { byId } from "./dom.js";
import { ask, clearComplaints, complain } from "./server.js";

const STORAGE_KEY = `state ${location.pathname}`;
// In milliseconds.
const PAUSE_BEFORE_REFINING = 300;
const SLOW_FROM = 600;
const listeners = { everything: [], point: [] };

let accepted = {}; // The last state that gave a result.
let sent = {};
let waiting = {};
let looking = {}; // Size, zoom and hover: no part of the work, so never refused or saved.
let needed = null; // "everything" or "point".
let blamed = null; // The control that made the waiting changes.
let isBusy = false;
let refinement = null; // The timer that replaces a preview with the exact picture.

export const current = () => ({ ...accepted, ...sent, ...waiting });
export const onAnswer = (listener) => listeners.everything.push(listener);
export const onPoint = (listener) => listeners.point.push(listener);

/** What is on screen, as a request's body. */
export const shown = () => JSON.stringify(accepted);

/** If the server refuses the change, its message appears beside `control`. */
export function change(changes, control) {
  waiting = { ...waiting, ...changes };
  blamed = control ?? blamed;
  return request("everything");
}

export function look(changes) {
  looking = { ...looking, ...changes };
  request("everything");
}

/** Tells the server which picture it need not send again. */
export function hold(id) {
  looking.held = id;
}

export function pointAt(at) {
  waiting.at = at;
  hover(null);
}

export function hover(at) {
  looking.hovered = at;
  request("point");
}

export async function restore(first) {
  const saved = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
  if (saved) await change(saved);
  if (!accepted.photo) await change(first);
}

async function request(what) {
  if (needed !== "everything") needed = what;
  if (isBusy) return;
  isBusy = document.body.ariaBusy = true;
  try {
    while (needed) await exchange();
  } finally {
    isBusy = document.body.ariaBusy = false;
  }
}

async function exchange() {
  const [what, control] = [needed, blamed];
  [sent, waiting, needed, blamed] = [waiting, {}, null, null];
  const state = { ...accepted, ...sent };
  const isEdit = Object.keys(sent).some((name) => name !== "at");
  const { hovered, ...view } = looking;
  const dimming = setTimeout(() => document.body.classList.add("slow"), SLOW_FROM);
  let answer;
  try {
    answer = await ask(
      what,
      JSON.stringify({ ...state, ...view, at: hovered ?? state.at, may_preview: isEdit }),
    );
  } catch (error) {
    complain(control ?? byId("notes"), error);
    return;
  } finally {
    sent = {};
    clearTimeout(dimming);
    document.body.classList.remove("slow");
  }
  accepted = state;
  sessionStorage.setItem(STORAGE_KEY, shown());
  if (isEdit) clearComplaints();
  if (what === "everything") {
    clearTimeout(refinement);
    if (answer.pictures?.is_preview)
      refinement = setTimeout(request, PAUSE_BEFORE_REFINING, "everything");
    await Promise.all(listeners.everything.map((listener) => listener(answer, state)));
  }
  for (const listener of listeners.point) listener(what === "point" ? answer : answer.point, state);
}
