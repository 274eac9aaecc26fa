"""Ways to look for one added person, through every mechanism and kind of release."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from tests.support import ok
from veilstat.device import Collector, Device, Ledger

COLUMNS = {
    "x": {"type": "float", "min": 0, "max": 1000},
    "kind": {"type": "category", "values": ["usual", "odd"]},
    "y": {"type": "bool"},
}
ODD = "SELECT COUNT(*) AS v FROM {t} WHERE kind = 'odd'"
LINEAR = {"target": "y", "features": ["x", "kind"]}
LOCAL = {"mechanism": "local", "epsilon": 1, "rho": None}


def people(usual, *, odd, rows_each=1):
    """Some people who are alike and, if `odd`, one who is as unlike them as the schema allows."""
    rows = [(person, 0.0, "usual", False) for person in range(usual)] + [(-1, 1000.0, "odd", True)] * odd * rows_each
    return pd.DataFrame(rows, columns=["person", *COLUMNS]).astype({"x": float, "kind": "string", "y": bool})


@dataclass(frozen=True)
class Probe:
    look: Callable
    """From a dataset, its table and a price to one number, bought at that price."""
    usual: int = 20
    max_rows: int = 1
    slow: bool = False


def cell(sql, **more):
    return lambda data, _, price: data.result("queries", sql=sql, **price | more)["rows"][0]["v"]["value"]


def mean(**more):
    return lambda data, _, price: data.result("means", columns=["x"], **price | more)["mean"][0]


def score(kind, **more):
    """How much higher the model scores the odd person than the others."""

    def look(data, _, price):
        weights = data.result(kind, **LINEAR, **price | more)["coefficients"]
        return 1000 * weights["x"] + weights.get("kind=odd", 0) - weights.get("kind=usual", 0)

    return look


def rounds(data, _, price):
    batch = data.result("queries", sql=[ODD.replace("{t}", data.name)] * 8, **price | LOCAL)
    return sum(result["rows"][0]["v"]["value"] for result in batch["results"])


def in_session(look):
    def looking(data, table, price):
        session = data.result("sessions", **price)["session"]
        seen = look(data, table, {"mechanism": "pmw", "session": session})
        ok(data.call("DELETE", f"/sessions/{session}"), 204)
        return seen

    return looking


def public_count(data, table, price):
    """An upload spends 1% of the cap, so the cap is set to a hundred times the price."""
    budget = {"epsilon": 100, "delta": 0} if "epsilon" in price else {"epsilon": 100.68, "delta": 1e-6}
    return ok(data.load(table, COLUMNS, budget).call("GET", ""))["people"]


def discovery(data, table, price):
    """The share of labels that it could not list. The odd person's is the only such label."""
    asked = {"columns": "kind", **{key: price[key] for key in ("epsilon", "rho") if key in price}}
    found = ok(data.call("POST", "/discoveries", content=table.to_csv(index=False), params=asked))["result"]
    return found["unlisted"].get("kind", -1) + ("odd" in found["columns"]["kind"]["values"] and not found["not_found"])


def collected(data, table, _):
    """One device reports the last person's kind. Here the two tables stand for two values of one person."""
    name = f"survey_{secrets.token_hex(8)}"
    path, survey = f"/v1/collections/{name}", {"name": name, "columns": {"kind": COLUMNS["kind"]}, "epsilon": 1}
    ok(data.call("POST", "/v1/collections", json=survey), 201)
    (ticket,) = ok(data.call("POST", f"{path}/tickets", json={"count": 1}), 201)["tickets"]
    asked = ok(data.call("POST", f"{path}/histograms", json={"columns": ["kind"], "people": 1}), 202)
    device = Device({"kind": table["kind"].iloc[-1]}, cap=1, ledger=Ledger(":memory:"))
    Collector(str(data.http.base_url), name, http=data.http).answer(device, ticket)
    return ok(data.call("GET", f"{path}/questions/{asked['id']}"))["result"]["rows"][1]["share"]["value"]


PROBES = {
    "row count at upload": Probe(public_count, slow=True),
    "discovery": Probe(discovery, usual=500, slow=True),
    "central count": Probe(cell(ODD)),
    "central count, five rows for a person": Probe(cell(ODD), max_rows=5),
    "central sum": Probe(cell("SELECT SUM(x) AS v FROM {t}")),
    "central average": Probe(cell("SELECT AVG(x) AS v FROM {t}")),
    "central sum with a found clip": Probe(cell("SELECT SUM(x) AS v FROM {t}", find_clip=True), slow=True),
    "central median": Probe(cell("SELECT MEDIAN(x) AS v FROM {t}"), usual=0, slow=True),
    "central mean vector": Probe(mean()),
    "central mean vector, clipped": Probe(mean(radius=1, method="ball"), usual=200),
    "central model": Probe(score("minimizations", loss="logistic"), slow=True),
    "central halfspace": Probe(score("halfspaces"), slow=True),
    "local count": Probe(cell(ODD, **LOCAL), usual=0),
    "local count, five rows for a person": Probe(cell(ODD, **LOCAL), usual=0, max_rows=5),
    "local counts in 8 rounds": Probe(rounds, usual=0, slow=True),
    "local mean vector": Probe(mean(**LOCAL), usual=0),
    "local model": Probe(score("minimizations", loss="logistic", **LOCAL), usual=3, slow=True),
    "local halfspace": Probe(score("halfspaces", **LOCAL), usual=3, slow=True),
    "collection histogram": Probe(collected, usual=1),
    "session count": Probe(in_session(cell(ODD)), slow=True),
    "session mean vector": Probe(in_session(mean()), slow=True),
    "session model": Probe(in_session(score("minimizations", loss="logistic")), slow=True),
    "session halfspace": Probe(in_session(score("halfspaces")), slow=True),
}
