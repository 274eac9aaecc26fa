import uuid

import pytest

import veilstat
from tests.support import STEWARD_KEY, sample_frame

COLUMNS = {"x": (0, 10), "age": range(18, 91), "team": ["red", "green", "blue"], "won": bool}


@pytest.fixture(scope="session")
def client(live):
    with veilstat.connect(live.url, STEWARD_KEY, progress=False) as connected:
        yield connected


@pytest.fixture
def name():
    return f"t_{uuid.uuid4().hex}"


@pytest.fixture(scope="session")
def create(client):
    """Makes a dataset, by default of `sample_frame()` with a budget that makes noise negligible."""

    def created(table=None, columns=COLUMNS, name=None, **options):
        table = sample_frame() if table is None else table
        return client.create(name or f"t_{uuid.uuid4().hex}", table, columns, **{"epsilon": 1e6} | options)

    return created
