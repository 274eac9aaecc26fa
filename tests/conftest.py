import os

import pytest
from hypothesis import settings as hypothesis_settings

from tests.postgres import find_programs, running_postgres
from tests.support import LiveServer, in_process

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
hypothesis_settings.load_profile("seeded")
for variable in [name for name in os.environ if name.startswith("VEILSTAT_")]:
    del os.environ[variable]  # so that no test reaches a real service or database


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs everything, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def start_app():
    """`with start_app(folder, **settings) as steward` gives a service of the test's own, in this process."""
    return in_process


@pytest.fixture(scope="session")
def steward(tmp_path_factory):
    """The steward of a shared service on SQLite, in this process."""
    with in_process(tmp_path_factory.mktemp("service")) as api:
        yield api


@pytest.fixture(scope="session")
def postgres():
    if not find_programs():
        pytest.skip("PostgreSQL is not installed")
    with running_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """An empty database of each kind. None stands for SQLite in the data folder."""
    return request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None


@pytest.fixture(scope="session")
def postgres_steward(postgres, tmp_path_factory):
    with in_process(tmp_path_factory.mktemp("service"), database_url=postgres.new_database()) as api:
        yield api


@pytest.fixture(params=["steward", "postgres_steward"], ids=["sqlite", "postgresql"])
def either_steward(request):
    """Like `steward`, once on each database."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def live(tmp_path_factory):
    """A shared `veilstat serve` process, with `.url` and `.steward`."""
    with LiveServer(tmp_path_factory.mktemp("live")) as server:
        yield server
