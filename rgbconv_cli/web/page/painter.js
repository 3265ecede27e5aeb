// One picture on its canvas: its pixels, their numbers, the padding and the window.

import { clamp, countCells, forEachCell, oneCell, sizeOf } from "./placement.js";

const MARK_COLOUR = "#ffb800";
const CHANNEL_INKS = { red: "#ff9d9a", green: "#8fe8ac", blue: "#9fc4ff" };
const DARK_INK = "#15171b";
const LIGHT_INK = "#fff";
const LIGHT_FROM = 135; // On a cell of this brightness, out of 255, dark ink reads better.
const MOST_OUTLINED_CELLS = 20_000;
// These are in screen pixels. The first two are for the side of one cell.
const SHARP_FROM = 3;
const LINES_FROM = 14;
const SMALLEST_MARK = 12;
const SMALLEST_FONT = 8;
const LARGEST_FONT = 22;
const HATCH_SPACING = 9;
// These are in font sizes. The widest cell holds seven digits, or three lines.
const DIGIT_WIDTH = 0.67;
const NARROWEST_CELL = 2;
const WIDEST_CELL = 4.7;

/** Adds the decoded picture to a pane, and a function that tells whether a cell is light. */
export async function decoded(pane) {
  const text = atob(pane.picture.split(",")[1]);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  const image = await createImageBitmap(new Blob([bytes]));
  if (!pane.numbers) return { ...pane, image };

  const [height, width] = sizeOf(pane.placement);
  const context = new OffscreenCanvas(width, height).getContext("2d");
  context.drawImage(image, 0, 0, width, height);
  const { data } = context.getImageData(0, 0, width, height);
  const isLight = ([row, column]) => {
    const [red, green, blue] = data.subarray(4 * (row * width + column));
    return 0.3 * red + 0.59 * green + 0.11 * blue > LIGHT_FROM;
  };
  return { ...pane, image, isLight };
}

export class Painter {
  constructor(canvas, camera) {
    const [height, width] = camera.size.map((side) => Math.round(side * devicePixelRatio));
    if (canvas.height !== height || canvas.width !== width) {
      Object.assign(canvas, { height, width });
    }
    this.context = canvas.getContext("2d");
    this.context.reset();
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.camera = camera;
  }

  /** Returns the rectangle around all the cells of a placement, in the canvas's order. */
  rectangle(placement) {
    const [top, left] = placement.map(([start], axis) => this.camera.onScreen(start, axis));
    const [height, width] = placement.map(([, step, cells]) => step * cells * this.camera.scale);
    return [left, top, width, height];
  }

  cellSide(placement) {
    return Math.min(...placement.map(([, step]) => step)) * this.camera.scale;
  }

  picture({ image, placement }) {
    const { context } = this;
    const side = this.cellSide(placement);
    const whole = this.rectangle(placement);
    context.imageSmoothingEnabled = side < SHARP_FROM;
    context.fillStyle = "#808080a0"; // It shows through missing cells, under their light ink.
    context.fillRect(...whole);
    context.drawImage(image, ...whole);
    context.strokeStyle = "#80808060";
    context.strokeRect(...whole);
    if (side < LINES_FROM || countCells(placement) > MOST_OUTLINED_CELLS) return;
    context.strokeStyle = "#80808038";
    forEachCell(placement, (position) => {
      context.strokeRect(...this.rectangle(oneCell(placement, position)));
    });
  }

  /** Hatches what lies outside an input of this size. */
  padding({ placement }, size) {
    const { context } = this;
    const [height, width] = this.camera.size;
    const outside = new Path2D();
    outside.rect(...this.rectangle(placement));
    outside.rect(...this.rectangle(withoutPadding(placement, size)));
    context.save();
    context.clip(outside, "evenodd");
    context.fillStyle = "#c4c8d040";
    context.fillRect(0, 0, width, height);
    context.strokeStyle = "#ffffff38";
    context.beginPath();
    for (let x = 0; x < width + height; x += HATCH_SPACING) {
      context.moveTo(x, 0);
      context.lineTo(x - height, height);
    }
    context.stroke();
    context.restore();
  }

