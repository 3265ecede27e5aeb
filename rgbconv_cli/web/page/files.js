// In and out: photos, the command, and downloads.

import { byId, fill, h, onPress, press } from "./dom.js";
import { ask, complain, send } from "./server.js";
import { change, onAnswer, shown } from "./store.js";

const EXAMPLE = {
  photo: "example",
  kernel: "example",
  weights: null,
  factor: null,
  controls: {},
  map: null,
  at: null,
};

let commands = {};
let commandKind = "picture";

async function open(file) {
  if (!file) return;
  try {
    const photo = await ask(`upload?name=${encodeURIComponent(file.name)}`, file);
    change({ photo, at: null }, byId("photo"));
  } catch (error) {
    complain(byId("photo"), error);
  }
}

async function download(kind) {
  const button = byId("downloads").querySelector(`[value=${kind}]`);
  button.ariaBusy = true;
  try {
    const response = await send(`download/${kind}`, shown());
    const [, name] = response.headers
      .get("Content-Disposition")
      .match(/filename\*?=(?:utf-8''|")([^"]*)/);
    const href = URL.createObjectURL(await response.blob());
    h("a", { href, download: decodeURIComponent(name) }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    complain(button, error);
  }
  button.ariaBusy = false;
}

function showCommand(kind = commandKind) {
  commandKind = kind;
  press(byId("command-kind"), kind);
  // A line must not break after a flag's dashes.
  const parts = (commands[kind] ?? commands.array).split(/(?<= )(--?[a-z][a-z-]*)/);
  fill(
    byId("command"),
    parts.map((part, index) => (index % 2 ? h("span", part) : part)),
  );
}

async function copyCommand() {
  await navigator.clipboard.writeText(commands[commandKind]);
  byId("copy").textContent = "Copied";
  setTimeout(() => (byId("copy").textContent = "Copy"), 1500);
}

function listenForDrops() {
  const hint = byId("drop-hint");
  document.ondragover = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    hint.hidden = false;
  };
  hint.ondragleave = () => (hint.hidden = true);
  document.ondrop = (event) => {
    event.preventDefault();
    hint.hidden = true;
    open(event.dataTransfer.files[0]);
  };
}

export function setUpFiles() {
  listenForDrops();
  byId("photo").oninput = ({ target }) => change({ photo: target.value, at: null }, target);
  byId("example").onclick = ({ target }) => change(EXAMPLE, target);
  byId("open").onclick = () => byId("file").click();
  byId("file").onchange = ({ target }) => {
    open(target.files[0]);
    target.value = "";
  };
  byId("copy").onclick = copyCommand;
  onPress(byId("command-kind"), showCommand);
  onPress(byId("downloads"), download);
  onAnswer((answer, { photo }) => {
    commands = answer.commands;
    showCommand();
    fill(
      byId("photo"),
      answer.photos.map(([key, name]) => new Option(name, key)),
    ).value = photo;
  });
}
