// The releases of a dataset, a page at a time, and one release in full.

import { download, get, route } from "../api.js";
import { resultCard } from "../console/results.js";
import { fill, h } from "../dom.js";
import { MECHANISMS, epsilon, percent, sentence, subject, when } from "../format.js";
import { button } from "../forms.js";
import { href } from "../navigation.js";
import { card, empty, facts, table } from "../parts.js";
import { statusBadge } from "./wording.js";

const PAGE = 50;

export function releaseTable(releases) {
  if (!releases.length) return empty("No release yet.");
  const link = (release) =>
    h("a", { href: href("datasets", release.dataset, "history", release.id) }, subject(release));
  const columns = [
    ["When", (release) => when(release.created_at)],
    ["Who", (release) => release.caller],
    ["Request", link, "request"],
    ["Mechanism", (release) => MECHANISMS[release.mechanism]],
    ["Cost", (release) => epsilon(release.cost), "number"],
    ["Of the cap", (release) => percent(release.cost.share), "number"],
    ["Status", statusBadge],
  ];
  return table("Releases", columns, releases);
}

async function pagedReleases(at) {
  const [page, starts] = [h("div"), [{}]];
  let releases;
  const load = async () => {
    releases = await get(at("releases"), { limit: PAGE + 1, ...starts.at(-1) });
    fill(page, releaseTable(releases.slice(0, PAGE)));
    newer.disabled = starts.length === 1;
    older.disabled = releases.length <= PAGE;
  };
  const newer = button("Newer", () => starts.pop() && load());
  const older = button("Older", () => starts.push({ before: releases[PAGE - 1].id }) && load());
  await load();
  return [page, h("div.actions", newer, older)];
}

function actTable(acts) {
  const columns = [
    ["When", (act) => when(act.created_at)],
    ["Act", (act) => sentence(act.act)],
    ["Analyst", (act) => act.analyst],
    ["Limit set", (act) => act.amount && epsilon(act.amount), "number"],
  ];
  return table("The steward's acts", columns, acts);
}

async function releaseView(id) {
  const release = await get(route("releases", id));
  const about = facts([
    ["Who", release.caller],
    ["When", when(release.created_at)],
    ["Mechanism", MECHANISMS[release.mechanism]],
    ["Cost", `${epsilon(release.cost)} · ${percent(release.cost.share)} of the cap`],
    ["Id", h("code", release.id)],
  ]);
  const request = h("pre", JSON.stringify(release.request, null, 2));
  return [
    card({ title: "Request", actions: statusBadge(release) }, about, request),
    release.result && resultCard(release),
  ];
}

export async function historyView({ dataset, at }, id) {
  if (id) return releaseView(id);
  const [releases, { acts }] = await Promise.all([pagedReleases(at), get(at("budget"))]);
  const audit = button("Export audit (CSV)", () => download(at("audit"), `${dataset.name}-audit.csv`));
  return [
    card({ title: "Releases", note: "Newest first. The export has all of them.", actions: audit }, releases),
    card({ title: "The steward's latest acts" }, actTable(acts)),
  ];
}
