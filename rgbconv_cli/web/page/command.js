// The foot of the page: the command that gives the result, and the downloads.

import { all, byId, fill, h, onPress, press } from "./dom.js";
import { showMessage } from "./messages.js";
import { send } from "./server.js";
import { onAnswer, refresh, settledState } from "./store.js";

const COPIED_MS = 1500;
const DOWNLOAD_KEPT_MS = 60_000; // The browser does not tell when it has saved the file.

let commands = {};
let wantedKind = null;

// Only a matrix gives a table, and some results, such as a vector, make no picture.
const shownKind = () => [wantedKind, "table", "picture", "array"].find((kind) => kind in commands);

function showCommand() {
  press(byId("command-kind"), shownKind());
  // A line must not break after a flag's dashes, so every second part is a flag.
  const parts = commands[shownKind()].split(/(?<= )(--?[a-z][a-z-]*)/);
  const nodes = parts.map((part, index) => (index % 2 ? h("span", part) : part));
  fill(byId("command"), nodes);
}

async function copyCommand() {
  const button = byId("copy");
  refresh(); // A new file in the working folder can change what the command has to say.
  await settledState();
  try {
    await navigator.clipboard.writeText(commands[shownKind()]);
  } catch {
    getSelection().selectAllChildren(byId("command"));
    showMessage(button, "The browser does not let the page copy. The command is selected for you.");
    return;
  }
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), COPIED_MS);
}

function fileNameOf(response) {
  const header = response.headers.get("Content-Disposition");
  const [, name] = header.match(/filename\*?=(?:utf-8''|")([^"]*)/);
  return decodeURIComponent(name);
}

async function download(kind) {
  const button = byId("downloads").querySelector(`[value=${kind}]`);
  button.ariaBusy = true;
  try {
    const response = await send(`download/${kind}`, JSON.stringify(await settledState()));
    const href = URL.createObjectURL(await response.blob());
    h("a", { href, download: fileNameOf(response) }).click();
    setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_KEPT_MS);
  } catch (error) {
    showMessage(button, error.message);
  }
  button.ariaBusy = false;
}

export function setUpCommand() {
  byId("copy").onclick = copyCommand;
  onPress(byId("command-kind"), (kind) => {
    wantedKind = kind;
    showCommand();
  });
  onPress(byId("downloads"), download);
  // The user may come back from saving a file that hides the command's kernel.
  window.addEventListener("focus", () => commands.array && refresh());
  onAnswer((answer) => {
    commands = answer.commands;
    for (const button of all("footer [value=picture]")) button.disabled = !commands.picture;
    for (const button of all("footer [value=table]")) button.hidden = !commands.table;
    byId("command-hint").hidden = !answer.is_upload;
    showCommand();
  });
}
