// Changing a typed number by the arrow keys, and by dragging with a mouse.

import { stepped } from "./numbers.js";

const PIXELS_PER_STEP = 8;
const STEPS_BY_KEY = { ArrowUp: 1, ArrowDown: -1 };

/** With Shift a step is a tenth as large, except for counts, which have a `least` value. */
export function makeNudgeable(input, step, least = -Infinity) {
  const fineStep = Number.isFinite(least) ? step : step / 10;

  function nudge(startText, steps, { shiftKey }) {
    const text = stepped(startText, steps * (shiftKey ? fineStep : step), least);
    if (text === input.value) return;
    input.value = text;
    input.dispatchEvent(new Event("input", { bubbles: true }));
  }

  input.addEventListener("keydown", (event) => {
    if (!(event.key in STEPS_BY_KEY)) return;
    event.preventDefault();
    nudge(input.value, STEPS_BY_KEY[event.key], event);
  });

  input.addEventListener("pointerdown", (down) => {
    if (down.pointerType !== "mouse" || down.button !== 0) return; // A finger scrolls the page.
    const hadFocus = input === document.activeElement;
    input.focus(); // Only then does a cell show all its digits.
    const startText = input.value;
    let isDragging = false;
    input.setPointerCapture(down.pointerId);
    input.onpointermove = (move) => {
      const steps = Math.trunc((down.clientY - move.clientY) / PIXELS_PER_STEP);
      isDragging ||= steps !== 0;
      if (isDragging) nudge(startText, steps, move);
    };
    input.onlostpointercapture = () => {
      input.onpointermove = null;
      if (isDragging || !hadFocus) input.select();
    };
  });
}
