// Rearranging weights: nested lists of texts, with two, three or four levels.

const upTo = (count) => [...Array(count).keys()];

export const rankOf = (weights) => (Array.isArray(weights) ? 1 + rankOf(weights[0]) : 0);

/** One filter's slices. They are the lists within `weights`, not copies. */
export function slicesOf(weights, filter) {
  return { 2: [weights], 3: weights, 4: weights[filter] }[rankOf(weights)];
}

/** Every slice cut, or filled up with zeros, around its middle. */
export function resized(weights, height, width) {
  if (rankOf(weights) > 2) return weights.map((part) => resized(part, height, width));
  const top = Math.trunc((weights.length - height) / 2);
  const left = Math.trunc((weights[0].length - width) / 2);
  return upTo(height).map((row) =>
    upTo(width).map((column) => weights[top + row]?.[left + column] ?? "0"),
  );
}

/** The kernel takes the size of the new slice. */
export function withSlice(weights, filter, index, slice) {
  const copy = resized(weights, slice.length, slice[0].length);
  slicesOf(copy, filter)[index].splice(0, Infinity, ...slice);
  return copy;
}
