// Building elements. Strings only ever become text nodes, never markup.

export const byId = (id) => document.getElementById(id);
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

/** h("td.number", {title: "a"}, "text", child). The properties may be left out. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  return fill(element, ...children);
}

/** Replaces the children. Lists are flattened, and what is false or missing is left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** Sets custom properties, which the style sheet turns into colours and sizes. */
export function styled(element, properties) {
  for (const [name, value] of Object.entries(properties))
    element.style.setProperty(`--${name}`, value);
  return element;
}

/** Tints by a share from -1 (blue) to 1 (orange). */
export function shaded(element, shade) {
  element.classList.add("shaded");
  element.classList.toggle("negative", shade < 0);
  return styled(element, { strength: Math.abs(shade) });
}

export function tinted(element, channel) {
  element.dataset.channel = channel;
  return element;
}

export function press(group, value) {
  for (const button of all("button", group)) button.ariaPressed = button.value === String(value);
}

export function onPress(group, handle) {
  group.addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    if (button) handle(button.value);
  });
}

/** Also shows a value that is not among the options. */
export function choose(select, value) {
  if (![...select.options].some((option) => option.value === value)) select.add(new Option(value));
  select.value = value;
}

/** Leaves alone what is being typed, and what has a message beside it. */
export function showText(input, text) {
  if (input !== document.activeElement && !input.ariaInvalid) input.value = text;
}

export const dims = (shape) => shape.join("×");
export const grouped = (number) => number.toLocaleString("en");
export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;
