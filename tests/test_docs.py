"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from tests.support import STEWARD_KEY, LiveServer

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    server, code = LiveServer(tmp_path / "service"), "\n".join(examples(page))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VEILSTAT_URL", server.url)
    monkeypatch.setenv("VEILSTAT_KEY", STEWARD_KEY)
    try:
        if re.search(r"\bveilstat\b|httpx", code):
            server.launch().ready()
        exec(compile(code, page.name, "exec"), {"__name__": "__main__"})
    finally:
        server.kill()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
