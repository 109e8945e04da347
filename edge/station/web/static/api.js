// Talking to the station.

import { h } from "./dom.js";

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

const PATIENCE_MS = 30_000;
const PAGE = { "X-Station-Page": "1" };

export const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;

export const address = (name, query = {}) => `api/${name}?${new URLSearchParams(query)}`;

export async function request(url, options = {}) {
  const response = await fetch(url, { headers: PAGE, signal: AbortSignal.timeout(PATIENCE_MS), ...options });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new Refusal(response.status, body.error ?? `The station answered ${response.status}.`);
}

export const get = async (name, query) => (await request(address(name, query))).json();

export async function post(name, body) {
  const headers = { ...PAGE, "Content-Type": "application/json" };
  return (await request(`api/${name}`, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

/** Whether an address names nothing that the station has. */
export const isUnknown = (error) => error instanceof Refusal && [400, 404].includes(error.status);

export const reason = (error) => (error instanceof Refusal ? error.message : "The station does not answer.");

export const refresh = () => dispatchEvent(new Event("refresh"));

let toastTimer;

export const hideToast = () => (document.getElementById("toast").hidden = true);

/** `actions` maps the words of its buttons to what they do. */
export function toast(text, actions = {}) {
  const element = document.getElementById("toast");
  const buttons = Object.entries(actions).filter(([, action]) => action)
    .map(([words, action]) => h("button", { onclick: () => (hideToast(), action()) }, words));
  element.replaceChildren(h("span", {}, text), ...buttons);
  element.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(hideToast, buttons.length ? 20_000 : 6000);
}

/** What a button does: post, say so if it failed, and show the result. */
export async function act(name, body) {
  try {
    return await post(name, body);
  } catch (error) {
    toast(`Not saved. ${reason(error)}`);
    return null;
  } finally {
    refresh();
  }
}
