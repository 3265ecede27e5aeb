// Asking the server, and showing its refusals.

import { all, h } from "./dom.js";

/** Resolves to the response, or throws an error whose message is for the user. */
export async function send(path, body) {
  const response = await fetch(path, body === undefined ? {} : { method: "POST", body }).catch(
    () => {
      throw new Error(
        "rgbconv view has ended. Start it again, and open the address that it prints.",
      );
    },
  );
  if (response.ok) return response;
  if (response.status === 413)
    throw new Error("That is too large for this page. Give it to the command instead.");
  if (response.status !== 422)
    throw new Error(`rgbconv view could not answer (${response.status}).`);
  const { problem, fix } = await response.json();
  throw new Error(`${problem}. ${fix.split("\n")[0]}`);
}

export const ask = async (path, body) => (await send(path, body)).json();

/** Puts the message beside the control that caused it. */
export function complain(control, error) {
  clearComplaints();
  control.ariaInvalid = true;
  control.closest(".field").append(h("p.complaint", { role: "alert" }, error.message));
}

export function clearComplaints() {
  for (const message of all(".complaint")) message.remove();
  for (const control of all("[aria-invalid]")) control.ariaInvalid = null;
}
