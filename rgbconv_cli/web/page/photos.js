// Choosing, opening and dropping photos.

import { byId, fillIfChanged } from "./dom.js";
import { PASTED } from "./editor.js";
import { change, discardDrafts, showValue } from "./fields.js";
import { TYPED } from "./input.js";
import { showMessage } from "./messages.js";
import { ask } from "./server.js";
import { onAnswer, settledState } from "./store.js";

const AFRESH = { weights: null, factor: null, controls: {}, map: null, at: null };
// By the id of its button. The matrix and its kernel are those of Dive into Deep Learning.
const EXAMPLES = {
  example: { photo: "example", kernel: "example" },
  "matrix-example": {
    photo: TYPED,
    matrix: null,
    kernel: PASTED,
    weights: [
      ["0", "1"],
      ["2", "3"],
    ],
  },
};

let openPhotos = []; // The key and the name of each.
let mostUploadBytes;

/** The server keeps only the latest uploads. Puts another photo in place of one that is gone. */
export function withOpenPhoto(changes, otherPhoto) {
  if (!changes.photo || openPhotos.some(([key]) => key === changes.photo)) return changes;
  const text = "That photo is no longer open, so another is shown. Drop it in again to go on.";
  // The caller has yet to send these changes, and their answer would clear an earlier message.
  queueMicrotask(async () => {
    await settledState();
    showMessage(byId("photo"), text);
  });
  return { ...changes, photo: otherPhoto, at: null };
}

/** Sends a file to the server, and resolves to its key. */
async function upload(file) {
  if (file.size > mostUploadBytes) {
    throw new Error(`${file.name} is too large for this page. Give it to the command instead.`);
  }
  // A file that cannot be read would otherwise look like a server that has gone.
  const bytes = await file.arrayBuffer().catch(() => {
    throw new Error(`${file.name} cannot be read. If it is a folder, drop one of its photos.`);
  });
  return ask(`upload?name=${encodeURIComponent(file.name)}`, new Blob([bytes]));
}

function openFile(file) {
  discardDrafts(byId("input-section"));
  return change(byId("photo"), async () => ({ photo: await upload(file), at: null }));
}

async function onDrop(event) {
  byId("drop-hint").hidden = true;
  const items = [...event.dataTransfer.items].filter(({ kind }) => kind === "file");
  if (items.length === 0) return;
  event.preventDefault();
  const entry = items[0].webkitGetAsEntry();
  if (entry?.isDirectory) {
    showMessage(byId("photo"), `${entry.name} is a folder. Drop one of its photos.`);
    return;
  }
  await openFile(items[0].getAsFile());
  if (items.length > 1) showMessage(null, "The page opens one file at a time: it took the first.");
}

function listenForDrops() {
  const hint = byId("drop-hint");
  const allowDrop = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    hint.hidden = false;
  };
  document.ondragenter = allowDrop;
  document.ondragover = allowDrop;
  hint.ondragleave = () => (hint.hidden = true);
  document.ondrop = onDrop;
}

function showPhotos({ photos }, state) {
  openPhotos = photos;
  fillIfChanged(byId("photo"), photos, ([key, name]) => new Option(name, key));
  showValue(byId("photo"), state.photo);
}

export function setUpPhotos(start) {
  openPhotos = start.photos;
  mostUploadBytes = start.most_upload_bytes;
  listenForDrops();
  byId("photo").oninput = ({ target }) => {
    discardDrafts(byId("input-section"));
    change(target, { photo: target.value, at: null });
  };
  for (const [id, example] of Object.entries(EXAMPLES)) {
    byId(id).onclick = ({ target }) => {
      discardDrafts(document);
      change(target, { ...AFRESH, ...example, flags_off: start.first_flags });
    };
  }
  byId("open").onclick = () => byId("file").click();
  byId("file").onchange = ({ target }) => {
    if (target.files.length > 0) openFile(target.files[0]);
    target.value = "";
  };
  onAnswer(showPhotos);
}
