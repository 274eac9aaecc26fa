"""Requests generated from the OpenAPI schema meet no fault, and get answers that fit the schema."""

import gzip
import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, settings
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
schema = schemathesis.pytest.from_fixture("described")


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


@pytest.fixture(scope="module")
def described(service):
    return schemathesis.openapi.from_dict(service.http.get("/openapi.json").json())


@schema.parametrize()
@settings(max_examples=EXAMPLES, phases=[Phase.explicit, Phase.generate], suppress_health_check=list(HealthCheck))
def test_no_fault_and_no_mismatch(case, service):
    harmless = case.method in ("GET", "POST") and not case.path.endswith("/close")
    if harmless and "name" in (case.path_parameters or {}):
        case.path_parameters["name"] = "adult"
    request = case.as_transport_kwargs(base_url="http://testserver", headers={"Authorization": f"Bearer {STEWARD_KEY}"})
    case.validate_response(service.http.request(**request), checks=CHECKS)
