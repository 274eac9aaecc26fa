"""Keep clients busy while servers are killed, the disk fills and database connections drop. Then check the books.

Run it as `make faults`. Two servers share one database and one data folder, all on loopback.
"""

import argparse
import json
import random
import resource
import tempfile
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx

from tests.postgres import running_postgres
from tests.support import Api, LiveServer, ok, sample_frame
from veilstat_app.database import Database
from veilstat_app.settings import Settings
from veilstat_app.tables import datasets, grants, releases

DATABASES = ["sqlite", "postgresql"]
LEASE_SECONDS = 3
RETRIES = 20
COUNT = {"sql": "SELECT team, COUNT(*) AS n FROM {t} GROUP BY team"}
MODEL = {"loss": "logistic", "target": "won", "features": ["x", "team"]}


class Storm:
    def __init__(self, folder, database_url, clients):
        self.settings = Settings(data_dir=folder / "data", database_url=database_url)
        environment = {"VEILSTAT_DATABASE_URL": database_url or "", "VEILSTAT_LEASE_SECONDS": str(LEASE_SECONDS)}
        self.servers = [LiveServer(folder, **environment) for _ in range(2)]
        self.clients, self.calm = clients, threading.Event()
        self.outcomes, self.answers, self.crashes = [], [], []

    def set_up(self):
        """One dataset whose cap and grants run out early, and one that lasts."""
        steward = self.servers[0].steward
        self.tight, self.ample = steward.load(budget={"epsilon": 2, "delta": 0}), steward.load()
        opened = self.ample.result("sessions", columns=["age", "team"], epsilon=1, shared=True)
        self.session = {"mechanism": "pmw", "session": opened["session"]}
        self.analysts = [self.tight.analyst(share=2 / self.clients) for _ in range(self.clients)]
        for analyst in self.analysts:
            ok(self.ample.call("PUT", f"/grants/{analyst.caller}", json={"share": 0.1}))

    def keep_asking(self, analyst):
        paid = {"epsilon": 0.01}
        choices = [
            (self.tight, "queries", COUNT | paid),
            (self.ample, "queries", COUNT | paid),
            (self.ample, "queries", COUNT | paid | {"mechanism": "local"}),
            (self.ample, "queries", COUNT | self.session),
            (self.ample, "means", {"columns": ["age"]} | paid),
            (self.ample, "minimizations", MODEL | paid),
        ]
        while not self.calm.wait(random.uniform(0, 3)):
            dataset, kind, request = random.choices(choices, weights=[8, 4, 2, 2, 3, 1])[0]
            headers = {"Idempotency-Key": uuid.uuid4().hex, "Prefer": random.choice(["respond-async", "", ""])}
            for _ in range(RETRIES):
                caller = Api(random.choice(self.servers).steward.http, analyst.key, analyst.caller, dataset.name)
                try:
                    reply = caller.ask(kind, headers, fresh=True, **request)
                except httpx.TransportError:
                    self.outcomes.append("no reply")
                else:
                    self.outcomes.append(reply.status_code)
                    if reply.status_code == 500 and "release-failed" not in reply.text:
                        self.crashes.append(reply.text)
                    if reply.is_success:
                        self.answers.append(reply.json())
                    if reply.status_code != 503:
                        break
                time.sleep(0.2)

    def kill_one(self):
        time.sleep(random.uniform(0, 1))
        victim = random.choice(self.servers)
        victim.kill()
        victim.launch()
        if random.random() < 0.1:  # during start-up, too
            time.sleep(random.uniform(0, 2))
            victim.kill()
            victim.launch()
        victim.ready()

    def fill_the_disk(self):
        """For a while, every write to a file fails in both servers."""
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        for server in self.servers:
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, before[1]))
        time.sleep(1)
        assert self.ample.upload(sample_frame()).status_code == 503
        for server in self.servers:
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, before)

    def drop_connections(self, database):
        others = "datname = current_database() AND pid <> pg_backend_pid()"
        for _ in range(20):
            with database.reading() as connection:
                connection.exec_driver_sql(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")
            time.sleep(0.05)

    def replies(self):
        return sum(outcome != "no reply" for outcome in self.outcomes)

    def check_the_books(self, database):
        for _ in range(600):
            with database.reading() as connection:
                entries = connection.execute(releases.select()).all()
                caps, granted = (connection.execute(table.select()).all() for table in (datasets, grants))
            if not any(entry.status == "running" for entry in entries):
                break
            time.sleep(0.2)
        else:
            raise AssertionError("a release stays running")
        assert not self.crashes, "a request met an error that the service does not expect"
        for cap in caps:
            assert cap.spent == sum(entry.units for entry in entries if entry.dataset == cap.name) <= cap.cap
        for grant in granted:
            mine = (entry.units for entry in entries if (entry.dataset, entry.caller) == (grant.dataset, grant.analyst))
            assert grant.spent == sum(mine) <= grant.cap
        stored = {entry.id: entry for entry in entries}
        for answer in self.answers:
            entry = stored[answer["id"]]
            assert (entry.units > 0) == (answer["mechanism"] != "pmw"), "an answer has no charge"
            assert answer["status"] != "done" or json.loads(entry.result) == answer["result"], "an answer was not kept"
        return Counter(entry.status for entry in entries)


def weather(folder, database_url, *, clients, requests, kills):
    """Raises AssertionError if the books are wrong afterwards, and otherwise returns what happened."""
    storm = Storm(Path(folder), database_url, clients)
    with storm.servers[0], storm.servers[1], ThreadPoolExecutor(clients) as pool:
        database = Database(storm.settings)
        storm.set_up()
        working = [pool.submit(storm.keep_asking, analyst) for analyst in storm.analysts]
        try:
            for _ in range(kills):
                storm.kill_one()
            storm.fill_the_disk()
            if database_url:
                storm.drop_connections(database)
            while storm.replies() < requests and not any(client.done() for client in working):
                time.sleep(0.1)
        finally:
            storm.calm.set()
        for client in working:
            client.result()
        stored = storm.check_the_books(database)
        ok(storm.ample.ask("queries", **COUNT, epsilon=1))
        assert "request failed" not in storm.servers[0].log()
        database.engine.dispose()
    return {"replies": storm.replies(), "by status": dict(Counter(storm.outcomes)), "releases": dict(stored)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"clients": 32, "requests": 10_000, "kills": 100}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--databases", nargs="+", choices=DATABASES, default=DATABASES)
    sizes = vars(parser.parse_args())
    for name in sizes.pop("databases"):
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            url = stack.enter_context(running_postgres()).new_database() if name == "postgresql" else None
            print(f"{name}: the books hold after {sizes['kills']} kills.", weather(folder, url, **sizes), flush=True)


if __name__ == "__main__":
    main()
