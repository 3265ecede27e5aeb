// The page's state, and the server's answers to it.
//
// Every change is an edit in one queue, and only one request is under way at a time. So no answer
// can overtake another. Quick edits, such as keystrokes, go out together. If the server refuses
// them, they are sent again in smaller groups, until only the edit at fault is left out.

import { UndoHistory } from "./history.js";
import { clearPassingMessages, showMessage } from "./messages.js";
import { ask } from "./server.js";

const STORAGE_KEY = `state ${location.pathname}`;
const PAUSE_BEFORE_REFINING_MS = 300;
const SLOW_FROM_MS = 600;

const listeners = { everything: [], point: [] };
const queue = [];
let accepted = {}; // The last state that gave a result.
let viewport = {}; // The pictures' size and zoom. They are never refused, saved or undone.
let hovered = null;
let needed = null; // What must be asked for even without an edit: "everything" or "point".
let largestGroup = Infinity;
let running = null; // Resolves once there is nothing left to ask.
let refinement = null; // The timer that replaces a preview with the exact picture.

export const undoHistory = new UndoHistory();
export const currentState = () => accepted;
export const onAnswer = (listener) => listeners.everything.push(listener);
export const onPoint = (listener) => listeners.point.push(listener);

/**
 * Queues an edit. Resolves to null once it is shown, or to the error if it is refused.
 *
 * `changes` is an object of new values, or a function that makes one from the state before it.
 * The options are:
 *   isQuick   it may be sent together with other quick edits, so its function may run again
 *   gesture   the edits with the same gesture are undone together
 *   isNoStep  it is not noted for undo
 */
export function edit(changes, options = {}) {
  return new Promise((resolve) => {
    const changesFor = typeof changes === "function" ? changes : () => changes;
    queue.push({ changesFor, resolve, ...options });
    request("everything");
  });
}

/** Resolves to the state on the screen, once every edit so far has been answered. */
export async function settledState() {
  while (running) await running;
  return accepted;
}

export function refresh() {
  request("everything");
}

export function setViewport(changes) {
  viewport = { ...viewport, ...changes };
  refresh();
}

/** Tells the server which picture it need not send again. */
export function holdPicture(id) {
  viewport.held = id;
}

/** Chooses an output, until another is chosen. */
export function pointAt(position) {
  accepted = { ...accepted, at: position };
  hover(null);
}

/** Shows an output for the moment. With null, the chosen one comes back. */
export function hover(position) {
  hovered = position;
  request("point");
}

/** Returns the state from before a reload, or null. */
export const savedState = () => JSON.parse(sessionStorage.getItem(STORAGE_KEY));

function request(what) {
  if (needed !== "everything") needed = what;
  running ??= exchangeAll();
}

async function exchangeAll() {
  document.body.ariaBusy = true;
  try {
    while (needed || queue.length > 0) await exchange();
  } finally {
    running = null;
    document.body.ariaBusy = false;
  }
}

/** Takes the next edit from the queue, with the quick ones after it if it is quick itself. */
function takeEdits() {
  const edits = queue.splice(0, 1);
  while (edits[0]?.isQuick && queue[0]?.isQuick && edits.length < largestGroup) {
    edits.push(queue.shift());
  }
  return edits;
}

async function exchange() {
  const edits = takeEdits();
  const what = edits.length > 0 ? "everything" : needed;
  needed = null;
  const states = [accepted]; // Before the edits, and after each of them.
  const changes = {};
  let answer;
  try {
    for (const { changesFor } of edits) {
      Object.assign(changes, await changesFor(states.at(-1)));
      states.push({ ...accepted, ...changes });
    }
    answer = await askAbout(what, states.at(-1), edits.length > 0);
  } catch (error) {
    handleRefusal(edits, error);
    return;
  }

  accepted = { ...accepted, ...changes };
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify(accepted));
  edits.forEach(({ gesture, isNoStep }, index) => {
    if (!isNoStep) undoHistory.record(states[index], states[index + 1], gesture);
  });
  if (edits.length > 0) clearPassingMessages();
  if (queue.length === 0) largestGroup = Infinity;
  await show(what, answer);
  for (const { resolve } of edits) resolve(null);
}

async function askAbout(what, state, isEdit) {
  const question = { ...state, ...viewport, at: hovered ?? state.at, may_preview: isEdit };
  const dimming = setTimeout(() => document.body.classList.add("slow"), SLOW_FROM_MS);
  try {
    return await ask(what, JSON.stringify(question));
  } finally {
    clearTimeout(dimming);
    document.body.classList.remove("slow");
  }
}

function handleRefusal(edits, error) {
  if (edits.length === 0) {
    showMessage(null, error.message);
  } else if (edits.length > 1) {
    largestGroup = Math.ceil(edits.length / 2);
    queue.unshift(...edits);
  } else {
    largestGroup = Infinity;
    edits[0].resolve(error);
    // The request may also have carried a new zoom, which still needs its answer.
    if (accepted.photo) needed = "everything";
  }
}

async function show(what, answer) {
  if (what === "everything") {
    clearTimeout(refinement);
    if (answer.pictures?.is_preview) refinement = setTimeout(refresh, PAUSE_BEFORE_REFINING_MS);
    await Promise.all(listeners.everything.map((listener) => listener(answer, accepted)));
  }
  const point = what === "point" ? answer : answer.point;
  for (const listener of listeners.point) listener(point, accepted);
}
