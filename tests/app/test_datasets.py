import pytest

from tests.support import COLUMNS, ok, refused, sample_frame
from veilstat_app.datasets.storage import Storage

COUNT = "SELECT COUNT(*) AS n FROM {t}"
SMALL = {"epsilon": 1, "delta": 0}


def test_an_upload_buys_a_noisy_count_and_shows_analysts_no_exact_one(either_steward):
    data = either_steward.load(budget={"epsilon": 1e-3, "delta": 0})
    assert data.spent() == pytest.approx(0.01)
    assert [entry["kind"] for entry in data.budget()["history"]] == ["row_count"]
    seen = [ok(data.analyst(share=0.5).call("GET", ""))["people"]]
    for _ in range(2):
        ok(data.upload(sample_frame()))
        seen.append(ok(data.call("GET", ""))["people"])
    assert seen != [500] * 3
    assert min(seen) >= 1


def test_a_public_count_is_free(steward):
    data = steward.load(public_rows=480)
    assert data.spent() == 0
    assert ok(data.call("GET", ""))["people"] == 480


def test_a_dataset_without_a_file_says_so(steward):
    assert "upload" in refused(steward.declare().ask("queries", sql=COUNT, epsilon=1), 409)


def test_a_new_upload_replays_nothing_and_a_refused_one_loses_nothing(either_steward):
    data = either_steward.load()
    assert data.result("queries", sql=COUNT, epsilon=1000)["rows"][0]["n"]["value"] == 500
    spent = data.spent()
    refused(data.upload(sample_frame().assign(team="purple")))
    assert data.spent() == spent
    assert ok(data.ask("queries", sql=COUNT, epsilon=1000))["replayed"]
    ok(data.upload(sample_frame(200)))
    assert data.result("queries", sql=COUNT, epsilon=1000)["rows"][0]["n"]["value"] == 200


def test_a_mended_schema_waits_for_its_file(either_steward):
    data = either_steward.load()
    described = COLUMNS | {"age": COLUMNS["age"] | {"unit": "years"}}
    assert ok(data.call("PUT", "", json={"columns": described}))["columns"]["age"]["unit"] == "years"
    narrowed = COLUMNS | {"age": {"type": "int", "min": 18, "max": 30}}
    assert ok(data.call("PUT", "", json={"columns": narrowed}))["pending"]["columns"]["age"]["max"] == 30
    seen = ok(data.analyst(share=0.1).call("GET", ""))
    assert (seen["columns"]["age"]["max"], seen["pending"]) == (90, None)
    ok(data.upload(sample_frame()))
    assert data.result("queries", sql=f"{COUNT} WHERE age > 30", epsilon=1000)["rows"][0]["n"]["value"] == 0


def test_a_name_keeps_its_cap_and_its_spend_through_deletion(start_app, tmp_path, database_url):
    with start_app(tmp_path, database_url=database_url) as steward:
        data = steward.load(budget=SMALL, public_rows=500)
        analyst = data.analyst(epsilon=0.8)
        release = ok(analyst.ask("queries", sql=COUNT, epsilon=0.6))
        ok(data.call("DELETE", ""), 204)
        assert not list((tmp_path / "tables").iterdir())
        assert ok(data.call("GET", "/v1/datasets")) == []
        ok(data.call("GET", f"/v1/releases/{release['id']}"))

        again = {"name": data.name, "columns": COLUMNS, "public_rows": 500}
        larger = data.call("POST", "/v1/datasets", json=again | {"budget": {"epsilon": 5, "delta": 0}})
        assert "keeps its budget" in refused(larger, 409)
        ok(data.call("POST", "/v1/datasets", json=again | {"budget": SMALL}), 201)
        ok(data.upload(sample_frame()))
        refused(analyst.call("GET", ""), 404)
        assert ok(data.call("PUT", f"/grants/{analyst.caller}", json={"epsilon": 0.8}))["spent"]["epsilon"] == 0.6
        refused(data.ask("queries", sql=COUNT, epsilon=0.6), 403)


def test_an_upload_that_cannot_pay_for_its_count_is_refused(steward):
    data = steward.load(budget=SMALL)
    ok(data.ask("queries", sql=COUNT, epsilon=0.99))
    assert "public_rows" in refused(data.upload(sample_frame()), 403)


def test_the_steward_can_limit_the_mechanisms(steward):
    data = steward.load(mechanisms=["local"])
    assert "local" in refused(data.ask("queries", sql=COUNT, epsilon=1), 403)
    refused(data.ask("sessions", columns=["age"], epsilon=1), 403)
    ok(data.ask("queries", sql=COUNT, epsilon=1, mechanism="local"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"name": "../up"}, "name"),
        ({"columns": {}}, "columns"),
        ({"columns": {"a": {"type": "int", "min": 2, "max": 1}}}, "min is above max"),
        ({"columns": {"a": {"type": "float", "min": 0}}}, "max"),
        ({"columns": {"a": {"type": "float", "min": 0, "max": 1e300}}}, "max"),
        ({"columns": {"a": {"type": "category", "values": ["x", "x"]}}}, "twice"),
        ({"columns": {"a": {"type": "bool"}, "A": {"type": "bool"}}}, "twice"),
        ({"privacy_unit": {"column": "age", "max_rows": 2}}, "identifies a person"),
        ({"budget": {"epsilon": 0}}, "epsilon"),
        ({"budget": {"epsilon": 1, "delta": 0.5}}, "delta"),
        ({"budget": {"epsilon": 1, "delta": 1e-320}}, "delta"),
        ({"seed": 1}, "no such field"),
    ],
)
def test_a_bad_declaration_names_its_fault(steward, change, cause):
    declaration = {"name": "never", "columns": COLUMNS, "budget": SMALL} | change
    assert cause in refused(steward.call("POST", "/v1/datasets", json=declaration))


def test_a_name_is_declared_once(either_steward):
    name = either_steward.declare().name
    refused(either_steward.call("POST", "/v1/datasets", json={"name": name, "columns": COLUMNS, "budget": SMALL}), 409)


def test_rows_are_erased_even_if_the_server_dies_just_after_the_deletion(start_app, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Storage, "remove", lambda *_: 1 / 0)
        with start_app(tmp_path) as steward:
            refused(steward.load().call("DELETE", ""), 500)
    assert list((tmp_path / "tables").iterdir())
    with start_app(tmp_path) as steward:
        steward.load()
    assert len(list((tmp_path / "tables").iterdir())) == 1
