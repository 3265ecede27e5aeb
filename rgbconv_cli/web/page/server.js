// Asking the server.

const TOO_LARGE = 413;
const REFUSED = 422;

/** Resolves to the response, or throws an error whose message is for the user. */
export async function send(path, body) {
  let response;
  try {
    response = await fetch(path, body === undefined ? {} : { method: "POST", body });
  } catch {
    throw new Error("rgbconv view has ended. Start it again, and open the address that it prints.");
  }
  if (response.ok) return response;
  if (response.status === TOO_LARGE) {
    throw new Error("That is too large for this page. Give it to the command instead.");
  }
  if (response.status !== REFUSED) {
    throw new Error(`rgbconv view could not answer (${response.status}).`);
  }
  const { problem, fix } = await response.json();
  throw new Error(`${problem}. ${fix}`.trim());
}

export const ask = async (path, body) => (await send(path, body)).json();
