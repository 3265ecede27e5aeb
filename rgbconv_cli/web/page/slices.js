// Slices of numbers that are edited cell by cell: the kernel's, or those of an input matrix.

import { all, fill, h, shaded, styled, tinted } from "./dom.js";
import { discardDrafts, editAsTyped, showValue } from "./fields.js";
import { makeNudgeable } from "./nudge.js";
import { shortened } from "./numbers.js";

const MOST_COLUMNS_BESIDE_THE_NAME = 4; // A wider slice has its name above it.

/** Tells how many characters fit into a cell. */
function roomInCell(columns) {
  if (columns <= 3) return 7;
  return columns <= 5 ? 6 : 5;
}

export class SliceEditor {
  #layout; // The cells are kept while this stays the same, and so is the focus.
  #width;
  #places = new WeakMap();

  /** `withNumber(state, place, text)` makes the changes that put a text into a cell's place. */
  constructor(container, step, withNumber) {
    Object.assign(this, { container, step, withNumber });
  }

  /** Makes the changes that put a text into a cell. */
  changesFor(state, cell, text) {
    if (!cell.isConnected) return {}; // The numbers have been replaced meanwhile.
    return this.withNumber(state, this.#places.get(cell), text);
  }

  /** Fills the cells. A long number is rounded until its cell has the focus. */
  show(shape, slices, exactTexts) {
    this.#layOut(shape, slices);
    const room = roomInCell(this.#width);
    slices.forEach(({ texts: rounded, shades, picture }, slice) => {
      const element = this.container.children[slice];
      if (picture) {
        element.querySelector("img").src = picture;
        return;
      }
      for (const cell of all("input", element)) {
        const { row, column } = this.#places.get(cell);
        const text = exactTexts[slice][row][column];
        cell.title = text;
        const short = text.length <= room ? text : shortened(rounded[row][column], room);
        showValue(shaded(cell, shades[row][column]), short, text);
      }
    });
  }

  #layOut(shape, slices) {
    const layout = JSON.stringify([shape, slices.map(({ name }) => name)]);
    if (layout === this.#layout) return;
    this.#layout = layout;
    this.#width = shape.at(-1);
    discardDrafts(this.container);
    const elements = slices.map((slice, index) => this.#makeSlice(slice, index));
    fill(this.container, elements);
  }

  #makeSlice({ name, texts }, slice) {
    const element = tinted(h("div.slice", h("span.channel", name)), name);
    if (!texts) {
      element.append(h("img.weights", { alt: `${name} weights` }));
      return element;
    }
    const cells = texts.map((line, row) =>
      line.map((_, column) => this.#makeCell(name, { slice, row, column })),
    );
    element.append(styled(h("div.cells", cells), { columns: this.#width }));
    element.classList.toggle("wide", this.#width > MOST_COLUMNS_BESIDE_THE_NAME);
    return element;
  }

  #makeCell(name, place) {
    const cell = h("input", { ariaLabel: `${name}, row ${place.row}, column ${place.column}` });
    this.#places.set(cell, place);
    editAsTyped(cell, (text, state) => this.changesFor(state, cell, text || "0"));
    makeNudgeable(cell, this.step);
    cell.addEventListener("keydown", (event) => this.#moveFocus(event));
    cell.addEventListener("focus", () => cell.select());
    return cell;
  }

  /** Moves the focus: left and right from the ends of a cell's text, and down with Enter. */
  #moveFocus(event) {
    const { target: cell, key, shiftKey } = event;
    let distance = 0;
    if (key === "Enter") distance = shiftKey ? -this.#width : this.#width;
    if (key === "ArrowLeft" && !shiftKey && cell.selectionStart === 0) distance = -1;
    if (key === "ArrowRight" && !shiftKey && cell.selectionEnd === cell.value.length) distance = 1;
    const cells = all("input", this.container);
    const next = cells[cells.indexOf(cell) + distance];
    if (!distance || !next) return;
    event.preventDefault();
    next.focus();
  }
}
