"""A short way for tests to call the service, in process or over a socket."""

import itertools
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

STEWARD_KEY = "a-steward-key-for-tests"
PLENTY = {"epsilon": 1_000_000, "delta": 1e-6}
COLUMNS = {
    "x": {"type": "float", "min": 0, "max": 10, "nullable": True},
    "age": {"type": "int", "min": 18, "max": 90},
    "team": {"type": "category", "values": ["red", "green", "blue"]},
    "won": {"type": "bool"},
}
_serial = itertools.count()


def sample_frame(rows=500, seed=0):
    """Rows for COLUMNS. Nobody is on the blue team."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, rows)
    team = rng.choice(["red", "green"], rows)
    return pd.DataFrame({"x": x, "age": rng.integers(18, 91, rows), "team": team, "won": rng.uniform(0, 10, rows) < x})


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def refused(response, status=422):
    """The detail of a problem document with this status."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    return response.json()["detail"]


class Api:
    """One caller, and optionally one dataset. In SQL, {t} stands for the dataset's name."""

    def __init__(self, http, key=STEWARD_KEY, caller="steward", name=None):
        self.http, self.key, self.caller, self.name = http, key, caller, name

    def call(self, method, path, headers=None, **options):
        """A path that does not start with /v1 is taken as under the dataset's."""
        url = path if path.startswith("/v1") else f"/v1/datasets/{self.name}{path}"
        return self.http.request(
            method, url, headers={"Authorization": f"Bearer {self.key}"} | (headers or {}), **options
        )

    def declare(self, columns=COLUMNS, budget=PLENTY, **more):
        name = f"table_{os.getpid()}_{next(_serial)}"
        ok(self.call("POST", "/v1/datasets", json={"name": name, "columns": columns, "budget": budget, **more}), 201)
        return Api(self.http, self.key, self.caller, name)

    def upload(self, frame):
        return self.call("PUT", "/data", content=frame.to_parquet(index=False))

    def load(self, frame=None, columns=COLUMNS, budget=PLENTY, **more):
        dataset = self.declare(columns, budget, **more)
        ok(dataset.upload(sample_frame() if frame is None else frame))
        return dataset

    def analyst(self, **grant):
        made = ok(self.call("POST", "/v1/analysts", json={"name": f"analyst_{os.getpid()}_{next(_serial)}"}), 201)
        if grant:
            ok(self.call("PUT", f"/grants/{made['name']}", json=grant))
        return Api(self.http, made["key"], made["name"], self.name)

    def ask(self, kind, headers=None, **request):
        if isinstance(request.get("sql"), str):
            request["sql"] = request["sql"].replace("{t}", self.name)
        return self.call("POST", f"/{kind}", headers, json=request)

    def result(self, kind, **request):
        return ok(self.ask(kind, **request))["result"]

    def budget(self):
        return ok(self.call("GET", "/budget"))

    def spent(self):
        return self.budget()["spent"]["share"]


@contextmanager
def in_process(folder, **settings):
    """The steward of a service in this process. Its imports wait, for the sake of those who need only a socket."""
    from fastapi.testclient import TestClient

    from veilstat_app.server import create_app
    from veilstat_app.settings import Settings
    from veilstat_app.startup import prepare

    settings = Settings(**{"data_dir": folder, "steward_key": STEWARD_KEY, "log_requests": False} | settings)
    prepare(settings)
    with TestClient(create_app(settings)) as http:
        yield Api(http)


class LiveServer:
    """`veilstat serve` in a process group of its own, on a loopback port that it keeps across restarts."""

    def __init__(self, folder, workers=1, **environment):
        self.folder, self.workers, self.environment = Path(folder), workers, environment
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.process = None
        self.url = f"http://127.0.0.1:{self.port}"
        self.steward = Api(httpx.Client(base_url=self.url, timeout=120, trust_env=False))

    def launch(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        command = [Path(sys.executable).with_name("veilstat"), "serve", f"--port={self.port}"]
        command += [f"--data-dir={self.folder / 'data'}", f"--workers={self.workers}"]
        environment = os.environ | {"VEILSTAT_STEWARD_KEY": STEWARD_KEY} | self.environment
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(command, env=environment, stdout=log, stderr=log, start_new_session=True)
        return self

    def ready(self):
        for _ in range(6000):
            assert self.process.poll() is None, self.log()
            try:
                if self.steward.http.get("/healthz").is_success:
                    return self
            except httpx.TransportError:
                pass
            time.sleep(0.03)
        raise TimeoutError(self.log())

    def log(self):
        return (self.folder / "log").read_text()

    def kill(self):
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def __enter__(self):
        return self.launch().ready()

    def __exit__(self, *_):
        self.kill()
