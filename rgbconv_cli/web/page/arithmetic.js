// The numbers behind the output that is pointed at: as products, and as one matrix product.

import { clamp } from "./camera.js";
import { byId, dims, fill, grouped, h, shaded, styled, tinted } from "./dom.js";
import { onPoint, pointAt } from "./store.js";

const place = ([row, column]) => `row ${row}, column ${column}`;
const covered = ([start, step, cells]) =>
  cells > 1 ? `${start} to ${start + step * (cells - 1)}` : start;

function grid(kind, { texts, shades, picture }, isPadding = []) {
  if (picture) return h("img.weights", { src: picture, alt: kind });
  const cells = texts.map((numbers, row) =>
    numbers.map((text, column) =>
      isPadding[row]?.[column]
        ? h("span.padding", text)
        : shaded(h("span", text), shades[row][column]),
    ),
  );
  return styled(h(`div.cells.${kind}`, cells), { columns: texts[0].length });
}

function termRow({ name, patch, weights, products, sum }, isPadding) {
  const working = patch
    ? [
        grid("patch", patch, isPadding),
        "×",
        grid("filter", weights),
        "=",
        grid("products", products),
        "→",
      ]
    : Array(6).fill("");
  const cells = [h("span.channel", name), ...working, h("b.sum", sum)];
  return tinted(
    h(
      "tr",
      cells.map((cell) => h("td", cell)),
    ),
    name,
  );
}

function line(label, value, kind = "plain") {
  return h(`tr.${kind}`, h("th", label), h("td", value));
}

function ledger({ terms, bias, total, activation, value }) {
  const isSum = terms.length > 1 || bias;
  return [
    terms.map(({ name, sum }, index) => {
      const label = [index ? "+ " : "", tinted(h("span.channel", name), name)];
      return line(label, sum, isSum || activation ? "plain" : "result");
    }),
    bias && line("+ bias", bias),
    isSum && line("= sum", total, activation ? "total" : "result"),
    activation && line(activation, value, "result"),
  ];
}

function showSums({ at, window: taps, sums, border, later }) {
  const headings = ["", "patch", "", "weights", "", "products", "", "sum"].map((text) =>
    h("th", text),
  );
  const padding = border ? `; the padding (${border}) is hatched` : "";
  // A lone term that nothing is done to stands in its row already.
  const hasLedger = sums[0].terms.length > 1 || sums[0].bias || sums[0].activation || later;
  const lines = [
    sums.map(ledger),
    later &&
      line(
        `then ${later.steps.join(", ")}`,
        later.values.map((value) => h("p", value)),
        "later",
      ),
  ];
  fill(
    byId("arithmetic"),
    h(
      "div.heading",
      h("h2", `Output at ${place(at)}`),
      h(
        "span.quiet",
        `Its window covers rows ${covered(taps[0])} and columns ${covered(taps[1])}${padding}.`,
      ),
    ),
    h(
      taps[1][2] > 3 && sums[0].terms[0].patch.texts ? "div.working.wide" : "div.working",
      h(
        "table.terms",
        h("tr", headings),
        sums.map((sum) => sum.terms.map((term) => termRow(term, sum.is_padding))),
      ),
      hasLedger && h("table.ledger", lines),
    ),
  );
}

function matrixTable({ columns, rows, weights, texts, is_padding: isPadding, totals, bias }, at) {
  const cell = (tag, text, column) => {
    const element = h(tag, { onclick: () => pointAt(columns[column]) }, text);
    element.classList.toggle("chosen", String(columns[column]) === String(at));
    return element;
  };
  const body = rows.map(([channel, ...tap], row) => {
    const values = texts[row].map((text, column) =>
      cell(isPadding[row][column] ? "td.padding" : "td.value", text, column),
    );
    const weight = shaded(h("td.weight", weights.texts[row]), weights.shades[row]);
    return tinted(
      h("tr", h("th.channel", `${channel} ${tap}`), weight, h("td.times", "×"), values),
      channel,
    );
  });
  const results = totals.texts.map((text, column) =>
    shaded(cell("td.weight", text, column), totals.shades[column]),
  );
  return h(
    "table.im2col",
    h(
      "thead",
      h(
        "tr",
        h("th"),
        h("th", "weights"),
        h("th"),
        columns.map((one, column) => cell("th", String(one), column)),
      ),
    ),
    h("tbody", body),
    h("tfoot", h("tr", h("th", "sum"), h("th", bias && `+ ${bias}`), h("td.times", "="), results)),
  );
}

function showMatrix({ matrix, at }) {
  if (!matrix) {
    fill(
      byId("matrix"),
      h("h2", "im2col"),
      h("p.quiet", "This filter has too many weights to list. Try a smaller one."),
    );
    return;
  }
  const [taps, shown] = [matrix.rows.length, matrix.columns.length];
  const product = `(${dims([1, taps])}) · (${dims([taps, matrix.outputs])}) = (${dims([1, matrix.outputs])})`;
  const part =
    shown < matrix.outputs ? ` These are ${shown} of the ${grouped(matrix.outputs)} columns.` : "";
  const scroller = byId("matrix").querySelector(".scroller") ?? h("div.scroller");
  const { scrollLeft, scrollTop } = scroller;
  fill(
    byId("matrix"),
    h(
      "div.heading",
      h("h2", "One matrix product"),
      h("span.quiet", `weights · columns: ${product}`),
    ),
    h(
      "p.quiet",
      `Each window is unrolled into a column, and the filter is multiplied with all of them at once.${part}`,
    ),
    fill(scroller, matrixTable(matrix, at)),
  );
  scroller.scrollTop = scrollTop;
  const { offsetLeft, offsetWidth } = scroller.querySelector(".chosen");
  // The chosen column stays in the right half, clear of the weights.
  scroller.scrollLeft = clamp(
    scrollLeft,
    offsetLeft + offsetWidth - scroller.clientWidth,
    offsetLeft - scroller.clientWidth / 2,
  );
}

export function setUpArithmetic() {
  onPoint((point, { tab }) => (tab === "matrix" ? showMatrix(point) : showSums(point)));
}
