// Releases that are still running.

import { buy, call, get, pause, route } from "../api.js";
import { fill, h } from "../dom.js";
import { subject } from "../format.js";
import { button } from "../forms.js";
import { refresh } from "../navigation.js";
import { card } from "../parts.js";

const POLL_MS = 2000;

function jobLine(release) {
  const cancel = () => call("POST", route("releases", release.id, "cancel"));
  return h(
    "div.job",
    h("span.clip", h("b", release.caller), " ", h("code", subject(release))),
    h("progress", { value: release.progress, "aria-label": "Progress" }),
    button("Cancel", cancel, { title: "Stop it. Its charge stays." }),
  );
}

/** Buy a release. While it runs, `holder` shows its progress and a way to cancel it. */
export async function buyWatched(path, request, holder) {
  const show = (release) => {
    if (!holder.firstChild) fill(holder, jobLine(release));
    holder.querySelector("progress").value = release.progress;
  };
  return buy(path, request, show).finally(() => fill(holder));
}

/** A card that is there only while something runs. Lines stay in place, so that their buttons keep the focus. */
export function runningJobs(at) {
  const [holder, lines] = [h("div.jobs"), new Map()];
  (async () => {
    do {
      const running = await get(at("releases"), { running: true }).catch(() => null);
      if (running && holder.isConnected) show(running);
      await pause(POLL_MS);
    } while (holder.isConnected);
  })();

  function show(running) {
    const ids = new Set(running.map(({ id }) => id));
    if ([...lines.keys()].some((id) => !ids.has(id))) return refresh();
    const known = lines.size;
    for (const release of running) {
      if (!lines.has(release.id)) lines.set(release.id, jobLine(release));
      lines.get(release.id).querySelector("progress").value = release.progress;
    }
    if (lines.size > known) fill(holder, card({ title: "Running jobs" }, [...lines.values()]));
  }

  return holder;
}
