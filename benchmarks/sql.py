"""SQL on Adult: coverage, widths, and errors beside the textbook's. python -m benchmarks.sql [RUNS]"""

import sys

import numpy as np

from benchmarks.tables import adult
from veilstat_app.releases.job import Facts
from veilstat_app.sql.request import QueryRequest
from veilstat_core.data.schema import Schema
from veilstat_core.data.table import MemoryTable
from veilstat_core.oracles.central import CentralOracle
from veilstat_core.oracles.local.oracle import LocalOracle
from veilstat_core.oracles.pmw.oracle import MemoryState, PmwOracle
from veilstat_core.oracles.pmw.terms import Terms, reserve
from veilstat_core.oracles.pmw.warm_start import warm_start
from veilstat_core.oracles.protocol import Population
from veilstat_core.privacy.costs import Currency

EPSILON, LOCAL_EPSILON, SESSION_EPSILON = 0.1, 4, 1
WHERE = "sex = 'Female'"
SAMPLE = adult()
WOMEN = SAMPLE.frame[SAMPLE.frame.sex == "Female"]
TABLE, POPULATION = MemoryTable(SAMPLE.rows()), Population(len(SAMPLE.frame))
TRUTHS = {
    "COUNT(*)": len(WOMEN),
    "SUM(age)": WOMEN.age.sum(),
    "AVG(age)": WOMEN.age.mean(),
    "STDDEV(age)": WOMEN.age.std(),
    "COVAR_POP(age, hours_per_week)": WOMEN.age.cov(WOMEN.hours_per_week, ddof=0),
    "CORR(age, hours_per_week)": WOMEN.age.corr(WOMEN.hours_per_week),
    "MEDIAN(age)": WOMEN.age.median(),
    "QUANTILE_CONT(age * hours_per_week, 0.9)": (WOMEN.age * WOMEN.hours_per_week).quantile(0.9),
}
rng = np.random.default_rng()


def cost(epsilon, delta):
    currency = Currency(delta)
    return currency.cost(currency.for_epsilon(epsilon))


def central(delta, table=TABLE):
    return lambda: CentralOracle(table, POPULATION, cost(EPSILON, delta))


def session():
    """Every run starts from the same warm start, with new secret thresholds."""
    price, kept = cost(SESSION_EPSILON, 1e-6), reserve(pure=False)
    columns = {name: SAMPLE.schema.columns[name] for name in ("age", "hours_per_week", "sex")}
    start = warm_start(CentralOracle(TABLE, POPULATION, price), columns, float(1 - kept))
    terms = Terms.practical(price * kept, POPULATION, start.typical_error)
    return lambda: PmwOracle(TABLE, POPULATION, MemoryState(terms, start.hypothesis))


def answers(select, oracle, runs, schema=SAMPLE.schema, **request):
    """Each run's value, low and high."""
    asked = QueryRequest(sql=f"SELECT {select} AS v FROM t WHERE {WHERE}", epsilon=1, **request)
    job = asked.plan(Facts("t", schema, POPULATION, pure=False))
    return np.array([list(job.run(oracle())["rows"][0]["v"].values()) for _ in range(runs)], float).T


def short(number, digits=3):
    return f"{float(f'{number:.{digits}g}'):,g}"


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def coverage(runs):
    mechanisms = {
        "central, zCDP": central(1e-6),
        "central, pure": central(0),
        "local": lambda: LocalOracle(TABLE, POPULATION, LOCAL_EPSILON),
        "pmw": session(),
    }
    print(f"| | truth | {' | '.join(mechanisms)} |\n{'|---' * (len(mechanisms) + 2)}|")
    for select, truth in TRUTHS.items():
        cells = []
        for oracle in mechanisms.values():
            _, low, high = answers(select, oracle, runs)
            cells.append(f"{np.mean((low <= truth) & (truth <= high)):.0%}, ±{short(np.median(high - low) / 2)}")
        print(f"| `{select}` | {short(truth, 5)} | {' | '.join(cells)} |", flush=True)


def textbook(name, delta, draws=20_000):
    """A mean and a variance from plain noisy sums of 1, x and x², with the price split evenly."""
    values, top, amount = WOMEN[name].to_numpy(float), SAMPLE.columns[name]["max"], float(cost(EPSILON, delta).amount)

    def total(power, parts):
        noise = rng.normal(0, (parts / 2 / amount) ** 0.5, draws) if delta else rng.laplace(0, parts / amount, draws)
        return np.sum(values**power) + top**power * noise

    count = total(0, 3)
    return total(1, 2) / total(0, 2), np.maximum(total(2, 3) / count - (total(1, 3) / count) ** 2, 0)


def errors(runs):
    print("\n| textbook's error over ours | zCDP | pure |\n|---|---|---|")
    for name in "age", "hours_per_week", "capital_gain":
        for place, (function, truth) in enumerate(
            {"AVG": WOMEN[name].mean(), "VAR_POP": WOMEN[name].var(ddof=0)}.items()
        ):
            ratios = [
                rms(textbook(name, delta)[place] - truth)
                / rms(answers(f"{function}({name})", central(delta), runs)[0] - truth)
                for delta in (1e-6, 0)
            ]
            print(f"| `{function}({name})` | {ratios[0]:.1f} | {ratios[1]:.1f} |", flush=True)


def clips(runs):
    print("\n| error of the mean | declared maximum | as declared | `find_clip` |\n|---|---|---|---|")
    for name, top in ("age", 90), ("age", 30_000), ("hours_per_week", 30_000), ("capital_gain", 10**7):
        schema = Schema(columns=SAMPLE.columns | {name: SAMPLE.columns[name] | {"max": top}})
        found = [
            rms(answers(f"AVG({name})", central(1e-6), runs, schema, find_clip=find)[0] - WOMEN[name].mean())
            for find in (False, True)
        ]
        print(f"| `{name}` | {top:,} | {short(found[0])} | {short(found[1])} |", flush=True)


if __name__ == "__main__":
    for table in coverage, errors, clips:
        table(int(sys.argv[1]) if sys.argv[1:] else 200)
