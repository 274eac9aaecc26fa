// Every dataset that the caller can see, with its budget.

import { get, route } from "../api.js";
import { h } from "../dom.js";
import { epsilon, epsilonLeft, percent } from "../format.js";
import { href } from "../navigation.js";
import { empty, facts, meter, pageHead } from "../parts.js";
import { collectionTile } from "./collections.js";
import { outline, protectionBadge } from "./wording.js";

async function tile(me, dataset, budget) {
  const exposure = await get(route("datasets", dataset.name, "exposure"));
  return h(
    "a.card.tile",
    { href: href("datasets", dataset.name) },
    h("header", h("div", h("h2", dataset.name), h("p.muted", outline(dataset))), protectionBadge(exposure.cap)),
    meter(budget.spent.share, "Share of the cap that is spent"),
    facts([
      ["Spent", `${epsilon(budget.spent)} · ${percent(budget.spent.share)}`],
      me.steward ? ["Left", epsilonLeft(budget.remaining)] : ["Left to you", epsilonLeft(budget.analysts[0].remaining)],
      ["Cap", epsilon(budget.total)],
    ]),
  );
}

export async function homeView(me, datasets) {
  const [statements, collections] = await Promise.all([get(route("budget")), get(route("collections"))]);
  const budgets = new Map(statements.map((budget) => [budget.dataset, budget]));
  const tiles = await Promise.all(datasets.map((dataset) => tile(me, dataset, budgets.get(dataset.name))));
  const none = me.steward
    ? "No dataset yet. Start with a CSV or Parquet file."
    : "You have no grant yet. Ask the steward.";
  return [
    pageHead(
      "Overview",
      "Each dataset has one privacy budget for life.",
      me.steward && h("a.button.primary", { href: href("new") }, "New dataset"),
    ),
    tiles.length ? h("div.tiles", tiles) : h("section.card", empty(none)),
    collections.length > 0 && [h("h2", "Collections"), h("div.tiles", collections.map(collectionTile))],
  ];
}
