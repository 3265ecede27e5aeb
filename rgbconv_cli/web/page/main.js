import { setUpArithmetic } from "./arithmetic.js";
import { setUpControls } from "./controls.js";
import { all, byId, fill, h, onPress, press, sentence } from "./dom.js";
import { setUpEditor } from "./editor.js";
import { setUpFiles } from "./files.js";
import { setUpNetwork } from "./network.js";
import { ask } from "./server.js";
import { setUpShapes } from "./shapes.js";
import { setUpStage } from "./stage.js";
import { change, onAnswer, restore } from "./store.js";

function showTab(_, { tab }) {
  document.body.dataset.tab = tab;
  press(byId("tabs"), tab);
  for (const part of all("[data-tabs]")) part.hidden = !part.dataset.tabs.split(" ").includes(tab);
}

function showNotes({ swap, notes }) {
  fill(
    byId("notes"),
    swap && h("p.warning", h("b", "Red and blue are swapped: "), `${swap}.`),
    notes.map((note) => h("p", sentence(note))),
  );
}

function setUpTheme() {
  const root = document.documentElement;
  root.style.colorScheme = sessionStorage.getItem("theme") ?? "";
  byId("theme").onclick = () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.style.colorScheme = (root.style.colorScheme || system) === "dark" ? "light" : "dark";
    sessionStorage.setItem("theme", root.style.colorScheme);
  };
}

const start = await ask("start");
const mode = start.state.tab === "network" ? "network" : "kernel";
document.body.classList.add(`${mode}-mode`);

onPress(byId("tabs"), (tab) => change({ tab }));
onAnswer(showTab);
onAnswer(showNotes);
setUpTheme();
setUpControls(start);
setUpFiles();
setUpShapes();
if (mode === "network") {
  setUpNetwork();
} else {
  setUpEditor(start);
  setUpArithmetic();
}
setUpStage();
await restore(start.state);
