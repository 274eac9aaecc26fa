// What is spent and left, what that means, and who spent it on what.

import { get } from "../api.js";
import { spendChart } from "../charts/spend.js";
import { h } from "../dom.js";
import { MECHANISMS, count, epsilon, epsilonLeft, percent, whole } from "../format.js";
import { href } from "../navigation.js";
import { card, empty, meter, notice, stat, table } from "../parts.js";
import { releaseTable } from "./history.js";
import { runningJobs } from "./jobs.js";

const RECENT = 5;

function totals(me, budget, releases) {
  const own = !me.steward && budget.analysts[0];
  const ledger = budget.measure === "pure" ? "Pure epsilon" : `δ ${budget.delta.toExponential()}, counted in zCDP`;
  return h(
    "section.card",
    { "aria-label": "Budget" },
    h(
      "div.stats",
      stat("Spent", epsilon(budget.spent), `${percent(budget.spent.share)} of the cap`),
      stat("Left", epsilonLeft(budget.remaining), `${percent(budget.remaining.share)} of the cap`),
      stat("Cap", epsilon(budget.total), ledger),
      own
        ? stat("Left to you", epsilonLeft(own.remaining), `of your grant of ${epsilon(own.total)}`)
        : stat(
            "Releases",
            whole(releases),
            `${count(budget.analysts.filter((a) => !a.revoked).length, "analyst")} with a grant`,
          ),
    ),
    meter(budget.spent.share, "Share of the cap that is spent"),
    budget.measure === "zcdp" &&
      h(
        "small",
        "Shares add up, but epsilons do not: many small questions cost far less than the sum of their epsilons.",
      ),
  );
}

function plainWords({ spent, cap }) {
  const most = (share) => `${Math.ceil(share * 1000 - 1e-9) / 10}%`;
  const columns = [
    ["At most", ({ label }) => label],
    ["By chance", ({ chance }) => chance, "number"],
    ["So far", ({ figure }) => h("b", most(spent[figure])), "number"],
    ["At the cap", ({ figure }) => most(cap[figure]), "number"],
  ];
  const attacks = [
    { label: "Right guesses", figure: "right_guesses", chance: "50%" },
    { label: "Members named", figure: "members_found", chance: "1%" },
  ];
  return card(
    { title: "What an attacker can learn" },
    cap.protection === "little" &&
      notice("bad", "This cap protects little. It suits tests and rehearsals, not real people's data."),
    h("div.halves", h("p", spent.words), table("Bounds on an attacker", columns, attacks)),
  );
}

function charts(me, spending) {
  const whose = me.steward ? "Spend" : "Your spend";
  const drawn = (by, nameOf) => {
    const picture = spending.periods.length ? spendChart(spending, nameOf) : empty("Nothing is spent yet.");
    return card({ title: `${whose} ${by}`, note: "Running total, as a share of the cap" }, picture);
  };
  return h(
    "div.halves",
    drawn(me.steward ? "by analyst" : "over time", ({ caller }) => caller),
    drawn("by mechanism", ({ mechanism }) => MECHANISMS[mechanism]),
  );
}

export async function budgetView({ me, dataset, exposure, at }) {
  const [budget, spending] = await Promise.all([get(at("budget")), get(at("spending"))]);
  const releases = spending.periods.reduce((sum, period) => sum + period.releases, 0);
  const all = h("a", { href: href("datasets", dataset.name, "history") }, "All releases");
  return [
    totals(me, budget, releases),
    runningJobs(at),
    charts(me, spending),
    plainWords(exposure),
    card({ title: "Latest releases", actions: all }, releaseTable(budget.history.slice(0, RECENT))),
  ];
}
