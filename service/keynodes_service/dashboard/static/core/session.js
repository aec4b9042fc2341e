// Whose key is in use: its project, and what its role allows.

import { get } from "./api.js";

const shown = document.getElementById("whose-key");
let me;

export const mayTrain = () => me.role !== "predict";

/** Asks the service, and tells whether pages made for the last key no longer fit. */
export async function refreshSession() {
  const access = () => me && `${me.project} ${mayTrain()}`;
  const before = access();
  me = await get("v1/me");
  shown.hidden = !me.key_id;
  shown.textContent = `Project ${me.project} · key ${me.name} (${me.role})`;
  return Boolean(before) && before !== access();
}
