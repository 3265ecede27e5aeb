// Rearranging weights: nested lists of texts, with two, three or four levels.

const upTo = (count) => [...Array(count).keys()];

// Where a side has an even length, its middle is the cell before the centre line.
const middleOf = (length) => Math.floor((length - 1) / 2);

export const rankOf = (weights) => (Array.isArray(weights) ? 1 + rankOf(weights[0]) : 0);

/** Returns one filter's slices. They are the lists within `weights`, and not copies. */
export function slicesOf(weights, filter) {
  const rank = rankOf(weights);
  if (rank === 2) return [weights];
  return rank === 3 ? weights : weights[filter];
}

/** Cuts every slice, or fills it with zeros. The cell that `anchorOf` finds keeps its place. */
export function resized(weights, height, width, anchorOf = middleOf) {
  if (rankOf(weights) > 2) return weights.map((part) => resized(part, height, width, anchorOf));
  const top = anchorOf(weights.length) - anchorOf(height);
  const left = anchorOf(weights[0].length) - anchorOf(width);
  return upTo(height).map((row) =>
    upTo(width).map((column) => weights[top + row]?.[left + column] ?? "0"),
  );
}

/** Replaces one slice. Where the sizes differ, the smaller is filled with zeros. */
export function withSlice(weights, filter, index, slice) {
  const oldSlice = slicesOf(weights, filter)[index];
  const height = Math.max(slice.length, oldSlice.length);
  const width = Math.max(slice[0].length, oldSlice[0].length);
  const copy = resized(weights, height, width);
  slicesOf(copy, filter)[index] = resized(slice, height, width);
  return copy;
}
