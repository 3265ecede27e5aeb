// Which part of the input the pictures show. Places are [row, column], in the input's pixels.
//
// A gridAxis is [start, step, cells]: where a map's cells lie along one axis of the input.

const MARGIN = 3; // Screen pixels, for the window's outline.
const CLOSEST = 180; // Screen pixels for one of the input's.

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
export const cellAt = ([start, step, cells], place) =>
  clamp(Math.floor((place - start) / step), 0, cells - 1);
export const middleOf = ([start, step], cell) => start + (cell + 0.5) * step;

export class Camera {
  bounds = [0, 0, 1, 1]; // Top, left, bottom and right of all there is to see.
  size = [1, 1]; // Of a picture on the screen.
  zoomed = null; // {centre, scale}, or null while everything fits.

  get fittingScale() {
    const scales = this.size.map(
      (side, axis) => (side - 2 * MARGIN) / (this.bounds[axis + 2] - this.bounds[axis]),
    );
    return Math.max(Math.min(...scales), 1e-6);
  }

  get scale() {
    return this.zoomed?.scale ?? this.fittingScale;
  }

  get centre() {
    return (
      this.zoomed?.centre ?? [0, 1].map((axis) => (this.bounds[axis] + this.bounds[axis + 2]) / 2)
    );
  }

  get area() {
    return [...this.placeOf([0, 0]), ...this.placeOf(this.size)];
  }

  onScreen(place, axis) {
    return (place - this.centre[axis]) * this.scale + this.size[axis] / 2;
  }

  placeOf(spot) {
    return spot.map(
      (pixels, axis) => (pixels - this.size[axis] / 2) / this.scale + this.centre[axis],
    );
  }

  /** As near to `centre` as it can go without leaving the picture. */
  moveTo(centre, wanted = this.scale) {
    const scale = Math.min(wanted, CLOSEST);
    const within = (place, axis) => {
      const [first, last] = [this.bounds[axis], this.bounds[axis + 2]];
      const half = Math.min((this.size[axis] / 2 - MARGIN) / scale, (last - first) / 2);
      return clamp(place, first + half, last - half);
    };
    this.zoomed = scale > this.fittingScale * 1.001 ? { centre: centre.map(within), scale } : null;
  }

  /** `fixed` stays where it is on the screen. */
  zoom(factor, fixed) {
    const scale = Math.min(this.scale * factor, CLOSEST);
    this.moveTo(
      fixed.map((place, axis) => place + ((this.centre[axis] - place) * this.scale) / scale),
      scale,
    );
  }
}