  /** Writes each cell's value. Several channels get a line each, on a dark plate. */
  numbers({ numbers, channels, placement, isLight }) {
    const { context } = this;
    const side = this.cellSide(placement);
    if (!numbers) return;
    const size = Math.min(side / roomNeeded(numbers), LARGEST_FONT);
    if (size < SMALLEST_FONT) return;
    context.font = `500 ${size}px ${getComputedStyle(document.body).fontFamily}`;
    Object.assign(context, { textAlign: "center", textBaseline: "middle" });
    forEachCell(placement, (position) => {
      const [row, column] = position;
      const [left, top, width, height] = this.rectangle(oneCell(placement, position));
      const x = left + width / 2;
      const y = top + height / 2;
      let inks = [isLight(position) ? DARK_INK : LIGHT_INK];
      if (numbers.length > 1) {
        inks = channels.map((name) => CHANNEL_INKS[name] ?? LIGHT_INK);
        context.fillStyle = "#101216b8";
        context.beginPath();
        context.roundRect(x - size * 2, y - size * 1.8, size * 4, size * 3.6, size / 3);
        context.fill();
      }
      numbers.forEach((texts, line) => {
        const linesFromMiddle = line - (numbers.length - 1) / 2;
        context.fillStyle = inks[line];
        context.fillText(texts[row][column], x, y + linesFromMiddle * size * 1.12, side - 4);
      });
    });
  }

  /** Rubs out the outputs that the sliding window has not reached yet. */
  hideAfter({ placement, at: position }) {
    const [left, top, width, height] = this.rectangle(oneCell(placement, position));
    const [bottom, right] = this.camera.size;
    const { context } = this;
    context.save();
    Object.assign(context, { globalCompositeOperation: "destination-out", fillStyle: "#000000ee" });
    context.fillRect(left + width, top, right, height);
    context.fillRect(0, top + height, right, bottom);
    context.restore();
  }

  /** Marks one output's cell. */
  output({ placement, at: position }) {
    this.mark(this.rectangle(oneCell(placement, position)));
  }

  /** Marks a window. A dilated one has a mark for each tap, once they can be told apart. */
  window(taps) {
    if (countCells(taps) === 0) return;
    const span = taps.map(([start, step, cells]) => [start, 1, step * (cells - 1) + 1]);
    const isClose = this.camera.scale >= SMALLEST_MARK;
    const isDilated = taps.some(([, step]) => step > 1);
    if (isClose && this.camera.zoomed) this.dimAround(this.rectangle(span));
    if (!(isClose && isDilated)) {
      this.mark(this.rectangle(span));
      return;
    }
    forEachCell(taps, (position) => {
      const pixel = oneCell(taps, position).map(([start]) => [start, 1, 1]);
      this.mark(this.rectangle(pixel));
    });
  }

  dimAround(rectangle) {
    const { context } = this;
    const [height, width] = this.camera.size;
    const around = new Path2D();
    around.rect(0, 0, width, height);
    around.rect(...rectangle);
    context.save();
    Object.assign(context, { globalCompositeOperation: "source-atop", fillStyle: "#00000055" });
    context.fill(around, "evenodd");
    context.restore();
  }

  /** Outlines a rectangle. A tiny one is enlarged around its middle, so that it can be seen. */
  mark([left, top, width, height]) {
    const { context } = this;
    const [across, down] = [width, height].map((side) => Math.max(side, SMALLEST_MARK));
    const outline = [left + (width - across) / 2, top + (height - down) / 2, across, down];
    Object.assign(context, { strokeStyle: "#000000a0", lineWidth: 5, lineJoin: "round" });
    context.strokeRect(...outline);
    Object.assign(context, { strokeStyle: MARK_COLOUR, lineWidth: 3 });
    context.strokeRect(...outline);
  }
}

/** Tells the side, in font sizes, of a cell that has room for any of these numbers. */
function roomNeeded(numbers) {
  if (numbers.length > 1) return WIDEST_CELL;
  const digits = Math.max(...numbers.flat(2).map((text) => text.length));
  return clamp(digits * DIGIT_WIDTH, NARROWEST_CELL, WIDEST_CELL);
}

/** Cuts the placement of an input's pixels to those that lie within its size. */
function withoutPadding(placement, size) {
  return placement.map(([start, , cells], axis) => {
    const first = Math.max(start, 0);
    const stop = Math.min(start + cells, size[axis]);
    return [first, 1, Math.max(stop - first, 0)];
  });
}
