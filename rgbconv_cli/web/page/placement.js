// Where a picture's cells lie on the input. A place is [row, column], in the input's pixels.
//
// A placement has two axes, for the rows and the columns. Each axis is [start, step, cells].

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/** Returns the number of rows and of columns. */
export const sizeOf = (placement) => placement.map(([, , cells]) => cells);

export function countCells(placement) {
  const [height, width] = sizeOf(placement);
  return height * width;
}

/** Finds the position of the cell at a place, or else of the nearest cell. */
export function cellAt(placement, place) {
  return placement.map(([start, step, cells], axis) =>
    clamp(Math.floor((place[axis] - start) / step), 0, cells - 1),
  );
}

/** Finds the place in the middle of a cell. */
export function middleOf(placement, position) {
  return placement.map(([start, step], axis) => start + (position[axis] + 0.5) * step);
}

/** Returns the placement of one cell alone. */
export function oneCell(placement, position) {
  return placement.map(([start, step], axis) => [start + position[axis] * step, step, 1]);
}

export function forEachCell(placement, visit) {
  const [height, width] = sizeOf(placement);
  for (let row = 0; row < height; row++) {
    for (let column = 0; column < width; column++) visit([row, column]);
  }
}
