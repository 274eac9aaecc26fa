import sys

import pytest

from assurance.faults import weather


@pytest.mark.skipif(sys.platform != "linux", reason="the full disk is made with prlimit")
def test_the_books_hold_through_kills_a_full_disk_and_dropped_connections(tmp_path, database_url):
    happened = weather(tmp_path, database_url, clients=32, requests=150, kills=2)
    assert happened["releases"]["done"] > 20
