"""Small queries from 32 clients at once, beside a bare route that commits one row to the same database."""

import asyncio
import itertools
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager

import aiohttp
import numpy as np
import uvloop

from tests.postgres import running_postgres
from tests.support import LiveServer, sample_frame

CLIENTS = 32
SECONDS = 2
ROUNDS = 3
_serial = itertools.count()


async def load(url, keys, table):
    """Answers a second, and their delays. No two requests are alike, so nothing is replayed or planned before."""
    delays, start = [], time.perf_counter()

    async def client(http, key):
        while (sent := time.perf_counter()) < start + SECONDS:
            sql = f"SELECT COUNT(*) AS n FROM {table} WHERE x > {next(_serial) / 1e5} AND team = 'red'"
            async with http.post(url, json={"sql": sql, "epsilon": 0.1}, headers={"Authorization": key}) as reply:
                await reply.read()
            delays.append(time.perf_counter() - sent)

    async with aiohttp.ClientSession(raise_for_status=True) as http:
        await asyncio.gather(*(client(http, f"Bearer {key}") for key in keys))
    return len(delays) / (time.perf_counter() - start), np.quantile(delays, 0.99) * 1e3


@contextmanager
def bare_route(server):
    environment = os.environ | server.environment | {"VEILSTAT_DATA_DIR": str(server.folder / "data")}
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "uvicorn", "--factory", "benchmarks.speed.bare:create_app", f"--port={port}"]
    with subprocess.Popen([*command, "--no-access-log"], env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("running on" in line for line in process.stderr)
            yield f"http://127.0.0.1:{port}/notes"
        finally:
            process.kill()


def race(database_url):
    with (
        tempfile.TemporaryDirectory() as folder,
        LiveServer(folder, VEILSTAT_DATABASE_URL=database_url) as server,
        bare_route(server) as bare,
    ):
        data = server.steward.load(sample_frame(10_000))
        keys = [data.analyst(share=0.01).key for _ in range(CLIENTS)]
        urls = f"{server.url}/v1/datasets/{data.name}/queries", bare
        rounds = [[uvloop.run(load(url, keys, data.name)) for url in urls] for _ in range(ROUNDS)]
    return np.median(rounds, axis=0)


def report():
    print("| Database | Answers/s | 99th percentile | Bare route | Its 99th percentile | Share of its rate |")
    print("|---|--:|--:|--:|--:|--:|")
    with running_postgres() as postgres:
        for name, url in {"SQLite": "", "PostgreSQL": postgres.new_database()}.items():
            (ours, our_delay), (bare, bare_delay) = race(url)
            print(
                f"| {name} | {ours:,.0f} | {our_delay:.0f} ms | {bare:,.0f} | {bare_delay:.0f} ms | {ours / bare:.2f} |"
            )
