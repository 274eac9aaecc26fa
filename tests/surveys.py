"""A collection for tests, and people to answer it."""

import os
import uuid

import numpy as np

from tests.support import COLUMNS, Api, ok, sample_frame
from veilstat.device import Collector, Device, Ledger
from veilstat_core.devices.messages import Assignments


class Survey:
    def __init__(self, api, epsilon=3, columns=COLUMNS, name=None, **more):
        self.api, self.name = api, name or f"survey_{os.getpid()}_{uuid.uuid4().hex[:8]}"
        self.path = f"/v1/collections/{self.name}"
        if name is None:
            declared = {"name": self.name, "columns": columns, "epsilon": epsilon, **more}
            ok(api.call("POST", "/v1/collections", json=declared), 201)

    def call(self, method, path="", **options):
        return self.api.call(method, self.path + path, **options)

    def analyst(self, people=None):
        analyst = Api.analyst(self.api)
        if people:
            ok(self.call("PUT", f"/grants/{analyst.caller}", json={"people": people}))
        return Survey(analyst, name=self.name)

    def tickets(self, count):
        return ok(self.call("POST", "/tickets", json={"count": count}), 201)["tickets"]

    def ask(self, kind, **request):
        return ok(self.call("POST", f"/{kind}", json=request), 202)["id"]

    def question(self, question):
        return ok(self.call("GET", f"/questions/{question}"))

    def counts(self):
        return ok(self.call("GET"))["tickets"]

    def post(self, path, **body):
        """As a device does, with no key."""
        return self.api.http.post(self.path + path, json=body)

    def fetch(self, tickets):
        return Assignments.model_validate(ok(self.post("/tasks/batch", tickets=tickets)))

    def send(self, reports):
        return ok(self.post("/reports/batch", reports=reports))["outcomes"]

    def reports(self, tickets, records):
        """The reports of those tickets that get a task."""
        given = self.fetch(tickets)
        return [
            {"ticket": ticket, "symbols": given.tasks[each.task].report(record, each.coins)}
            for ticket, record, each in zip(tickets, records, given.assignments, strict=True)
            if each.status == "ready"
        ]

    def answer(self, records):
        """Give each record a ticket, and go on until no question needs any of them."""
        waiting = dict(zip(self.tickets(len(records)), records, strict=True))
        while waiting:
            batch = list(waiting)[:500]
            if not (reports := self.reports(batch, [waiting[ticket] for ticket in batch])):
                return
            assert set(self.send(reports)) == {"accepted"}
            for report in reports:
                del waiting[report["ticket"]]

    def collector(self):
        return Collector("", self.name, http=self.api.http, retries=0)


def sample_records(count):
    """As dictionaries, with `x` missing for the youngest."""
    frame = sample_frame(count)
    frame["x"] = np.where(frame.age < 30, np.nan, frame.x)
    return frame, frame.to_dict("records")


def device(record=None, cap=10, ledger=None, person=""):
    return Device(
        {"team": "red"} if record is None else record, cap=cap, ledger=ledger or Ledger(":memory:"), person=person
    )
