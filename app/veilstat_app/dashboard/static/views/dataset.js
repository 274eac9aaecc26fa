// One dataset's heading and tabs.

import { get, route } from "../api.js";
import { consoleView } from "../console/console.js";
import { dataView } from "../declare/data.js";
import { h } from "../dom.js";
import { href } from "../navigation.js";
import { pageHead } from "../parts.js";
import { accessView } from "./access.js";
import { budgetView } from "./budget.js";
import { historyView } from "./history.js";
import { sessionsView } from "./sessions.js";
import { outline, protectionBadge } from "./wording.js";

const TABS = [
  { step: "budget", label: "Budget", view: budgetView },
  { step: "console", label: "Console", view: consoleView },
  { step: "history", label: "History", view: historyView },
  { step: "sessions", label: "Sessions", view: sessionsView },
  { step: "access", label: "Access", view: accessView, steward: true },
  { step: "data", label: "Data", view: dataView, steward: true },
];

/** A tab's view gets the caller, the dataset, its exposure and `at`, which makes paths under the dataset's. */
export async function datasetView(me, name, step, ...rest) {
  const at = (...steps) => route("datasets", name, ...steps);
  const [dataset, exposure] = await Promise.all([get(at()), get(at("exposure"))]);
  const tabs = TABS.filter((tab) => me.steward || !tab.steward);
  const open = tabs.find((tab) => tab.step === step) ?? tabs[0];
  const link = (tab) =>
    h("a", { href: href("datasets", name, tab.step), "aria-current": tab === open && "page" }, tab.label);
  return [
    pageHead(name, outline(dataset), protectionBadge(exposure.cap)),
    h("nav.tabs", { "aria-label": "Dataset" }, tabs.map(link)),
    await open.view({ me, dataset, exposure, at }, ...rest),
  ];
}
