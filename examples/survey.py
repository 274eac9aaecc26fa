"""A travel survey of 50,000 simulated devices, against a live server on loopback.

    python examples/survey.py [devices]

It starts a server of its own, unless VEILSTAT_URL and VEILSTAT_KEY name one and its steward's key. Each device
randomizes its own record under its own cap. The truth is printed beside each estimate, and the server never sees it.
"""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

from veilstat.device import Collector, Device, Ledger

EPSILON = 3
WAYS = {"walk": 0.15, "cycle": 0.1, "bus": 0.25, "train": 0.1, "car": 0.4}
COLUMNS = {
    "commute": {"type": "category", "values": list(WAYS)},
    "minutes": {"type": "float", "min": 0, "max": 120},
    "flexible": {"type": "bool"},
    "late": {"type": "bool"},
}
LATENESS = {"intercept": -1.5, "minutes": 0.04, "flexible": -1.0}


def population(size: int) -> pd.DataFrame:
    rng = np.random.default_rng()
    minutes, flexible = np.minimum(rng.gamma(3, 13, size), 120), rng.random(size) < 0.35
    log_odds = LATENESS["intercept"] + LATENESS["minutes"] * minutes + LATENESS["flexible"] * flexible
    commute = rng.choice(list(WAYS), size, p=list(WAYS.values()))
    late = rng.logistic(size=size) < log_odds
    return pd.DataFrame({"commute": commute, "minutes": minutes, "flexible": flexible, "late": late})


@contextmanager
def server() -> Iterator[tuple[str, str]]:
    """The address of a running server, and its steward's key."""
    if "VEILSTAT_URL" in os.environ:
        yield os.environ["VEILSTAT_URL"], os.environ["VEILSTAT_KEY"]
        return
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    key = secrets.token_urlsafe(32)
    settings = {"VEILSTAT_STEWARD_KEY": key, "VEILSTAT_LOG_REQUESTS": "false", "VEILSTAT_DATABASE_URL": ""}
    with tempfile.TemporaryDirectory() as folder:
        command = [Path(sys.executable).with_name("veilstat"), "serve", f"--port={port}", f"--data-dir={folder}"]
        with subprocess.Popen(command, env=os.environ | settings) as process:
            try:
                while process.poll() is None and not listens(port):
                    time.sleep(0.2)
                yield f"http://127.0.0.1:{port}", key
            finally:
                process.terminate()


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def show(label: str, found: dict[str, float], truth: float) -> None:
    print(f"  {label:10} {found['value']:8.3f}  ({found['low']:.3f} to {found['high']:.3f})  truth {truth:.3f}")


def survey(url: str, key: str, size: int) -> None:
    name, people = f"travel-{secrets.token_hex(4)}", population(size)
    http = httpx.Client(base_url=f"{url}/v1", headers={"Authorization": f"Bearer {key}"}, timeout=120)

    def post(path: str, **body: object) -> dict:
        return http.post(f"/collections{path}", json=body).raise_for_status().json()

    post("", name=name, columns=COLUMNS, epsilon=EPSILON)
    tickets = post(f"/{name}/tickets", count=size)["tickets"]
    fifth = size // 5
    questions = [
        post(f"/{name}/histograms", columns=["commute"], people=fifth),
        post(f"/{name}/means", columns=["minutes", "flexible"], people=fifth),
        post(
            f"/{name}/minimizations",
            loss="logistic",
            target="late",
            features=["minutes", "flexible"],
            people=size - 2 * fifth,
        ),
    ]

    # A real device keeps its ledger in a file.
    ledger = Ledger(":memory:")
    devices = [
        Device(record, cap=EPSILON, ledger=ledger, person=str(number))
        for number, record in enumerate(people.to_dict("records"))
    ]
    waiting = list(zip(devices, tickets, strict=True))
    with Collector(url, name) as collector:
        while waiting:
            batch, waiting = waiting[:1000], waiting[1000:]
            told_to_wait = [
                holder for holder, status in zip(batch, collector.answer_all(batch), strict=True) if status == "wait"
            ]
            if len(told_to_wait) == len(batch):
                break
            waiting += told_to_wait

    histogram, means, model = (http.get(f"/collections/{name}/questions/{each['id']}").json() for each in questions)
    print(f"How people commute, from {histogram['reports']:,} reports")
    for row in histogram["result"]["rows"]:
        show(row["cell"]["commute"], row["share"], (people.commute == row["cell"]["commute"]).mean())
    print(f"Means, from {means['reports']:,} reports")
    for row in means["result"]["rows"]:
        show(row["column"], row["mean"], people[row["column"]].mean())
    print(f"The log odds of being late, from {model['reports']:,} reports in {model['rounds']} rounds")
    for term, value in ({"intercept": model["result"]["intercept"]} | model["result"]["coefficients"]).items():
        print(f"  {term:10} {value:8.3f}  truth {LATENESS[term]:.3f}")
    print(f"No device spent more than epsilon {max(device.spent for device in devices):g}.")


if __name__ == "__main__":
    with server() as (address, steward_key):
        survey(address, steward_key, int(sys.argv[1]) if sys.argv[1:] else 50_000)
