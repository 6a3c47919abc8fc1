// Asking the server of `rpca review`. Addresses are relative to the page, whose own holds the token.

export class Refusal extends Error {}

export async function ask(address, body) {
  const sent = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(address, sent).catch(() => {
    throw new Error("rpca review is not answering");
  });
  if (response.ok) return response.json();
  // Asking again would not mend a request that was itself at fault.
  throw new (response.status === 400 ? Refusal : Error)(await response.text());
}
