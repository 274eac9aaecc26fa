"""The dashboard in headless Chromium. A script error, a breach of its policy or an outside request fails a test."""

import re
import shutil
import sqlite3
import time
import uuid
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.dashboard import fill_history
from tests.support import COLUMNS, STEWARD_KEY, ok, sample_frame
from tests.surveys import Survey, sample_records

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
MARKUP = "<img src=x onerror=alert(1)>"
PATIENCE_MS = 60_000


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser, live):
    faults = []
    with browser.new_context(base_url=live.url) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: live.url in request.url or faults.append(request.url))
        yield page
        assert not context.cookies()
    assert not faults


def sign_in(page, place, key=STEWARD_KEY):
    page.goto(f"/dashboard#/{place}")
    page.get_by_label("Your key").fill(key)
    page.keyboard.press("Enter")


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).last.click()


def shows(page, text):
    expect(page.locator("body")).to_contain_text(text)


def test_a_steward_sets_up_a_dataset_and_an_analyst(page, live, tmp_path):
    name = f"t_{uuid.uuid4().hex}"
    sample_frame(2000).assign(id=range(2000)).to_csv(tmp_path / f"{name}.csv", index=False)
    sign_in(page, "new", key="wrong")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
    sign_in(page, "new")
    page.get_by_label("File").set_input_files(tmp_path / f"{name}.csv")
    press(page, "Draft a schema")
    page.get_by_label("Type of id").select_option("person")
    page.get_by_label("min of x").fill("0")
    page.get_by_label("max of x").fill("10")
    page.get_by_label("Type of age").select_option("omit")
    page.get_by_label(re.compile("^Epsilon")).fill("500")
    shows(page, "Protects little")
    press(page, "Create dataset")
    shows(page, "need bounds or categories: team")
    page.get_by_text("Pay to have blank").click()
    page.get_by_label("Price, as epsilon").fill("100")
    press(page, "Find them")
    expect(page.get_by_label("Categories of team")).to_have_value("green\nred")
    press(page, "Create dataset")
    expect(page.get_by_role("dialog")).to_contain_text("2,000")
    page.keyboard.press("Escape")

    page.get_by_label("New analyst's name").fill(name)
    press(page, "Add analyst")
    key = page.get_by_role("dialog").get_by_role("textbox").input_value()
    press(page, "Close")
    page.locator("select[name=analyst]").select_option(name)
    press(page, "Set grant")
    expect(page.get_by_role("region", name="Grants")).to_contain_text("25%")
    theirs = {"Authorization": f"Bearer {key}"}
    declared = ok(live.steward.call("GET", f"/v1/datasets/{name}", theirs))
    assert (list(declared["columns"]), declared["privacy_unit"]["column"]) == (["x", "team", "won"], "id")

    press(page, "Revoke")
    press(page, "Revoke grant")
    shows(page, "Revoked")
    assert ok(live.steward.call("GET", "/v1/datasets", theirs)) == []
    press(page, "Analysts", "link")
    page.get_by_role("row", name=name).get_by_role("button", name="Revoke key").click()
    press(page, "Revoke")
    expect(page.get_by_role("row", name=name)).to_contain_text("Revoked")
    press(page, name, "link")
    press(page, "Data", "link")
    page.get_by_label("Description of x").fill("Points")
    press(page, "Save, and upload any chosen file")
    press(page, "Console", "link")
    shows(page, "Points")
    press(page, "Data", "link")
    press(page, "Delete dataset")
    press(page, "Delete")
    expect(page.get_by_role("heading", level=1)).to_have_text("Overview")
    expect(page.get_by_role("link", name=name)).to_have_count(0)


