// Where the app is. That lives in the URL's fragment, which never reaches a server or a proxy's log.
//
//   #/a/b            a folder of the home          #trash?space=ID    any other page
//   #team/ID/a/b     a folder of a team            #shared/ID/a/b     in what a colleague has shared

const OTHER_SPACES = ["team", "shared"];

function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function currentRoute() {
  const [, path, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  const [first, ...rest] = path.split("/");
  const names = rest.filter(Boolean).map(decode);
  const params = new URLSearchParams(query);
  if (OTHER_SPACES.includes(first) && names.length) return { page: "files", spaceKind: first, spaceId: names.shift(), names, params };
  return { page: first || "files", names, params };
}

function withQuery(path, query) {
  const text = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return text ? `#${path}?${text}` : `#${path}`;
}

export const pageHref = (page, query = {}) => withQuery(page, query);

// In the query, `q` searches and `select` names an item to select.
export function folderHref(space, names = [], query = {}) {
  const top = OTHER_SPACES.includes(space.kind) ? `${space.kind}/${space.id}` : "";
  return withQuery(`${top}/${names.map(encodeURIComponent).join("/")}`, query);
}

// The folder that holds the item at this path, with the item selected.
export function itemHref(space, path) {
  const names = path.split("/");
  return folderHref(space, names.slice(0, -1), { select: names.at(-1) });
}
