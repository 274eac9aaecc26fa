"""One loaded table, asked through REST, the client and the library."""

import re
from pathlib import Path

import veilstat
from veilstat_app.halfspaces.request import HalfspaceRequest
from veilstat_app.means.request import MeansRequest
from veilstat_app.minimizations.request import MinimizationRequest
from veilstat_app.releases.job import Facts
from veilstat_app.releases.pricing import paid_oracle
from veilstat_app.sessions.opening import SessionRequest
from veilstat_app.sql.request import QueryRequest
from veilstat_core.data.ranks import with_ranks
from veilstat_core.data.table import MemoryTable
from veilstat_core.oracles.protocol import Population
from veilstat_core.privacy.costs import Currency

REQUESTS = {
    "queries": QueryRequest,
    "means": MeansRequest,
    "minimizations": MinimizationRequest,
    "halfspaces": HalfspaceRequest,
    "sessions": SessionRequest,
}
CLIENT_CALLS = {
    "queries": "query",
    "means": "mean",
    "minimizations": "fit",
    "halfspaces": "halfspace",
    "sessions": "open_session",
}
CURRENCY = Currency(1e-6)


class Interfaces:
    def __init__(self, server, table):
        self._status, self.session = Path(f"/proc/{server.process.pid}/status"), None
        self.api = server.steward.declare(table.columns)
        self.dataset = veilstat.connect(server.url, server.steward.key, progress=False).dataset(self.api.name)
        self._facts = Facts(self.api.name, table.schema, Population(len(table.frame)), pure=False)
        self._rows = MemoryTable(with_ranks(table.rows(), table.schema))

    def rest(self, case, k):
        price = {"session": self.session} if in_session(case) else {"epsilon": 1}
        result = self.api.result(case.kind, **self._request(case, k) | price)
        self.session = result.get("session", self.session)
        return result

    def client(self, case, k):
        asked = self.dataset.session(self.session) if in_session(case) else self.dataset
        return getattr(asked, CLIENT_CALLS[case.kind])(
            **self._request(case, k) | ({} if in_session(case) else {"epsilon": 1})
        )

    def library(self, case, k):
        """The same plan on the same oracle in this process, with no ledger."""
        request = REQUESTS[case.kind](**self._request(case, k), epsilon=1)
        units = (CURRENCY.for_local if request.mechanism == "local" else CURRENCY.for_epsilon)(1)
        oracle = paid_oracle(request.mechanism, self._rows, self._facts.population, CURRENCY, units)
        return request.plan(self._facts).run(oracle)

    def peak_megabytes(self):
        """The server's largest resident size since the last call, mapped columns included."""
        peak = int(re.search(r"VmHWM:\s*(\d+)", self._status.read_text())[1])
        self._status.with_name("clear_refs").write_text("5")
        return peak / 1024

    def _request(self, case, k):
        sql = {"sql": case.request["sql"].format(t=self.api.name, k=k)} if "sql" in case.request else {}
        return case.request | sql | {"fresh": True}


def in_session(case):
    return case.request.get("mechanism") == "pmw"
