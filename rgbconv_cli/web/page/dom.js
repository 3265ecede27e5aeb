// Building elements. Strings only ever become text nodes, never markup.

export const byId = (id) => document.getElementById(id);
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

/** Makes an element, as in h("td.number", {title: "a"}, "text", child). Properties are optional. */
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

/** Makes a table's row, with a cell of this tag for each entry. */
export function tableRow(tag, entries) {
  const cells = entries.map((entry) => h(tag, entry));
  return h("tr", cells);
}

/** Sets custom properties, which the style sheet turns into colours and sizes. */
export function styled(element, properties) {
  for (const [name, value] of Object.entries(properties)) {
    element.style.setProperty(`--${name}`, value);
  }
  return element;
}

/** Colours an element by a shade from -1 (blue) to 1 (orange). */
export function shaded(element, shade) {
  element.classList.add("shaded");
  element.classList.toggle("negative", shade < 0);
  return styled(element, { strength: Math.abs(shade) });
}

/** Gives an element the colour of a channel, if that is red, green or blue. */
export function tinted(element, channel) {
  element.dataset.channel = channel;
  return element;
}

export const channelName = (name) => tinted(h("span.channel", name), name);

/** Shows the button with this value as the pressed one of its group. */
export function press(group, value) {
  for (const button of all("button", group)) button.ariaPressed = button.value === String(value);
}

export function onPress(group, handle) {
  group.addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    if (button) handle(button.value);
  });
}

const shownItems = new WeakMap();

/** Fills a list only if its items have changed, so that the focus stays. Tells whether they had. */
export function fillIfChanged(list, items, makeElement) {
  const json = JSON.stringify(items);
  if (shownItems.get(list) === json) return false;
  shownItems.set(list, json);
  fill(list, items.map(makeElement));
  return true;
}

export const formatShape = (shape) => shape.join("×");
export const formatCount = (count) => count?.toLocaleString("en") ?? "";
export const formatPosition = ([row, column]) => `row ${row}, column ${column}`;

/** Ends a note with a full stop. It may start with a name, so its first letter stays as it is. */
export const sentence = (text) => (text.endsWith(".") ? text : `${text}.`);
