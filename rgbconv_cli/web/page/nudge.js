// Changing a typed number by arrow keys and by dragging.

const PIXELS_PER_STEP = 8;

function nudged(text, amount, least) {
  const [above, below = 1] = text.split("/");
  const value = (above / below || 0) + amount;
  return String(Math.max(least, Number(value.toFixed(8))));
}

/** With Shift a step is a tenth as large, but not for counts, which have a `least`. */
export function makeNudgeable(input, step, least = -Infinity) {
  function nudge(from, steps, { shiftKey }) {
    const text = nudged(from, steps * (shiftKey && least < 0 ? step / 10 : step), least);
    if (text === input.value) return;
    input.value = text;
    input.dispatchEvent(new Event("input", { bubbles: true }));
  }

  input.addEventListener("keydown", (event) => {
    const steps = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    if (!steps) return;
    event.preventDefault();
    nudge(input.value, steps, event);
  });

  input.addEventListener("pointerdown", (down) => {
    const hadFocus = input === document.activeElement;
    input.focus(); // A cell shows all its digits only then.
    const from = input.value;
    let isDragging = false;
    input.setPointerCapture(down.pointerId);
    input.onpointermove = (move) => {
      const steps = Math.trunc((down.clientY - move.clientY) / PIXELS_PER_STEP);
      isDragging ||= steps !== 0;
      if (isDragging) nudge(from, steps, move);
    };
    input.onlostpointercapture = () => {
      input.onpointermove = null;
      if (isDragging || !hadFocus) input.select();
    };
  });
}
