"""Read collections and their ledgers, and put questions to their devices."""

from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Response

from veilstat_app.access.callers import Caller, Name
from veilstat_app.collections import views
from veilstat_app.collections.models import MinimizationInquiry
from veilstat_app.collections.questions import catch_up, pose, stop
from veilstat_app.collections.records import Collection, find_collection, visible_collections
from veilstat_app.collections.requests import HistogramInquiry, Inquiry, MeansInquiry
from veilstat_app.collections.views import CollectionStatement, CollectionView, Question
from veilstat_app.ledger.statements import RECENT
from veilstat_app.services import Shared

router = APIRouter(prefix="/v1/collections")


def _caught_up(services: Shared, caller: Caller, name: Name) -> Collection:
    with services.database.reading() as connection:
        collection = find_collection(connection, caller, name)
    catch_up(services.database, collection)
    return collection


Current = Annotated[Collection, Depends(_caught_up)]


class _Poser:
    def __init__(
        self,
        services: Shared,
        caller: Caller,
        collection: Current,
        response: Response,
        idempotency_key: Annotated[
            str | None, Header(description="A retry with the same key gets the same question, and pays nothing.")
        ] = None,
    ) -> None:
        self._services, self._caller, self._collection = services, caller, collection
        self._response, self._idempotency_key = response, idempotency_key

    async def pose(self, inquiry: Inquiry) -> Question:
        services, caller, name = self._services, self._caller, self._collection.name

        def work() -> Question:
            question = pose(services.database, caller, name, inquiry, self._idempotency_key)
            self._response.headers["Location"] = f"/v1/collections/{name}/questions/{question}"
            return read_question(services, caller, self._collection, question)

        with services.limits.place_in_queue(caller):
            return await services.limits.in_turn(caller, work)


Poser = Annotated[_Poser, Depends()]


@router.get("")
def list_collections(services: Shared, caller: Caller) -> list[CollectionView]:
    with services.database.reading() as connection:
        return [views.collection_view(connection, each) for each in visible_collections(connection, caller)]


@router.get("/{name}")
def read_collection(services: Shared, collection: Current) -> CollectionView:
    with services.database.reading() as connection:
        return views.collection_view(connection, collection)


@router.get("/{name}/budget")
def read_collection_budget(services: Shared, caller: Caller, collection: Current) -> CollectionStatement:
    """The collection's ledger. Its budget is people: each ticket reports once, at the collection's epsilon."""
    with services.database.reading() as connection:
        return views.statement(connection, collection, caller, RECENT)


@router.post("/{name}/histograms", status_code=202)
async def ask_histogram(poser: Poser, inquiry: HistogramInquiry) -> Question:
    """The share of people in each cell, with 95% intervals."""
    return await poser.pose(inquiry)


@router.post("/{name}/means", status_code=202)
async def ask_means(poser: Poser, inquiry: MeansInquiry) -> Question:
    """Each column's mean, with 95% intervals."""
    return await poser.pose(inquiry)


@router.post("/{name}/minimizations", status_code=202)
async def ask_minimization(poser: Poser, inquiry: MinimizationInquiry) -> Question:
    """A model, fitted in rounds that each go to fresh people."""
    return await poser.pose(inquiry)


@router.get("/{name}/questions")
def list_questions(
    services: Shared,
    caller: Caller,
    collection: Current,
    limit: Annotated[int, Query(ge=1, le=1_000)] = RECENT,
    before: Name | None = None,
) -> list[Question]:
    """Newest first, without their results. For the next page, give the last id as `before`."""
    with services.database.reading() as connection:
        return views.history(connection, collection, caller, limit, before)


@router.get("/{name}/questions/{question}")
def read_question(services: Shared, caller: Caller, collection: Current, question: Name) -> Question:
    with services.database.reading() as connection:
        return views.find_question(connection, collection, caller, question)


@router.post("/{name}/questions/{question}/stop")
def stop_question(services: Shared, caller: Caller, collection: Current, question: Name) -> Question:
    """End a running question with the result of its reports so far. Its charge stays."""
    read_question(services, caller, collection, question)
    with services.database.writing() as connection:
        find_collection(connection, caller, collection.name, lock=True)
        stop(connection, collection.name, id=question)
    catch_up(services.database, collection)
    return read_question(services, caller, collection, question)
