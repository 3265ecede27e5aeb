// One picture on its canvas: pixels, their numbers, padding and the window.

const MARK = "#ffb800";
const CHANNEL_INKS = ["#ff9d9a", "#8fe8ac", "#9fc4ff"];
// In screen pixels for one cell.
const SHARP_FROM = 3;
const LINES_FROM = 14;
const NUMBERS_FROM = 38;
const SMALLEST_MARK = 12;

/** Adds the decoded picture to a pane, and how light each numbered cell is. */
export async function decoded(pane) {
  const text = atob(pane.picture.split(",")[1]);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  const image = await createImageBitmap(new Blob([bytes]));
  if (!pane.numbers) return { ...pane, image };
  const [height, width] = pane.placement.map((gridAxis) => gridAxis[2]);
  const context = new OffscreenCanvas(width, height).getContext("2d");
  context.drawImage(image, 0, 0, width, height);
  const { data } = context.getImageData(0, 0, width, height);
  const isLight = (row, column) => {
    const [red, green, blue] = data.subarray(4 * (row * width + column));
    return 0.3 * red + 0.59 * green + 0.11 * blue > 135;
  };
  return { ...pane, image, isLight };
}

const oneCell = (placement, at) =>
  placement.map(([start, step], axis) => [start + at[axis] * step, step, 1]);

function eachCell([rows, columns], draw) {
  for (let row = 0; row < rows[2]; row++) {
    for (let column = 0; column < columns[2]; column++) draw(row, column);
  }
}

export class Painter {
  constructor(canvas, camera) {
    const [height, width] = camera.size.map((side) => Math.round(side * devicePixelRatio));
    if (canvas.height !== height || canvas.width !== width)
      Object.assign(canvas, { height, width });
    this.context = canvas.getContext("2d");
    this.context.reset();
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.camera = camera;
  }

  /** The rectangle of all the cells on two placement, as the canvas takes it. */
  box(placement) {
    const [top, left] = placement.map(([start], axis) => this.camera.onScreen(start, axis));
    const [height, width] = placement.map(([, step, cells]) => step * cells * this.camera.scale);
    return [left, top, width, height];
  }

  cellSide(placement) {
    return Math.min(...placement.map(([, step]) => step)) * this.camera.scale;
  }

  picture({ image, placement }) {
    const { context } = this;
    context.imageSmoothingEnabled = this.cellSide(placement) < SHARP_FROM;
    context.drawImage(image, ...this.box(placement));
    context.strokeStyle = "#80808060";
    context.strokeRect(...this.box(placement));
    if (this.cellSide(placement) < LINES_FROM || placement[0][2] * placement[1][2] > 20_000) return;
    context.strokeStyle = "#80808038";
    eachCell(placement, (...at) => context.strokeRect(...this.box(oneCell(placement, at))));
  }

  /** Hatches what lies outside an input of this size. */
  padding({ placement }, size) {
    const { context } = this;
    const [height, width] = this.camera.size;
    const outside = new Path2D();
    outside.rect(...this.box(placement));
    outside.rect(...this.box(placement.map((gridAxis, axis) => within(gridAxis, size[axis]))));
    context.save();
    context.clip(outside, "evenodd");
    context.fillStyle = "#c4c8d040";
    context.fillRect(0, 0, width, height);
    context.strokeStyle = "#ffffff38";
    context.beginPath();
    for (let x = 0; x < width + height; x += 9) {
      context.moveTo(x, 0);
      context.lineTo(x - height, height);
    }
    context.stroke();
    context.restore();
  }

  numbers({ numbers, placement, isLight }) {
    const { context } = this;
    const side = this.cellSide(placement);
    if (!numbers || side < NUMBERS_FROM) return;
    const size = Math.min(side / 4.7, 22);
    context.font = `500 ${size}px ${getComputedStyle(document.body).fontFamily}`;
    Object.assign(context, { textAlign: "center", textBaseline: "middle" });
    eachCell(placement, (row, column) => {
      const [left, top, width, height] = this.box(oneCell(placement, [row, column]));
      const [x, y] = [left + width / 2, top + height / 2];
      if (numbers.length > 1) {
        context.fillStyle = "#101216b8";
        context.beginPath();
        context.roundRect(x - size * 2, y - size * 1.8, size * 4, size * 3.6, size / 3);
        context.fill();
      }
      numbers.forEach((channel, index) => {
        const plain = isLight(row, column) ? "#15171b" : "#fff";
        context.fillStyle = numbers.length > 1 ? CHANNEL_INKS[index] : plain;
        context.fillText(
          channel[row][column],
          x,
          y + (index - (numbers.length - 1) / 2) * size * 1.12,
          side - 4,
        );
      });
    });
  }

  /** Rubs out the outputs that the sliding window has not reached yet. */
  hideAfter({ placement, at }) {
    const [left, top, width, height] = this.box(oneCell(placement, at));
    const [bottom, right] = this.camera.size;
    const { context } = this;
    context.save();
    Object.assign(context, { globalCompositeOperation: "destination-out", fillStyle: "#000000ee" });
    context.fillRect(left + width, top, right, height);
    context.fillRect(0, top + height, right, bottom);
    context.restore();
  }

  /** Marks the pane's cell at this place. After a pool, that is larger than one output. */
  output({ placement }, place) {
    this.mark(
      this.box(
        oneCell(
          placement,
          placement.map(([start, step], axis) => Math.floor((place[axis] - start) / step)),
        ),
      ),
    );
  }

  /** A dilated window's taps are marked one by one, once they can be told apart. */
  window(taps) {
    const whole = this.box(taps.map(([start, step, cells]) => [start, 1, step * (cells - 1) + 1]));
    const isClose = this.camera.scale >= SMALLEST_MARK;
    if (isClose && this.camera.zoomed) this.dimAround(whole);
    if (!isClose || taps.every(([, step]) => step === 1)) this.mark(whole);
    else
      eachCell(taps, (...at) =>
        this.mark(this.box(oneCell(taps, at).map(([start]) => [start, 1, 1]))),
      );
  }

  dimAround(box) {
    const { context } = this;
    const around = new Path2D();
    around.rect(0, 0, this.camera.size[1], this.camera.size[0]);
    around.rect(...box);
    context.save();
    Object.assign(context, { globalCompositeOperation: "source-atop", fillStyle: "#00000055" });
    context.fill(around, "evenodd");
    context.restore();
  }

  mark([left, top, width, height]) {
    const [across, down] = [width, height].map((side) => Math.max(side, SMALLEST_MARK));
    for (const [strokeStyle, lineWidth] of [
      ["#000000a0", 5],
      [MARK, 3],
    ]) {
      Object.assign(this.context, { strokeStyle, lineWidth, lineJoin: "round" });
      this.context.strokeRect(left + (width - across) / 2, top + (height - down) / 2, across, down);
    }
  }
}

/** The part of an input's gridAxis from 0 to `length`. */
function within([start, , cells], length) {
  const first = Math.max(start, 0);
  return [first, 1, Math.max(Math.min(start + cells, length) - first, 0)];
}
