// What this browser remembers. Where it may store nothing, that lasts until the page is closed.

const held = new Map();

export function recall(name) {
  try {
    return held.get(name) ?? JSON.parse(localStorage.getItem(name));
  } catch {
    return null;
  }
}

export function remember(name, value) {
  try {
    localStorage.setItem(name, JSON.stringify(value));
  } catch {
    held.set(name, value);
  }
}

export const rangerName = () => recall("ranger") ?? "";
