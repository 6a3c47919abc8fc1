// Asking the server of `rpca review`. Addresses are relative to the page, whose own holds the token.

export class Refusal extends Error {}

export async function ask(address, body) {
  const sent = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(address, sent).catch(() => {
    throw new Error("rpca review is not answering");
  });
  if (response.ok) return response.json();
  // The token changes at each start.
  if (response.status === 403) throw new Error("rpca review was started again, and has printed a new address");
  const isOurs = response.headers.get("Content-Type")?.startsWith("text/plain");
  const said = isOurs ? await response.text() : `rpca review failed with error ${response.status}`;
  // Asking again would not mend a request that was itself at fault.
  throw new (response.status === 400 ? Refusal : Error)(said);
}
