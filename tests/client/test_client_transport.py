import httpx
import pytest

import veilstat
from tests.support import STEWARD_KEY, sample_frame
from veilstat import transport
from veilstat.transport import Transport


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(transport, "sleep", taken.append)
    return taken


class LosesReplies(httpx.HTTPTransport):
    """Delivers every request, and loses the first replies."""

    def __init__(self, losses):
        super().__init__()
        self.losses, self.sent = losses, 0

    def handle_request(self, request):
        response = super().handle_request(request)
        self.sent += 1
        if self.sent <= self.losses:
            response.close()
            raise httpx.ReadError("lost")
        return response


def through(wire, url="http://service.invalid", **options):
    return veilstat.Client(httpx.Client(base_url=url, transport=wire), STEWARD_KEY, **options)


def scripted(*replies):
    """A wire that gives these replies in turn, and the list of the requests that it gets."""
    requests, remaining = [], iter(replies)

    def handle(request):
        requests.append(request)
        reply = next(remaining)
        if isinstance(reply, Exception):
            raise reply
        return httpx.Response(reply) if isinstance(reply, int) else httpx.Response(200, json=reply)

    return httpx.MockTransport(handle), requests


def running(status="running", progress=0.0, result=None):
    return {"id": "r", "kind": "fit", "status": status, "progress": progress, "replayed": False, "result": result}


@pytest.mark.parametrize("fresh", [False, True])
def test_a_lost_answer_is_fetched_again_and_paid_for_once(live, create, pauses, fresh):
    dataset = create(epsilon=10, delta=0, public_rows=500)
    flaky, count = through(LosesReplies(2), live.url).dataset(dataset.name), f"SELECT COUNT(*) FROM {dataset.name}"
    flaky.query(count, epsilon=1, fresh=fresh)
    assert (dataset.budget().spent.epsilon, pauses) == (1, [0.25, 0.5])
    flaky.query(count, epsilon=1, fresh=fresh)
    assert dataset.budget().spent.epsilon == 1 + fresh


def test_an_upload_that_may_have_paid_is_not_sent_again(live, create, pauses):
    wire = LosesReplies(1)
    with pytest.raises(veilstat.Unavailable):
        through(wire, live.url).dataset(create().name).upload(sample_frame())
    assert wire.sent == 1


def test_a_call_that_was_not_acted_on_is_sent_again_whole(pauses, tmp_path):
    (tmp_path / "rows.csv").write_text("a\n1\n")
    wire, requests = scripted(httpx.ConnectError("refused"), 429, {"rows": 1})
    assert through(wire).dataset("d").upload(tmp_path / "rows.csv") == {"rows": 1}
    assert [request.content for request in requests] == [b"a\n1\n"] * 3


@pytest.mark.parametrize(
    ("status", "error", "tries"), [(503, veilstat.Unavailable, 3), (500, veilstat.VeilstatError, 1)]
)
def test_retries_end(pauses, status, error, tries):
    wire, requests = scripted(*[status] * 9)
    with pytest.raises(error) as raised:
        through(wire, retries=2).dataset("d").ask("queries", sql="")
    assert (raised.value.status, len(requests)) == (status, tries)


def test_quick_work_takes_one_request_and_shows_no_bar(capsys):
    wire, requests = scripted(running("done", 1, {"x": 1}))
    assert through(wire).dataset("d").ask("means")["result"] == {"x": 1}
    assert [request.headers["Prefer"] for request in requests] == ["respond-async, wait=1"]
    assert capsys.readouterr().err == ""


def test_long_work_shows_its_progress(capsys, pauses, monkeypatch):
    monkeypatch.setattr(
        Transport, "bar", lambda *given, bar=Transport.bar, **style: bar(*given, **style, mininterval=0)
    )
    monkeypatch.setattr(transport, "BAR_AFTER_SECONDS", 0)
    wire, _ = scripted(running(), running(progress=0.4), running("done", 1, {"x": 1}))
    assert through(wire).dataset("d").ask("means")["result"] == {"x": 1}
    assert "fit:  40%" in capsys.readouterr().err


def test_work_that_ends_without_a_result_raises(pauses):
    wire, _ = scripted(running(), running("cancelled"))
    with pytest.raises(veilstat.ReleaseFailed, match="cancelled"):
        through(wire).dataset("d").ask("means")
