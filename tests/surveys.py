"""A collection for tests, and people to answer it."""

import dataclasses
import datetime
import functools
import os
import uuid

import numpy as np

from tests.support import COLUMNS, Api, ok, sample_frame
from veilstat.device import Collector, Device, Ledger
from veilstat_app.collections.models import MinimizationInquiry
from veilstat_app.collections.records import Terms
from veilstat_core.data.dummy import dummy_rows
from veilstat_core.data.schema import EPOCH, Schema
from veilstat_core.devices.messages import Assignments
from veilstat_core.oracles.local.remote import RemoteOracle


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


MODEL_COLUMNS = COLUMNS | {
    "town": {"type": "category", "values": ["Aix", "Ulm"], "nullable": True},
    "day": {"type": "date", "min": "2024-01-01", "max": "2024-12-31"},
}
MODELS = [
    {"loss": "logistic", "target": "won", "features": ["x", "team", ["town", "team"], "day"]},
    {"loss": "squared", "target": "age", "features": ["won", ["x", "town"]], "scale": False},
    {"loss": "multinomial", "target": "team", "features": ["age", "town"]},
    {
        "loss": "poisson",
        "target": "age",
        "features": ["x"],
    },
    {"loss": "hinge", "target": "won", "features": ["x"]},
    {"loss": {"name": "huber", "delta": 5}, "target": "age", "features": ["x"]},
    {"loss": {"name": "quantile", "quantile": 0.8}, "target": "age", "features": ["town"]},
    {"loss": "absolute", "target": "age", "features": ["x", "won"], "intercept": False, "method": "mirror_descent"},
]


@functools.cache
def model_people():
    """A few people, as coded rows and as records."""
    rows = dummy_rows(Schema(columns=MODEL_COLUMNS), 300, np.random.default_rng(0))
    columns = Schema(columns=MODEL_COLUMNS).columns

    def value(code, column):
        if np.isnan(code):
            return None
        if column.type == "date":
            return str(EPOCH + datetime.timedelta(code))
        return column.values[int(code)] if column.type == "category" else code

    values = {
        name: [value(code, column) for code in rows.numbers(name, column).tolist()] for name, column in columns.items()
    }
    return rows, [dict(zip(values, record, strict=True)) for record in zip(*values.values(), strict=True)]


@functools.cache
def model_rounds(number):
    """The channels and tasks of one of `MODELS`, as if a great many people like `model_people` had answered."""
    job, wording = MinimizationInquiry(**MODELS[number], people=10**6).plan(Terms(columns=MODEL_COLUMNS, epsilon=4))
    asked = []

    class Rehearsal(RemoteOracle):
        def _survey(self, leg, slots):
            (channel,) = leg.channels
            asked.append((channel, wording.task(channel)))
            mean = channel.query.dense(model_people()[0]).mean(axis=0) / channel.scale
            return [dataclasses.replace(channel.estimator.promised.among(slots), mean=mean)]

    job.run(Rehearsal(None, wording.task, 10**6, 4))
    return asked[:30] + asked[30:][-3:]
