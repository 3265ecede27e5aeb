// Which part of the input the pictures show. A place is [row, column], in the input's pixels.

import { clamp } from "./placement.js";

const MARGIN = 3; // Screen pixels around a picture, for the window's outline.
const LARGEST_SCALE = 180; // Screen pixels for one pixel of the input.
const SMALLEST_SCALE = 1e-6; // A hidden picture has no room at all.
const LEAST_ZOOM = 1.001; // Less than this is rounding, and everything fits.

export class Camera {
  bounds = [0, 0, 1, 1]; // Top, left, bottom and right of all there is to see.
  size = [1, 1]; // The height and the width of a picture on the screen.
  zoomed = null; // {centre, scale}, or null while everything fits.

  get fittingScale() {
    const scales = this.size.map(
      (side, axis) => (side - 2 * MARGIN) / (this.bounds[axis + 2] - this.bounds[axis]),
    );
    return Math.max(Math.min(...scales), SMALLEST_SCALE);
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

  shows(place) {
    const { area } = this;
    return place.every((value, axis) => area[axis] <= value && value <= area[axis + 2]);
  }

  onScreen(place, axis) {
    return (place - this.centre[axis]) * this.scale + this.size[axis] / 2;
  }

  /** Finds the place under a spot of the picture, which is given in screen pixels. */
  placeOf(spot) {
    return spot.map(
      (pixels, axis) => (pixels - this.size[axis] / 2) / this.scale + this.centre[axis],
    );
  }

  /** Moves as near to `centre` as it can without leaving the picture. */
  moveTo(centre, wanted = this.scale) {
    const scale = Math.min(wanted, LARGEST_SCALE);
    const within = (place, axis) => {
      const [first, last] = [this.bounds[axis], this.bounds[axis + 2]];
      const half = Math.min((this.size[axis] / 2 - MARGIN) / scale, (last - first) / 2);
      return clamp(place, first + half, last - half);
    };
    this.zoomed =
      scale > this.fittingScale * LEAST_ZOOM ? { centre: centre.map(within), scale } : null;
  }

  /** Zooms so that the place `fixed` stays where it is on the screen. */
  zoom(factor, fixed) {
    const scale = Math.min(this.scale * factor, LARGEST_SCALE);
    this.moveTo(
      fixed.map((place, axis) => place + ((this.centre[axis] - place) * this.scale) / scale),
      scale,
    );
  }
}