def test_an_analyst_quotes_and_runs_by_keyboard_and_their_text_stays_text(page, live):
    columns = COLUMNS | {"team": {"type": "category", "values": ["red", "green", MARKUP], "description": MARKUP}}
    dataset = live.steward.load(columns=columns, budget={"epsilon": 100, "delta": 0}, public_rows=500)
    sign_in(page, f"datasets/{dataset.name}", dataset.analyst(share=0.5).key)
    expect(page.get_by_role("link", name="Budget")).to_be_focused()
    shows(page, "This cap protects little")
    expect(page.get_by_role("link", name="Access")).to_have_count(0)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    shows(page, "Can pay")
    for _ in range(4):
        page.keyboard.press("Tab")
    expect(page.locator("textarea")).to_be_focused()
    page.keyboard.press("Control+A")
    page.keyboard.insert_text(f"SELECT team, AVG(agee) FROM {dataset.name} GROUP BY team")
    expect(page.locator(".quote")).to_contain_text("'age'")
    page.keyboard.press("Control+A")
    page.keyboard.insert_text(f'SELECT team, AVG(age) AS "{MARKUP}" FROM {dataset.name} GROUP BY team')
    page.get_by_label("Amount").press("Enter")
    expect(page.locator(".quote")).to_contain_text("ε 0.25")
    assert dataset.spent() == 0
    page.keyboard.press("Control+Enter")
    expect(page.locator(".whisker")).to_have_count(3)
    expect(page.locator("svg text.label").last).to_have_text(MARKUP)
    shows(page, "You have ε 49.7 left")
    with page.expect_download() as download:
        press(page, "Download CSV")
    assert download.value.path().read_text().count("\n") == 4

    press(page, "History", "link")
    with page.expect_download() as download:
        press(page, "Export audit (CSV)")
    assert MARKUP in download.value.path().read_text()
    page.get_by_role("link", name=MARKUP).click()
    expect(page.get_by_role("region", name="Result")).to_contain_text(MARKUP)
    expect(page.locator("main img")).to_have_count(0)
    press(page, "Sign out")
    expect(page.get_by_label("Your key")).to_be_focused()


def test_models_means_and_a_session_on_a_phone(page, live):
    dataset = live.steward.load()
    page.set_viewport_size({"width": 360, "height": 740})
    sign_in(page, f"datasets/{dataset.name}/sessions")
    for column in ("x", "won"):
        page.get_by_label(column, exact=True).check()
    press(page, "Pay and open")
    shows(page, "Asked directly")
    press(page, "Console", "link")
    page.get_by_label("Amount").fill("20")
    for kind, button, term in [("Model", "Run", "x IS NULL"), ("Halfspace", "Try on made-up rows", "x IS NULL")]:
        page.get_by_text(kind, exact=True).click()
        page.get_by_label("x", exact=True).check()
        press(page, button)
        shows(page, "Cost ε 20" if button == "Run" else "Made-up rows, free")
        expect(page.get_by_role("region", name="Result")).to_contain_text(term)
    page.get_by_text("Means", exact=True).click()
    page.get_by_label("x", exact=True).check()
    page.get_by_label("Mechanism").select_option(index=2)
    press(page, "Run")
    expect(page.locator(".badge", has_text=re.compile("verified", re.IGNORECASE))).to_be_visible()
    for tab in ("Console", "Budget", "History", "Sessions", "Access", "Data"):
        press(page, tab, "link")
        expect(page.locator(".tabs [aria-current]")).to_have_text(tab)
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_long_history_comes_a_page_at_a_time_and_a_running_job_can_be_cancelled(page, live):
    dataset = live.steward.load()
    fill_history(live, dataset.name, [dataset.analyst(share=1).caller for _ in range(8)])
    running = f"{dataset.name}-7"
    with closing(sqlite3.connect(live.folder / "data" / "veilstat.db", timeout=30)) as database, database:
        database.execute("UPDATE releases SET status = 'running', lease = ? WHERE id = ?", (time.time() + 600, running))
    sign_in(page, f"datasets/{dataset.name}")
    shows(page, "100,001")
    shows(page, "All others")
    assert page.locator("*").count() < 500
    press(page, "Cancel")
    expect(page.get_by_text("Running jobs")).to_have_count(0)
    assert ok(dataset.call("GET", f"/v1/releases/{running}"))["status"] == "cancelled"

    press(page, "History", "link")
    press(page, "Older")
    links = page.get_by_role("region", name="Releases").get_by_role("link")
    expect(links.first).to_have_attribute("href", re.compile("-99949$"))
    expect(links).to_have_count(50)


def test_a_collection_from_its_schema_to_a_histogram(page, live):
    name = f"c_{uuid.uuid4().hex}"
    sign_in(page, "collections")
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_label("New column's name").fill("team")
    press(page, "Add column")
    page.get_by_label("Categories of team").fill("red\ngreen")
    press(page, "Create collection")
    with page.expect_download() as download:
        press(page, "Issue")
    assert len(set(download.value.path().read_text().split())) == 1000
    shows(page, "1,000")
    page.get_by_label("team", exact=True).check()
    press(page, "Ask")
    shows(page, "No result yet")
    Survey(live.steward, name=name).answer(sample_records(100)[1])
    press(page, "Refresh")
    shows(page, "100 of 1,000 people have reported")
    expect(page.locator(".whisker")).to_have_count(2)
