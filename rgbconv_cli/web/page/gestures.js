// What a mouse or fingers do on a picture. A spot is [down, across], in pixels from its corner.
//
// While the whole picture is in view, the style sheet leaves a swipe to the browser, for scrolling.

const CLICK_SLACK = 4; // Screen pixels that a click may move.
const WHEEL_PIXELS_PER_ZOOM = 300; // So much scrolling zooms by the factor e.

const distance = (first, second) => Math.hypot(first[0] - second[0], first[1] - second[1]);
const between = (first, second) => first.map((value, axis) => (value + second[axis]) / 2);

/** Calls the `actions`: hover(spot or null), click(spot), pan(shift) and zoom(factor, spot). */
export function listenForGestures(canvas, actions) {
  const spots = new Map(); // Where each pressed pointer is, by its id.
  let firstSpot = null;
  let isClick = false;

  function spotOf(event) {
    const { top, left } = canvas.getBoundingClientRect();
    return [event.clientY - top, event.clientX - left];
  }

  function drag(id, spot) {
    const before = spots.get(id);
    const [, otherFinger] = [...spots].find(([otherId]) => otherId !== id) ?? [];
    spots.set(id, spot);
    if (distance(spot, firstSpot) > CLICK_SLACK) isClick = false;
    if (isClick) return;
    // Two fingers pan by the movement of their middle.
    actions.pan(spot.map((value, axis) => (value - before[axis]) / spots.size));
    if (otherFinger) {
      const gap = (finger) => Math.max(distance(finger, otherFinger), 1);
      actions.zoom(gap(spot) / gap(before), between(spot, otherFinger));
    }
  }

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    firstSpot = spotOf(event);
    spots.set(event.pointerId, firstSpot);
    isClick = spots.size === 1;
  };
  canvas.onpointermove = (event) => {
    if (spots.has(event.pointerId)) drag(event.pointerId, spotOf(event));
    else actions.hover(spotOf(event));
  };
  canvas.onpointerup = (event) => {
    if (isClick && spots.has(event.pointerId)) actions.click(spotOf(event));
  };
  canvas.onlostpointercapture = (event) => spots.delete(event.pointerId);
  canvas.onpointerleave = () => actions.hover(null);
  canvas.onwheel = (event) => {
    event.preventDefault();
    actions.zoom(Math.exp(-event.deltaY / WHEEL_PIXELS_PER_ZOOM), spotOf(event));
  };
}
