"""Putting a new version of a dataset's rows in place."""

import math
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
from fastapi import Request

from veilstat_app.access.keys import STEWARD
from veilstat_app.datasets.discards import discard, erase_discarded, reclaim
from veilstat_app.datasets.records import Dataset, Declaration, find_dataset
from veilstat_app.gate import BODY_LIMIT
from veilstat_app.ledger.acts import record_act
from veilstat_app.ledger.charges import Entry
from veilstat_app.problems import Conflict, OverBudget
from veilstat_app.releases.job import Receipt, Result
from veilstat_app.releases.leases import Watch
from veilstat_app.releases.purchase import Bid, bought_now
from veilstat_app.services import Services
from veilstat_app.tables import datasets
from veilstat_core.data.ranks import with_ranks
from veilstat_core.data.rows import Rows
from veilstat_core.oracles.central import CentralOracle
from veilstat_core.oracles.protocol import Population
from veilstat_core.queries.totals import Count, TotalsQuery

COUNT_PERCENT = 1
ABANDONED_SECONDS = 3600


@asynccontextmanager
async def received(services: Services, request: Request) -> AsyncIterator[Path]:
    """The request's body, streamed to a file that lasts for the block."""
    request.scope[BODY_LIMIT] = services.settings.max_upload_bytes
    with services.storage.scratch() as path:
        async with await anyio.open_file(path, "wb") as sink:
            async for chunk in request.stream():
                await sink.write(chunk)
        yield path


def ready_for_upload(services: Services, name: str) -> Dataset:
    """The dataset, once it is clear that its budget can pay for the count."""
    with services.database.reading() as connection:
        dataset = find_dataset(connection, STEWARD, name)
    if next_declaration(dataset).public_rows is None and _count_price(dataset) > dataset.left:
        raise OverBudget(
            f"An upload buys a noisy count for {COUNT_PERCENT}% of the cap, and less than that is left. "
            "Raise the cap, or declare public_rows if the number of people is public."
        )
    return dataset


def next_declaration(dataset: Dataset) -> Declaration:
    """What the next upload is read against."""
    return dataset.pending or dataset.declaration


def publish(services: Services, dataset: Dataset, batches: Iterable[Rows]) -> None:
    """Store the rows as the dataset's next version. If anything fails, the present version stays."""
    declaration = next_declaration(dataset)
    file = services.storage.write(with_ranks(rows, declaration) for rows in batches)
    try:
        with services.database.writing() as connection:
            discard(connection, file, delay=ABANDONED_SECONDS)
        population = _population(services, dataset, file)
    except BaseException:
        services.storage.remove(file)
        raise
    with services.database.writing() as connection:
        now = find_dataset(connection, STEWARD, dataset.name, lock=True)
        if next_declaration(now) != declaration or not reclaim(connection, file):
            services.storage.remove(file)
            raise Conflict("The schema changed during the upload, or the upload stalled. Upload the file again.")
        discard(connection, now.file)
        change = datasets.update().where(datasets.c.name == dataset.name)
        connection.execute(
            change.values(
                declaration=declaration.model_dump_json(),
                pending=None,
                version=now.version + 1,
                file=file,
                people=population.people,
                people_error=population.error,
            )
        )
        record_act(connection, dataset.name, "uploaded")
    erase_discarded(services.database, services.storage)


def _count_price(dataset: Dataset) -> int:
    return max(1, dataset.budget.cap * COUNT_PERCENT // 100)


def _population(services: Services, dataset: Dataset, file: str) -> Population:
    """The declared number of people, or a noisy one that is paid for like any other release."""
    declaration = next_declaration(dataset)
    if declaration.public_rows is not None:
        return Population(max(1, declaration.public_rows))
    table = services.storage.open(file)

    def count(receipt: Receipt, _: Watch) -> Result:
        oracle = CentralOracle(table, Population(1, 0, declaration.max_rows), receipt.cost)
        counted = oracle.ask(TotalsQuery([Count(distinct=True)]), 1)
        people = max(1, round(counted.value[0]))
        # A count that was raised to 1 may be of nobody.
        return {"people": people, "error": max(math.floor(counted.error.radius(0.99)[0]), int(people == 1))}

    entry = Entry(dataset, STEWARD, "row_count", "central", _count_price(dataset), request={})
    return Population(**bought_now(services, Bid(entry, count)).result or {})
