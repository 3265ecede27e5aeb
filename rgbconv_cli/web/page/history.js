// The earlier and later states, for undo and redo.

// The user's work. The open tab and the chosen output are only a view of it.
const WORK = [
  "photo",
  "matrix",
  "kernel",
  "weights",
  "factor",
  "controls",
  "flags_off",
  "layer",
  "map",
  "filters",
  "shows_stack",
  "stack",
  "stack_input",
];
const MOST_STEPS = 500;

const workIn = (state) => Object.fromEntries(WORK.map((name) => [name, state[name] ?? null]));

export class UndoHistory {
  past = [];
  future = [];
  lastGesture = null;

  /** Notes a change. Those of one gesture, such as typing a number, are undone together. */
  record(before, after, gesture) {
    if (JSON.stringify(workIn(before)) === JSON.stringify(workIn(after))) return;
    if (!gesture || gesture !== this.lastGesture) this.past.push(workIn(before));
    if (this.past.length > MOST_STEPS) this.past.shift();
    this.lastGesture = gesture;
    this.future = [];
  }

  /** Returns the changes that lead one step back from this state. */
  undo(state) {
    return this.#move(state, this.past, this.future);
  }

  redo(state) {
    return this.#move(state, this.future, this.past);
  }

  #move(state, source, destination) {
    if (source.length === 0) return {};
    this.lastGesture = null;
    destination.push(workIn(state));
    return source.pop();
  }
}
