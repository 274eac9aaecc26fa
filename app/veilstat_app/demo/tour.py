"""A steward shares the Adult table, and an analyst asks three things through each mechanism, over REST."""

import json
from importlib.resources import files
from typing import Any

import httpx
from typer import echo

DATASET = "/v1/datasets/adult"
COUNT = "SELECT COUNT(*) AS n FROM adult WHERE sex = 'Female' AND age >= 40"
NUMBERS = ["age", "hours_per_week"]
MODEL = {"loss": "logistic", "target": "high_income", "features": ["age", "education_num", "sex"]}


def adult() -> tuple[dict[str, Any], bytes]:
    """The table's declaration, and its rows as gzipped CSV."""
    here = files("veilstat_app.demo")
    return json.loads((here / "adult.json").read_text()), (here / "adult.csv.gz").read_bytes()


def set_up(url: str, steward_key: str) -> str:
    """Load Adult and grant half of its budget to a new analyst, whose key is returned."""
    declaration, file = adult()
    with _client(url, steward_key) as steward:
        steward.post("/v1/datasets", json={"name": "adult", "budget": {"epsilon": 40, "delta": 1e-6}, **declaration})
        report = steward.put(f"{DATASET}/data", content=file).json()
        key: str = steward.post("/v1/analysts", json={"name": "analyst"}).json()["key"]
        steward.put(f"{DATASET}/grants/analyst", json={"share": 0.5})
    echo(f"\nThe steward loaded {report['rows']:,} rows of {declaration['description']}.")
    echo("The cap is epsilon 40, which leaves room to play and is far too much for real people's data.")
    return key


def tour(url: str, analyst_key: str) -> None:
    with _client(url, analyst_key) as analyst:
        echo("\nCentral noise, at epsilon 0.5 for each answer")
        _ask_three(analyst, {"epsilon": 0.5})
        echo("\nLocal randomizers, at epsilon 2 for each person and answer")
        _ask_three(analyst, {"mechanism": "local", "epsilon": 2})
        echo("\nA multiplicative-weights session, prepaid at epsilon 1")
        columns = [*NUMBERS, "education_num", "sex", "high_income"]
        opened = analyst.post(f"{DATASET}/sessions", json={"columns": columns, "epsilon": 1}).json()
        _ask_three(analyst, {"mechanism": "pmw", "session": opened["result"]["session"]})
        budget = analyst.get(f"{DATASET}/budget").json()
    echo("\nWhat it cost")
    for name, spend in {**budget["by_mechanism"], "in all": budget["analysts"][0]["spent"]}.items():
        echo(f"  {name:<8} epsilon {spend['epsilon']:<7.3g} {spend['share']:.2%} of the budget")


def _ask_three(analyst: httpx.Client, how: dict[str, Any]) -> None:
    def ask(kind: str, **request: Any) -> Any:
        return analyst.post(f"{DATASET}/{kind}", json=request | how).json()["result"]

    count = ask("queries", sql=COUNT)["rows"][0]["n"]
    echo(f"  women of 40 or over   {count['value']:,.0f}  (95%: {count['low']:,.0f} to {count['high']:,.0f})")
    age, hours = ask("means", columns=NUMBERS, norm=2)["mean"]
    echo(f"  mean age and hours    {age:.1f}, {hours:.1f}")
    model = ask("minimizations", **MODEL)
    terms = "".join(f" {weight:+.3f} {term}" for term, weight in model["coefficients"].items())
    echo(f"  log-odds of income    {model['intercept']:.2f}{terms}")


def _client(url: str, key: str) -> httpx.Client:
    return httpx.Client(
        base_url=url,
        headers={"Authorization": f"Bearer {key}"},
        timeout=300,
        trust_env=False,
        event_hooks={"response": [httpx.Response.raise_for_status]},
    )
