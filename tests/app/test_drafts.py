import numpy as np
import pandas as pd
import pytest

from tests.support import ok, refused
from veilstat_app.files import discovery, sources

PEOPLE = 3000
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "age": RNG.integers(18, 91, PEOPLE),
        "pay": RNG.normal(5000, 500, PEOPLE).round(2),
        "hired": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(1000, size=PEOPLE), "D"),
        "town": RNG.choice(["Zürich", "NA", "Bern"], PEOPLE),
        "zip": RNG.choice(["01234", "90210"], PEOPLE),
        "won": RNG.random(PEOPLE) < 0.5,
        "flag": RNG.integers(2, size=PEOPLE),
    }
)
TYPES = {"age": "int", "pay": "float", "hired": "date", "town": "category", "zip": "category"}
TYPES |= {"won": "bool", "flag": "bool"}
CSV = FRAME.to_csv(index=False)


def draft(api, content, **options):
    return api.call("POST", "/v1/drafts", content=content, params=options)


def types(response):
    return {name: column["type"] for name, column in ok(response)["columns"].items()}


def discover(dataset, content=CSV, **options):
    return dataset.call("POST", "/discoveries", content=content, params=options)


@pytest.fixture(scope="module")
def provisional(steward):
    return ok(draft(steward, CSV))["provisional"]


FORMS = {
    "clean": CSV,
    "title": "Staff, by town\n\n" + CSV,
    "padded title": "Staff,,,,,,\n,,,,,,\n" + CSV,
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=",", date_format="%d/%m/%Y %H:%M"),
    "index": FRAME.to_csv(),
    "one bad cell": CSV + "unknown,?,never,Bern,01234,,\n",
    "Parquet": FRAME.set_index(FRAME.index.astype(str)).to_parquet(),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_draft_names_columns_and_types(steward, form):
    assert types(draft(steward, FORMS[form])) == TYPES


def test_a_draft_takes_no_bound_label_or_gap_from_the_rows(steward):
    other = "age,pay,hired,town,zip,won,flag\n7,0.5,1 Jan 1999,Rome,00100,no,0\n,,,x,,,\n"
    assert ok(draft(steward, CSV)) == ok(draft(steward, other))
    provisional = ok(steward.call("GET", "/v1/drafts/provisional"))
    assert ok(draft(steward, CSV))["provisional"] == {name: provisional[type_] for name, type_ in TYPES.items()}


def test_a_late_cell_widens_a_type(steward, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 2**10)
    assert types(draft(steward, "a,b,c\n" + "0,1,\n" * 1000 + "2,0.5,7\n")) == {"a": "int", "b": "float", "c": "int"}


def test_a_draft_of_one_column_keeps_its_commas(steward):
    assert types(draft(steward, "price\n1,5\n2,5\n")) == {"price": "float"}


def test_a_draft_skips_what_cannot_be_declared(steward):
    content = pd.DataFrame({"a": [1.5], "a=b": [1], "A": [1], "list": [[1]]}).to_parquet()
    assert ok(draft(steward, content))["skipped"] == ["a=b", "A", "list"]


def test_someone_s_cells_do_not_become_column_names(steward):
    assert "header_row" in refused(draft(steward, FRAME.to_csv(index=False, header=False)))
    assert types(draft(steward, "name,1,2\nAnn,5,6\n", header_row=1)) == {"name": "category", "1": "int", "2": "int"}


def test_only_the_steward_drafts_and_discovers(steward, provisional):
    analyst = steward.declare(provisional).analyst(share=1)
    refused(draft(analyst, CSV), 403)
    refused(discover(analyst, epsilon=1), 403)


@pytest.mark.parametrize("delta", [0, 1e-6])
def test_from_a_file_to_a_loaded_table_with_no_bound_known(either_steward, provisional, delta):
    typed = provisional | {"age": {"type": "int", "min": 0, "max": 120}}
    dataset = either_steward.declare(typed, {"epsilon": 100, "delta": delta})
    release = ok(discover(dataset, CSV + "40,9e20,2020-01-01,Ann's farm,01234,,\n", epsilon=20))
    assert release == ok(dataset.call("GET", f"/v1/releases/{release['id']}"))
    assert release["kind"] == "discovery"
    assert dataset.budget()["spent"] == release["cost"]
    assert release["cost"]["epsilon"] == pytest.approx(20, rel=1e-3)

    found = release["result"]["columns"]
    assert release["result"]["not_found"] == []
    assert (found["age"]["min"], found["age"]["max"]) == (0, 120)
    assert found["town"]["values"] == ["Bern", "NA", "Zürich"]
    assert found["zip"]["values"] == ["01234", "90210"]
    assert found["pay"]["min"] < 4200 < 5800 < found["pay"]["max"]
    assert found["hired"]["min"] < "2020-03" < "2022-08" < found["hired"]["max"]
    assert found["pay"]["max"] < 30_000 or found["hired"]["max"] < "2100", "either may, very rarely, be far too wide"

    ok(dataset.call("PUT", "", json={"columns": found}))
    report = ok(dataset.call("PUT", "/data", content=CSV))
    assert (report["rows"], report["cells_undeclared"]) == (PEOPLE, 0)


