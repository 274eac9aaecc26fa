// Calls to the service. The key travels in a header and never in a cookie, so another site's requests carry no key.

const KEY = "veilstat-key";
const POLL_MS = 300;

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const hasKey = () => sessionStorage.getItem(KEY) !== null;

export async function signIn(key) {
  await send("GET", "/v1/me", { key });
  sessionStorage.setItem(KEY, key);
}

/** Reloading drops whatever the page held in memory. */
export function signOut() {
  sessionStorage.removeItem(KEY);
  location.reload();
}

/** A path under /v1 in which each name stays one step. */
export const route = (...steps) => `/v1/${steps.map(encodeURIComponent).join("/")}`;

async function send(method, path, { json, file, query, headers, key } = {}) {
  const response = await fetch(query ? `${path}?${new URLSearchParams(query)}` : path, {
    method,
    body: json ? JSON.stringify(json) : file,
    credentials: "omit",
    cache: "no-store",
    headers: {
      Authorization: `Bearer ${key ?? sessionStorage.getItem(KEY)}`,
      "Content-Type": file ? "application/octet-stream" : "application/json",
      ...headers,
    },
  }).catch(() => {
    throw new Error("The service did not answer. Check the connection, and try again.");
  });
  if (response.ok) return response;
  if (response.status === 401 && key === undefined) signOut();
  const problem = await response.json().catch(() => ({ detail: `The service answered ${response.status}.` }));
  throw new Error(problem.detail);
}

export async function call(method, path, options) {
  const response = await send(method, path, options);
  return response.status === 204 ? null : response.json();
}

export const get = (path, query) => call("GET", path, { query });

export async function download(path, name, query) {
  saveFile(await (await send("GET", path, { query })).blob(), name);
}

export function saveFile(blob, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  URL.revokeObjectURL(link.href);
}

/** Buy a release and wait for its end. `onProgress` gets the running release, if it lasts. */
export async function buy(path, json, onProgress) {
  let release = await call("POST", path, { json, headers: { Prefer: "respond-async, wait=1" } });
  while (release.status === "running") {
    onProgress(release);
    await pause(POLL_MS);
    release = { ...(await get(route("releases", release.id))), replayed: release.replayed };
  }
  if (!release.result) throw new Error(`The release ended as ${release.status}. Its charge stays.`);
  return release;
}
