// Addresses: #/view/item?query, such as #/nodes/ridge-07 or #/incidents?list=possible.

/** Null if the address is malformed. */
export function parseRoute(hash) {
  const [path, search] = hash.split("?");
  const [, name, item] = path.split("/");
  try {
    return { name: name || "incidents", item: item ? decodeURIComponent(item) : null, query: Object.fromEntries(new URLSearchParams(search)) };
  } catch {
    return null;
  }
}

export function linkTo(view, item, query = {}) {
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return `#/${view}${item == null ? "" : `/${encodeURIComponent(item)}`}${search && `?${search}`}`;
}