def test_what_is_left_out_is_reported(steward, provisional):
    frame = FRAME.assign(town=np.where(np.arange(PEOPLE) % 4, "Bern", np.arange(PEOPLE).astype(str)))
    result = ok(discover(steward.declare(provisional), frame.to_parquet(), rho=1, columns=["town", "age"]))
    assert result["result"]["unlisted"] == {"town": pytest.approx(0.25, abs=0.05)}
    assert result["result"]["clamped"] == {"age": pytest.approx(0, abs=0.1)}


@pytest.mark.parametrize("content", ["id,town\n", "id,town\n" + "1,Ann's farm\n" * 5000], ids=["nobody", "one person"])
def test_one_person_s_many_rows_are_not_found(steward, provisional, content):
    dataset = steward.declare({"town": provisional["town"]}, privacy_unit={"column": "id", "max_rows": 50})
    result = ok(discover(dataset, content, epsilon=1))["result"]
    assert result["not_found"] == ["town"]
    assert result["columns"]["town"]["values"] == provisional["town"]["values"]


def test_a_retry_with_the_same_key_pays_once(steward, provisional):
    dataset = steward.declare(provisional, {"epsilon": 1, "delta": 0})
    retry = {"headers": {"Idempotency-Key": "k"}, "content": CSV, "params": {"epsilon": 0.75, "columns": "age"}}
    first, second = (ok(dataset.call("POST", "/discoveries", **retry)) for _ in range(2))
    assert second == first | {"replayed": True}
    assert dataset.spent() == 0.75


def test_the_charge_is_committed_before_the_look_and_stays_if_that_fails(steward, provisional, monkeypatch):
    dataset, spent = steward.declare(provisional, {"epsilon": 1, "delta": 0}), []

    def look(*_):
        spent.append(dataset.spent())
        raise ValueError("Ann's farm")

    monkeypatch.setattr(discovery, "discover", look)
    assert "Ann" not in refused(discover(dataset, epsilon=0.25), 500)
    assert spent == [0.25] == [dataset.spent()]


@pytest.mark.parametrize(
    ("content", "options", "status"),
    [
        (CSV, {}, 422),
        (CSV, {"epsilon": "nan"}, 422),
        (CSV, {"epsilon": 1, "rho": 1}, 422),
        (CSV, {"epsilon": 1, "columns": "agee"}, 422),
        (CSV, {"epsilon": 1, "columns": "won"}, 422),
        (CSV, {"epsilon": 1, "path": "/etc"}, 422),
        (CSV, {"epsilon": 4}, 403),
        (CSV + "oops,1,2020-01-01,Bern,01234,,\n", {"epsilon": 1}, 422),
    ],
    ids=lambda value: "file" if isinstance(value, str) else str(value),
)
def test_a_refused_discovery_is_free(steward, provisional, content, options, status):
    dataset = steward.declare(provisional, {"epsilon": 3})
    refused(discover(dataset, content, **options), status)
    assert dataset.spent() == 0


def test_a_refused_upload_leaves_nothing_and_an_option_mends_it(start_app, tmp_path):
    with start_app(tmp_path) as steward:
        dataset = steward.declare({"day": {"type": "date", "min": "2024-01-01", "max": "2024-01-31"}})
        assert "day_first" in refused(dataset.call("PUT", "/data", content="day\n01/02/2024\n"))
        assert (dataset.spent(), list((tmp_path / "tables").iterdir())) == (0, [])
        for day_first, clamped in {True: 1, False: 0}.items():
            report = ok(dataset.call("PUT", "/data", content="day\n01/02/2024\n", params={"day_first": day_first}))
            assert report["cells_clamped"] == clamped
