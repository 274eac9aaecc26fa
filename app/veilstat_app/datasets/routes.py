"""Declare, upload, read, mend and delete datasets."""

import time
from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import APIRouter, Body, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import ConfigDict, Field, field_validator

from veilstat_app.access.callers import Caller, Name, Steward
from veilstat_app.access.keys import STEWARD
from veilstat_app.datasets.discards import discard, erase_discarded
from veilstat_app.datasets.records import Dataset, Declaration, find_dataset, visible_datasets
from veilstat_app.datasets.uploads import next_declaration, publish, ready_for_upload, received
from veilstat_app.files.load import LoadReport, read_rows
from veilstat_app.files.options import FileOptions
from veilstat_app.ledger.acts import record_act
from veilstat_app.problems import Conflict
from veilstat_app.releases.job import Amount
from veilstat_app.services import Shared
from veilstat_app.tables import datasets, grants
from veilstat_core.model import Model
from veilstat_core.privacy.costs import Currency

router = APIRouter(prefix="/v1/datasets", tags=["datasets"])

FILE_BODY = {
    "requestBody": {
        "required": True,
        "description": "The file: CSV or TSV, gzipped or not, or Parquet.",
        "content": {
            media_type: {"schema": {"type": "string", "format": "binary"}, "example": "age,sex\n39,Male\n"}
            for media_type in ("text/csv", "application/octet-stream")
        },
    }
}
_COLUMNS: Any = {
    "age": {"type": "int", "min": 17, "max": 90},
    "sex": {"type": "category", "values": ["Female", "Male"]},
}


class Budget(Model):
    epsilon: Amount
    delta: float = Field(1e-6, ge=0, le=0.01, strict=True)
    """0 gives a pure-epsilon ledger. From 1e-30 up it gives a zCDP ledger, which affords many more answers."""

    @field_validator("delta")
    @classmethod
    def _zero_or_usable(cls, delta: float) -> float:
        if 0 < delta < 1e-30:
            raise ValueError("give 0, or at least 1e-30")
        return delta


class NewDataset(Declaration):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"name": "adult", "columns": _COLUMNS, "budget": {"epsilon": 3, "delta": 1e-6}}]
        }
    )

    name: Name
    budget: Budget


class DatasetView(Declaration):
    name: str
    version: int
    budget: dict[str, float]
    """The cap, as epsilon and delta."""
    people: int | None
    """The public count, declared or noisy. It serves plans, and is no answer. Null until a file is uploaded."""
    pending: Declaration | None
    """For the steward: a mended schema that takes effect with the next upload."""


@router.post("", status_code=201)
def declare_dataset(services: Shared, _: Steward, new: NewDataset) -> DatasetView:
    """Declare a table and its budget. A name that was deleted comes back with its cap and its spend."""
    currency = Currency(new.budget.delta)
    cap = currency.for_epsilon(new.budget.epsilon)
    declaration = new.model_dump_json(exclude={"name", "budget"})
    named, taken = datasets.c.name == new.name, Conflict(f"{new.name!r} exists. Mend it with PUT, or use another name.")
    try:
        with services.database.writing() as connection:
            old = connection.execute(datasets.select().where(named).with_for_update()).first()
            if old is None:
                fresh = {"version": 0, "delta": new.budget.delta, "cap": cap, "spent": 0, "created_at": time.time()}
                connection.execute(datasets.insert().values(name=new.name, declaration=declaration, **fresh))
            elif old.declaration is not None:
                raise taken
            elif (kept := Currency(old.delta).epsilon(old.cap), old.delta) != (currency.epsilon(cap), currency.delta):
                raise Conflict(
                    f"{new.name!r} keeps its budget through deletion: epsilon {kept}, delta {old.delta:g}. "
                    "Declare that budget, and change the cap afterwards if you must."
                )
            else:
                connection.execute(datasets.update().where(named).values(declaration=declaration))
            record_act(connection, new.name, "declared", units=old.cap if old else cap)
            return _view(find_dataset(connection, STEWARD, new.name), STEWARD)
    except sa.exc.IntegrityError:
        raise taken from None


@router.get("")
def list_datasets(services: Shared, caller: Caller) -> list[DatasetView]:
    with services.database.reading() as connection:
        return [_view(dataset, caller) for dataset in visible_datasets(connection, caller)]


@router.get("/{name}")
def read_dataset(services: Shared, caller: Caller, name: Name) -> DatasetView:
    with services.database.reading() as connection:
        return _view(find_dataset(connection, caller, name), caller)


@router.put("/{name}")
def mend_dataset(
    services: Shared, _: Steward, name: Name, mended: Annotated[Declaration, Body(examples=[{"columns": _COLUMNS}])]
) -> DatasetView:
    """Replace the declaration.

    Descriptions, units and mechanisms change at once. A change to how rows are stored waits, as `pending`, for the next
    upload, and the present version answers until then.
    """
    with services.database.writing() as connection:
        dataset = find_dataset(connection, STEWARD, name, lock=True)
        if dataset.file is None or mended.stores_like(dataset.declaration):
            change = {"declaration": mended.model_dump_json(), "pending": None}
        else:
            serving = dataset.declaration.model_copy(update={"mechanisms": mended.mechanisms})
            change = {"declaration": serving.model_dump_json(), "pending": mended.model_dump_json()}
        connection.execute(datasets.update().where(datasets.c.name == name).values(change))
        record_act(connection, name, "mended")
        return _view(find_dataset(connection, STEWARD, name), STEWARD)


@router.put("/{name}/data", openapi_extra=FILE_BODY)
async def upload_data(
    services: Shared, _: Steward, name: Name, options: Annotated[FileOptions, Query()], request: Request
) -> LoadReport:
    """Load a file as the dataset's next version. Open sessions close, and no earlier answer is replayed."""
    dataset, report = await run_in_threadpool(ready_for_upload, services, name), LoadReport()
    async with received(services, request) as path:
        await run_in_threadpool(publish, services, dataset, read_rows(path, next_declaration(dataset), options, report))
    return report


@router.delete("/{name}", status_code=204)
def delete_dataset(services: Shared, _: Steward, name: Name) -> None:
    """Erase the rows and the schema, and revoke the grants. The name keeps its cap, its spend and its releases."""
    with services.database.writing() as connection:
        dataset = find_dataset(connection, STEWARD, name, lock=True)
        erased = dict.fromkeys(("declaration", "pending", "file", "people", "people_error"))
        connection.execute(
            datasets.update().where(datasets.c.name == name).values(version=dataset.version + 1, **erased)
        )
        connection.execute(grants.update().where(grants.c.dataset == name).values(cap=None))
        record_act(connection, name, "deleted")
        discard(connection, dataset.file)
    erase_discarded(services.database, services.storage)


def _view(dataset: Dataset, caller: str) -> DatasetView:
    return DatasetView(
        **dict(dataset.declaration),
        name=dataset.name,
        version=dataset.version,
        budget={"epsilon": dataset.currency.epsilon(dataset.budget.cap), "delta": dataset.currency.delta},
        people=round(dataset.population.people) if dataset.population else None,
        pending=dataset.pending if caller == STEWARD else None,
    )
