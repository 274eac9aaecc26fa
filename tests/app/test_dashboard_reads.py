import csv
import io
import json
import math
import re
import time
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import norm

from tests.support import ok, refused
from veilstat_app.dashboard import audit
from veilstat_app.dashboard.meaning import meaning
from veilstat_app.dashboard.routes import STATIC
from veilstat_app.dashboard.spending import MOST_PERIODS
from veilstat_app.tables import releases
from veilstat_core.privacy.costs import Cost

COUNT = "SELECT COUNT(*) FROM {t}"
PURE = {"epsilon": 10, "delta": 0}


def under_rho(rho):
    return meaning(Cost(Fraction(rho), pure=False))


@pytest.mark.parametrize("epsilon", [0, 0.1, 1, 3, 6])
def test_pure_meaning_is_what_the_best_attack_on_randomized_response_gets(epsilon):
    truthful = math.exp(epsilon) / (1 + math.exp(epsilon))
    found = meaning(Cost(Fraction(epsilon), pure=True))
    assert found.right_guesses == pytest.approx(truthful)
    assert found.members_found == pytest.approx(np.interp(0.01, [0, 1 - truthful, 1], [0, truthful, 1]))


@pytest.mark.parametrize("rho", [1e-6, 0.02, 0.2, 1.5, 8])
def test_zcdp_meaning_bounds_gaussian_noise_and_randomized_response(rho):
    found, shift = under_rho(rho), math.sqrt(2 * rho)
    coin = meaning(Cost(Fraction(shift), pure=True))
    assert found.right_guesses >= max(norm.cdf(shift / 2), coin.right_guesses)
    assert found.members_found >= max(norm.cdf(shift + norm.ppf(0.01)), coin.members_found)
    assert found.right_guesses - 0.5 <= math.sqrt(rho / 8) + 1e-9  # no looser than Pinsker's inequality


def test_meaning_runs_from_chance_to_certainty():
    found = [under_rho(rho) for rho in (0, 0.02, 0.3, 1.5, 1e6)]
    assert [each.protection for each in found] == ["strong", "strong", "moderate", "weak", "little"]
    assert (found[0].right_guesses, found[0].members_found) == (0.5, 0.01)
    assert (found[-1].right_guesses, found[-1].members_found) == (1, 1)


def test_exposure_follows_the_spend(steward):
    dataset = steward.load(budget=PURE, public_rows=500)
    dataset.result("queries", sql=COUNT, epsilon=1)
    exposure = ok(dataset.call("GET", "/exposure"))
    assert "at most 73.2% of the time" in exposure["spent"]["words"]
    assert exposure["cap"] == ok(steward.call("GET", "/v1/meaning", params=PURE))
    refused(steward.call("GET", "/v1/meaning", params={"epsilon": "nan"}))


def test_spending_adds_up_in_few_periods_and_an_analyst_sees_their_own(either_steward):
    dataset = either_steward.load(budget=PURE, public_rows=500)
    assert ok(dataset.call("GET", "/spending"))["periods"] == []
    analyst = dataset.analyst(share=0.5)
    old = ok(dataset.ask("queries", sql=COUNT, epsilon=2))
    analyst.result("queries", sql=COUNT, epsilon=1)
    analyst.result("queries", sql=COUNT, epsilon=0.5, mechanism="local")
    with dataset.http.app.state.services.database.writing() as connection:
        connection.execute(releases.update().where(releases.c.id == old["id"]).values(created_at=time.time() - 9e6))

    spending = ok(dataset.call("GET", "/spending"))
    periods = spending["periods"]
    assert {(period["caller"], period["mechanism"]): period["share"] for period in periods} == {
        ("steward", "central"): 0.2,
        (analyst.caller, "central"): 0.1,
        (analyst.caller, "local"): 0.05,
    }
    assert 10 < (periods[-1]["start"] - periods[0]["start"]) / spending["step"] <= MOST_PERIODS
    assert {period["caller"] for period in ok(analyst.call("GET", "/spending"))["periods"]} == {analyst.caller}


def test_audit_has_every_entry_in_order_across_pages(either_steward, monkeypatch):
    monkeypatch.setattr(audit, "PAGE_ROWS", 2)
    dataset = either_steward.load(budget=PURE)
    analyst, other = dataset.analyst(share=0.5), dataset.analyst(share=0.5)
    bought = [ok(analyst.ask("queries", sql=COUNT, epsilon=0.5, fresh=True))["id"] for _ in range(4)]

    lines = list(csv.DictReader(io.StringIO(dataset.call("GET", "/audit").text)))
    assert [line["kind"] for line in lines] == ["declared", "row_count", "uploaded", *["granted"] * 2, *["queries"] * 4]
    assert [line["id"] for line in lines[-4:]] == bought
    assert sum(float(line["share"]) for line in lines if line["entry"] == "release") == pytest.approx(dataset.spent())
    assert analyst.caller not in other.call("GET", "/audit").text


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_no_cell_of_the_audit_is_a_formula(steward, separator):
    dataset = steward.load()
    sql = f'SELECT COUNT(*) FROM {dataset.name} /* ",=1+1;=2+2\t+3\r\n@SUM(A1)\n-4 */'
    dataset.result("queries", sql=sql, epsilon=1)
    text = dataset.call("GET", "/audit").text
    cells = [cell for line in csv.reader(io.StringIO(text), delimiter=separator) for cell in line]
    assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))]
    assert json.loads(list(csv.DictReader(io.StringIO(text)))[-1]["request"])["sql"] == sql


@pytest.mark.parametrize("read", ["spending", "audit", "exposure"])
def test_reads_need_a_grant(steward, read):
    refused(steward.declare().analyst().call("GET", f"/{read}"), 404)


def test_the_page_is_open_under_a_strict_policy_and_serves_only_its_own_files(steward):
    page = steward.http.get("/dashboard")
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert steward.http.get("/dashboard/main.js").headers["Content-Type"].startswith("text/javascript")
    refused(steward.http.get("/dashboard/%2E%2E/routes.py"), 404)


def test_the_reference_lists_every_route_and_field_and_runs_no_script(steward):
    page, document = steward.http.get("/docs"), steward.http.get("/openapi.json").json()
    assert page.headers["Content-Security-Policy"] == steward.http.get("/dashboard").headers["Content-Security-Policy"]
    assert not re.search(r"<script|https?://", page.text)
    for path, methods in document["paths"].items():
        assert all(f"<code>{method.upper()} {path}</code>" in page.text for method in methods)
    for schema in document["components"]["schemas"].values():
        assert all(f"<th>{field}<" in page.text for field in schema.get("properties", {}))
    assert set(re.findall(r'href="#([^"]+)"', page.text)) <= set(re.findall(r'id="([^"]+)"', page.text))
    assert "cp1251" in page.text


def test_another_site_gets_no_cookie_and_no_permission(steward):
    origin = {"Origin": "https://other.example"}
    asked = steward.http.options("/v1/analysts", headers=origin | {"Access-Control-Request-Method": "POST"})
    signed_in = steward.call("GET", "/v1/me", origin)
    assert not {"access-control-allow-origin", "set-cookie"} & {*asked.headers, *signed_in.headers}
    refused(steward.http.post("/v1/analysts", json={"name": "x"}, headers=origin), 401)


def test_the_page_names_no_outside_address():
    addresses = {found for path in STATIC.rglob("*.*") for found in re.findall(r"https?://[^\s\"']+", path.read_text())}
    assert addresses == {"http://www.w3.org/2000/svg"}
