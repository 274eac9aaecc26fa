"""The browser's device, in headless Chromium, from a site of its own."""

import base64
import functools
import hashlib
import http.server
import itertools
import shutil
import threading

import numpy as np
import pytest

from tests.support import ok
from tests.surveys import MODELS, Survey, model_people, model_rounds
from veilstat_core.devices.task import Shape
from veilstat_core.privacy.randomizers.response import Response, random_words

SHAPES = [
    Shape(kind="window", draws=2, symbols=7, width=2, size=5),
    Shape(kind="window", draws=3, symbols=2, width=1, size=3),
    Shape(kind="subset", draws=1, symbols=11, width=3, size=10),
    Shape(kind="subset", draws=1, symbols=12, width=3, size=10),
    Shape(kind="hadamard", draws=1, symbols=8, width=1, size=3000),
    Shape(kind="cap", draws=2, symbols=128, width=9, size=20),
]
ANSWER = """([url, name, ticket, record, options]) => new Veilstat.Device(record, options).answer(url, name, ticket)"""
SPENT = "(options) => new Veilstat.Device({}, options).spent()"


@pytest.fixture(scope="module")
def page(live, tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    folder, script = tmp_path_factory.mktemp("site"), live.steward.http.get("/v1/device.js").content
    (folder / "device.js").write_bytes(script)
    (folder / "altered.js").write_bytes(script + b"globalThis.altered = true;")
    pin = "sha384-" + base64.b64encode(hashlib.sha384(script).digest()).decode()
    tags = (f'<script src="{name}.js" integrity="{pin}"></script>' for name in ("device", "altered"))
    (folder / "index.html").write_text("".join(tags))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site, sync_playwright() as playwright:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{site.server_port}/")
        yield page
        browser.close()
        site.shutdown()


def test_the_pinned_script_reports_to_another_site_within_its_cap(page, live):
    assert page.evaluate("[typeof Veilstat, typeof altered]") == ["object", "undefined"]
    survey, options = Survey(live.steward, epsilon=40), {"cap": 100, "ledger": "cap"}
    first, second, third = survey.tickets(3)

    def answer(ticket):
        return page.evaluate(ANSWER, [live.url, survey.name, ticket, {"team": "green"}, options])

    assert answer(first) == "wait"
    question = survey.ask("histograms", columns=["team"], people=5)
    assert [answer(first), answer(first), answer("made-up")] == ["accepted", "accepted", "unknown"]
    page.reload()
    assert [answer(second), answer(third), page.evaluate(SPENT, options)] == ["accepted", "over_cap", 80]
    found = survey.question(question)
    assert (found["reports"], found["result"]["rows"][1]["share"]["value"]) == (2, pytest.approx(1))


def test_it_debits_before_sending_and_a_retry_sends_the_same_report(page, live):
    survey, options, sent = Survey(live.steward, epsilon=0.1), {"cap": 1, "ledger": "retry"}, []
    survey.ask("histograms", columns=["x"], bins=5000, people=1)
    arguments = [live.url, survey.name, *survey.tickets(1), {"x": "not a number"}, options]
    page.route("**/reports/batch", lambda route: sent.append(route.request.post_data) or route.abort())
    for _ in range(20):
        assert page.evaluate(f"(all) => ({ANSWER})(all).catch(() => 'lost')", arguments) == "lost"
    page.unroute("**/reports/batch")
    assert (len(sent), len(set(sent)), page.evaluate(SPENT, options)) == (20, 1, 0.1)
    assert page.evaluate(ANSWER, arguments) == "accepted"


def test_its_lotteries_and_orders_are_those_of_the_python_device(page):
    for case in itertools.product([2, 128], [1], [1e-6, 0.5, 4, 100]):
        lots = page.evaluate(
            "(c) => { const l = Veilstat.internals.lottery(...c); return [`${l.base}`, `${l.bonus}`] }", case
        )
        assert list(map(int, lots)) == pytest.approx([Response(*case).base, Response(*case).bonus], rel=1e-13)
    ranks = page.evaluate("() => Array.from({ length: 20000 }, Veilstat.internals.lottery(4, 1, Math.log(5)).draw)")
    assert np.bincount(ranks) / 20_000 == pytest.approx(np.array([5, 1, 1, 1]) / 8, abs=0.02)
    orders = """([shape, input, coins]) => [...Array(shape.symbols).keys()].map((rank) => [...Array(shape.draws).keys()]
        .map((draw) => Veilstat.internals.RANDOMIZERS[shape.kind].symbol(shape, input, coins, draw, rank)))"""
    for shape, rng in zip(SHAPES, itertools.repeat(np.random.default_rng(0))):
        randomizer, count = shape.at(1), shape.symbols
        value = rng.uniform(-0.3, 0.3, shape.size) if shape.inputs > 1 else rng.integers(shape.size, size=1)
        coins = rng.integers(2**32, size=randomizer.coin_words, dtype=np.uint32)
        ranks = np.repeat(np.arange(count)[:, None], shape.draws, axis=1)
        expected = randomizer.symbols_at(np.tile(value, (count, 1)), np.tile(coins, (count, 1)), ranks)
        assert page.evaluate(orders, [shape.model_dump(), value.tolist(), coins.tolist()]) == expected.tolist()


def test_its_functions_are_those_of_the_python_device(page):
    records = [*model_people()[1][:4], {"x": 99, "age": -5, "won": True, "team": "red", "town": 7, "day": "1999-01-01"}]
    tasks = [task for number in range(len(MODELS)) for _, task in model_rounds(number)]
    inputs = "([tasks, records]) => JSON.parse(tasks).map((t) => records.map((r) => Veilstat.internals.inputOf(t, r)))"
    found = page.evaluate(inputs, [f"[{','.join(task.model_dump_json() for task in tasks)}]", records])
    for task, each in zip(tasks, found, strict=True):
        assert np.allclose(each, [task.input_for(record) for record in records], atol=1e-9), task.function


def test_it_refuses_a_task_that_makes_no_sense(page, live):
    survey = Survey(live.steward)
    survey.ask("means", columns=["age"], people=1)
    (task,) = ok(survey.post("/tasks", ticket=survey.tickets(1)[0]))["tasks"]
    shapes = [{"width": 0}, {"width": 10**6}, {"symbols": 2.5}, {"kind": "constructor"}, {"draws": 2}]
    changes = [{}, {"epsilon": 0}, {"epsilon": None}, *({"shape": task["shape"] | shape} for shape in shapes)]
    works = (
        """([task, coins]) => { try { return Veilstat.internals.report(task, coins, {}).length } catch { return 0 } }"""
    )
    coins = random_words(1).tolist()
    assert [page.evaluate(works, [task | change, coins]) for change in changes] == [1] + [0] * 7


def test_it_refuses_text_that_only_some_records_would_spend_time_on(page):
    feature = {"factors": [{"column": "x", "test": None}], "origin": 0, "unit": 1}
    bins = {"column": "x", "start": 0, "width": 1, "null": True}
    functions = [
        function
        for number in (1, "0001")
        for function in (
            {"kind": "vector", "formula": {"features": [feature | {"fill": number}]}},
            {"kind": "cell", "bins": [bins | {"count": number}]},
        )
    ]
    task = {"epsilon": 1, "columns": {"x": {"type": "bool"}}, "shape": SHAPES[0].model_dump() | {"draws": 1, "size": 1}}
    works = "(task) => { try { return Veilstat.internals.report(task, [0], { x: true }).length } catch { return 0 } }"
    assert [page.evaluate(works, task | {"function": function}) for function in functions] == [1, 1, 0, 0]
