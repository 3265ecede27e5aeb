// Numbers as the texts that the user types and reads.

const MOST_ROUNDED_DIGITS = 4;
const STEP_DECIMALS = 12; // Beyond these, a sum shows only the rounding of floats.

/** Reads a decimal or a fraction. Anything else gives NaN. */
function valueOf(text) {
  const [numerator, denominator = "1"] = text.replace("−", "-").split("/");
  return Number(numerator) / Number(denominator);
}

/** Tells whether a text can only be meant as one number, such as "0,5" or "1 / 9". */
export function isOneNumber(text) {
  const compact = text.trim().replace(/ *\/ */, "/");
  return !/[\s;[({]|,.*,/.test(compact);
}

/** Adds an amount to each number of a list such as "2,3". Other text stays as it is. */
export function stepped(text, amount, least) {
  const items = text
    .trim()
    .replace(/\s*\/\s*/g, "/")
    .split(/\s*[,x×\s]\s*/);
  const values = items.map(valueOf);
  if (!values.every(Number.isFinite)) return text;
  const sums = values.map((value) => Number((value + amount).toFixed(STEP_DECIMALS)));
  return sums.map((sum) => Math.max(sum, least)).join(",");
}

/** Rounds a number until it has so many characters. It keeps its size: 1.79e-08 becomes 2e-8. */
export function shortened(text, room) {
  if (text.length <= room) return text;
  const value = valueOf(text);
  for (let digits = MOST_ROUNDED_DIGITS; digits >= 1; digits--) {
    const decimal = String(Number(value.toPrecision(digits)));
    const forms = [decimal, decimal.replace(/^(-?)0\./, "$1."), value.toExponential(digits - 1)];
    const fitting = forms.find((form) => form.length <= room);
    if (fitting) return fitting;
  }
  return value.toExponential(0);
}
