"""Holds for each route that exists, so that a new one cannot be left open by mistake."""

import re

import pytest

from tests.support import Api

OPEN = {
    "GET /healthz",
    "GET /v1/device.js",
    *(f"POST /v1/collections/{{name}}/{end}" for end in ("tasks", "tasks/batch", "reports", "reports/batch")),
}
FOR_ANALYSTS = {
    "GET /v1/me",
    "GET /v1/meaning",
    "GET /v1/budget",
    "GET /v1/datasets",
    "GET /v1/datasets/{name}",
    *(
        f"GET /v1/datasets/{{name}}/{end}"
        for end in ("budget", "releases", "exposure", "spending", "audit", "sessions", "sessions/{session_id}")
    ),
    *(f"POST /v1/datasets/{{name}}/{end}" for end in ("queries", "means", "minimizations", "halfspaces", "sessions")),
    "GET /v1/collections",
    *(f"GET /v1/collections/{{name}}{end}" for end in ("", "/budget", "/questions", "/questions/{question}")),
    *(
        f"POST /v1/collections/{{name}}/{end}"
        for end in ("histograms", "means", "minimizations", "questions/{question}/stop")
    ),
    "DELETE /v1/datasets/{name}/sessions/{session_id}",
    "GET /v1/datasets/{name}/sessions/{session_id}/rows",
    "GET /v1/releases/{release_id}",
    "GET /v1/releases/{release_id}/csv",
    "POST /v1/releases/{release_id}/cancel",
}


@pytest.fixture(scope="module")
def operations(steward):
    paths = steward.http.get("/openapi.json").json()["paths"]
    return {f"{method.upper()} {path}": spec for path, methods in paths.items() for method, spec in methods.items()}


def statuses(caller, routes, name="absent"):
    def status(route):
        method, path = route.split()
        url = re.sub(r"\{\w+\}", "absent", path.replace("{name}", name))
        headers = {"Authorization": f"Bearer {caller.key}"} if caller.key else {}
        return caller.http.request(method, url, headers=headers, json={}).status_code

    return {route: status(route) for route in routes}


@pytest.mark.parametrize("key", [None, "wrong"])
def test_only_the_open_routes_let_a_stranger_in(steward, operations, key):
    seen = statuses(Api(steward.http, key), operations)
    assert {route for route, status in seen.items() if status != 401} == OPEN


def test_an_analyst_reaches_only_the_analysts_routes(steward, operations):
    data = steward.load()
    seen = statuses(data.analyst(share=0.5), operations, data.name)
    assert {route for route, status in seen.items() if status != 403} == OPEN | FOR_ANALYSTS


def test_without_a_grant_a_dataset_looks_like_one_that_does_not_exist(steward):
    data, routes = steward.load(), [route for route in FOR_ANALYSTS if "/v1/datasets/{name}" in route]
    seen = statuses(data.analyst(), routes, data.name)
    assert seen == statuses(data.analyst(), routes)
    assert min(seen.values()) == 404


def test_the_steward_is_let_in_everywhere(steward, operations):
    assert not {401, 403, 500} & set(statuses(steward, operations).values())


def test_every_request_body_has_an_example(steward, operations):
    schemas = steward.http.get("/openapi.json").json()["components"]["schemas"]

    def has_example(media):
        named = media["schema"].get("$ref", "").rpartition("/")[2]
        return "example" in str([media, schemas.get(named)])

    bodies = {route: spec["requestBody"]["content"] for route, spec in operations.items() if "requestBody" in spec}
    assert [route for route, content in bodies.items() if not all(map(has_example, content.values()))] == []
