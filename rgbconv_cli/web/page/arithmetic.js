// The numbers behind the output that is pointed at: patch × weights = products, and their total.
//
// Where the whole table has no room, only the products are shown, or one channel's row of it.

import {
  byId,
  channelName,
  fill,
  fillIfChanged,
  formatPosition,
  h,
  onPress,
  press,
  shaded,
  styled,
  tableRow,
  tinted,
} from "./dom.js";
import { countCells } from "./placement.js";
import { onAnswer, onPoint } from "./store.js";

const ALL_PRODUCTS = "products";
const HEADINGS = ["", "patch", "", "weights", "", "products", "", "sum"];
const LONGEST_PLAIN_NUMBER = 7; // A longer one is written smaller.
const LONGEST_SHORT_NUMBER = 3; // If none is longer, the cells are narrower and the digits larger.
const MOST_LISTED_POSITIONS = 4;

let point = null;
let isMatrix = false;
let wantedPart = ALL_PRODUCTS; // Or the name of a channel.

function numberGrid(kind, { texts, shades, picture }, isPadding = []) {
  if (picture) return h("img.weights", { src: picture, alt: kind });
  const cells = texts.map((line, row) =>
    line.map((text, column) => {
      const cell = h("span", text.length > LONGEST_PLAIN_NUMBER ? h("small", text) : text);
      if (!isPadding[row]?.[column]) return shaded(cell, shades[row][column]);
      cell.classList.add("padding");
      return cell;
    }),
  );
  return styled(h(`div.cells.${kind}`, cells), { columns: texts[0].length });
}

/** Makes a term's three grids. The term for all the channels that are not shown has none. */
function gridsOf({ patch, weights, products }) {
  if (!patch) return null;
  return {
    patch: numberGrid("patch", patch, point.sums[0].is_padding),
    weights: numberGrid("filter", weights),
    products: numberGrid("products", products),
  };
}

function wholeTable(terms) {
  const rows = terms.map((term) => {
    const grids = gridsOf(term);
    const working = grids
      ? [grids.patch, "×", grids.weights, "=", grids.products, "→"]
      : Array(HEADINGS.length - 2).fill("");
    const entries = [channelName(term.name), ...working, h("b.sum", term.sum)];
    return tinted(tableRow("td", entries), term.name);
  });
  return h("table.terms", tableRow("th", HEADINGS), rows);
}

function labelled(term, label, grid) {
  return tinted(h("figure", h("figcaption", label), grid), term.name);
}

function allProducts(terms) {
  return terms.map((term) => {
    const label = [channelName(term.name), " products"];
    return labelled(term, label, numberGrid("products", term.products));
  });
}

function oneTerm(term) {
  const { patch, weights, products } = gridsOf(term);
  return [
    labelled(term, [channelName(term.name), " patch"], patch),
    labelled(term, "× weights", weights),
    labelled(term, "= products", products),
  ];
}

function hasOnlyShortNumbers(terms) {
  const grids = terms.flatMap(({ patch, weights, products }) => [patch, weights, products]);
  const texts = grids.flatMap((grid) => grid?.texts?.flat() ?? []);
  return texts.every((text) => text.length <= LONGEST_SHORT_NUMBER);
}

function showWorking() {
  const working = byId("working");
  const terms = point.sums.flatMap((sum) => sum.terms);
  // The window of a transposed convolution changes its size, but the pictures must not jump.
  working.classList.toggle("steady", "weights_met" in point);
  working.classList.toggle("short-numbers", isMatrix && hasOnlyShortNumbers(terms));
  fill(styled(working, { terms: terms.length }), wholeTable(terms));
  const fits =
    working.scrollHeight <= working.clientHeight && working.scrollWidth <= working.clientWidth;
  byId("working-part").hidden = fits;
  if (fits) return;

  const withGrids = terms.filter((term) => term.patch);
  const chosen = withGrids.find(({ name }) => name === wantedPart);
  const parts = [ALL_PRODUCTS, ...withGrids.map(({ name }) => name)];
  fillIfChanged(byId("working-part"), parts, (value) => h("button", { value }, value));
  press(byId("working-part"), chosen ? wantedPart : ALL_PRODUCTS);
  fill(working, chosen ? oneTerm(chosen) : allProducts(withGrids));
}

const entry = (label, value) => h("span.entry", h("span", label), " ", h("b", value));

/** Writes one sum from left to right. Its last entry is the output. */
function writtenSum({ terms, bias, total, activation, value }) {
  const needsNames = !isMatrix || terms.length > 1 || point.sums.length > 1;
  const entries = terms.map(({ name, sum }, index) =>
    entry([index > 0 && "+ ", needsNames ? channelName(name) : "sum"], sum),
  );
  if (bias) entries.push(entry("+ bias", bias));
  if (entries.length > 1) entries.push(entry("=", total));
  if (activation) entries.push(entry(`→ ${activation}`, value));
  entries.at(-1).classList.add("result");
  return entries;
}

/** Says what a pool or the later steps of a chain make of the output. */
export function laterWords({ steps, at: position, values }) {
  if (!position) return `Then ${steps.at(-1)} drops this output: none of its windows covers it.`;
  return `After ${steps.join(", ")}, the result at ${formatPosition(position)} is ${values.join(", ")}.`;
}

/** Lists some positions, and leaves out the middle of a long list. */
function listed(positions) {
  if (positions.length <= MOST_LISTED_POSITIONS) return positions.join(", ");
  return [...positions.slice(0, 2), "…", positions.at(-1)].join(", ");
}

/** Says which inputs reach an output of a transposed convolution, and by which weights. */
function spreadWords({ window: taps, weights_met: weightsMet }) {
  if (countCells(taps) === 0) return "No input reaches this output";
  const [rows, columns] = taps.map(([start, step, length]) =>
    listed(Array.from({ length }, (_, index) => start + index * step)),
  );
  const [kernelRows, kernelColumns] = weightsMet.map(listed);
  const inputs = `Input rows ${rows} and columns ${columns}`;
  return `${inputs} meet kernel rows ${kernelRows} and columns ${kernelColumns}`;
}

function windowWords({ window: taps, border }) {
  const [rows, columns] = taps.map(([start, step, cells]) =>
    cells > 1 ? `${start} to ${start + step * (cells - 1)}` : start,
  );
  const padding = border ? `, with padding (${border})` : "";
  return `Window: rows ${rows}, columns ${columns}${padding}`;
}

function show() {
  if (!point || byId("arithmetic").hidden) return;
  byId("output-title").textContent = `Output at ${formatPosition(point.at)}`;
  byId("window-words").textContent = point.weights_met ? spreadWords(point) : windowWords(point);
  fill(byId("total"), point.sums.map(writtenSum));
  byId("later").textContent = point.later ? laterWords(point.later) : "";
  showWorking();
}

function setFolded(isFolded) {
  byId("fold").ariaExpanded = !isFolded;
  byId("working").hidden = isFolded;
  sessionStorage.setItem("folded", isFolded);
  show();
}

export function setUpArithmetic() {
  setFolded(sessionStorage.getItem("folded") === "true");
  byId("fold").onclick = () => setFolded(!byId("working").hidden);
  onPress(byId("working-part"), (part) => {
    wantedPart = part;
    show();
  });
  window.addEventListener("resize", show);
  onAnswer((answer) => (isMatrix = answer.input_matrix !== null));
  onPoint((answer) => {
    point = answer;
    show();
  });
}
