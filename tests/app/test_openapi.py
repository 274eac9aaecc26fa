"""Requests generated from the OpenAPI schema meet no fault, and get answers that fit the schema."""

import gzip
import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.support import STEWARD_KEY, in_process, ok
from veilstat_app.demo.tour import adult

EXAMPLES = int(os.environ.get("OPENAPI_EXAMPLES", 3))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
FEW = settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """A dataset and a collection that the schema's examples fit."""
    with in_process(tmp_path_factory.mktemp("service")) as steward:
        declaration, file = adult()
        budget = {"epsilon": 1e6}
        ok(steward.call("POST", "/v1/datasets", json={"name": "adult", "budget": budget, **declaration}), 201)
        ok(steward.call("PUT", "/v1/datasets/adult/data", content=b"\n".join(gzip.decompress(file).split(b"\n")[:200])))
        collection = {"name": "adult", "epsilon": 1, "columns": declaration["columns"]}
        ok(steward.call("POST", "/v1/collections", json=collection), 201)
        yield steward


def test_no_fault_and_no_mismatch(service):
    schema = schemathesis.openapi.from_dict(service.http.get("/openapi.json").json())

    def send(case):
        harmless = case.method in ("GET", "POST") and not case.path.endswith("/close")
        if harmless and "name" in (case.path_parameters or {}):
            case.path_parameters["name"] = "adult"
        request = case.as_transport_kwargs(
            base_url="http://testserver", headers={"Authorization": f"Bearer {STEWARD_KEY}"}
        )
        request.pop("cookies", None)
        case.validate_response(service.http.request(**request), checks=CHECKS)

    for found in schema.get_all_operations():
        operation = found.ok()
        for strategy in (*operation.get_strategies_from_examples(), operation.as_strategy()):
            FEW(given(strategy)(send))()
