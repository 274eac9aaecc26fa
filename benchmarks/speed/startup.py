"""From starting the command to the first private answer."""

import tempfile
import time

import numpy as np

from tests.support import LiveServer


def first_answer(server, dataset):
    server.kill()
    start = time.perf_counter()
    server.launch().ready()
    dataset.result("queries", sql="SELECT team, AVG(age) FROM {t} GROUP BY team", epsilon=1, fresh=True)
    return time.perf_counter() - start


def report():
    with tempfile.TemporaryDirectory() as folder, LiveServer(folder) as server:
        dataset = server.steward.load()
        restart = np.median([first_answer(server, dataset) for _ in range(5)])
        server.environment["NUMBA_CACHE_DIR"] = f"{folder}/empty-cache"
        compiling = first_answer(server, dataset)
    print(f"First answer after a restart: {restart:.1f} s. With kernels to compile: {compiling:.0f} s.")
