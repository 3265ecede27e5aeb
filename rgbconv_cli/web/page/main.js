// The start of the page. store.js holds its state, and each other file shows one part of it.

import { setUpArithmetic } from "./arithmetic.js";
import { setUpChoice } from "./choice.js";
import { setUpCommand } from "./command.js";
import { setUpControls } from "./controls.js";
import { all, byId, fill, h, onPress, press, sentence } from "./dom.js";
import { setUpEditor } from "./editor.js";
import { change } from "./fields.js";
import { setUpIm2col } from "./im2col.js";
import { setUpInputMatrix } from "./input.js";
import { showMessage } from "./messages.js";
import { setUpNetwork } from "./network.js";
import { setUpPasting } from "./paste.js";
import { setUpPhotos, withOpenPhoto } from "./photos.js";
import { setUpPictures } from "./pictures.js";
import { ask } from "./server.js";
import { setUpShapes } from "./shapes.js";
import { setUpStack } from "./stack.js";
import { edit, onAnswer, savedState } from "./store.js";
import { setUpUndo } from "./undo.js";

function showTab(_, { tab }) {
  document.body.dataset.tab = tab;
  press(byId("tabs"), tab);
  for (const part of all("[data-tabs]")) part.hidden = !part.dataset.tabs.split(" ").includes(tab);
}

function showNotes({ swap, warnings, notes }) {
  fill(
    byId("notes"),
    swap && h("p.warning", h("b", "Red and blue are swapped: "), sentence(swap)),
    warnings.map((warning) => h("p.warning", sentence(warning))),
    notes.map((note) => h("p", h("b", "Note: "), sentence(note))),
  );
}

function setUpTheme() {
  const { style } = document.documentElement;
  style.colorScheme = sessionStorage.getItem("theme") ?? "";
  byId("theme").onclick = () => {
    const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    style.colorScheme = (style.colorScheme || systemTheme) === "dark" ? "light" : "dark";
    sessionStorage.setItem("theme", style.colorScheme);
  };
}

/** Shows the work from before a reload if there is any, and else the first state. */
async function open(firstState) {
  const options = { isNoStep: true };
  const saved = savedState();
  const savedError = saved && (await edit(withOpenPhoto(saved, firstState.photo), options));
  if (saved && !savedError) return;
  await change(byId("tabs"), firstState, options);
  if (savedError) showMessage(null, `The page had to start afresh: ${savedError.message}`);
}

const start = await ask("start");
const hasNetwork = start.state.tab === "network";
document.body.classList.add(hasNetwork ? "network-mode" : "kernel-mode");

onPress(byId("tabs"), (tab) => change(byId("tabs"), { tab }));
onAnswer(showTab);
onAnswer(showNotes);
setUpTheme();
setUpUndo();
setUpControls(start);
setUpPhotos(start);
setUpCommand();
setUpShapes();
setUpStack();
setUpInputMatrix();
if (hasNetwork) {
  setUpNetwork();
} else {
  setUpChoice(start);
  setUpEditor();
  setUpPasting();
  setUpArithmetic();
  setUpIm2col();
}
setUpPictures();
await open(start.state);
