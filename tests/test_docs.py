"""The docs say what the code does."""

import re
from pathlib import Path

import pytest

import offload
from app.runtime import errors
from tools import docs

DOCS = Path(__file__).parent.parent / "docs"


@pytest.mark.parametrize("page", docs.PAGES, ids=lambda page: page.name)
def test_the_generated_pages_are_up_to_date(page):
    assert page.read_text() == docs.render(page), "Run `make docs`."


def test_every_error_code_is_listed_under_its_status():
    text = (DOCS / "reference/api.md").read_text()
    rows = dict(re.findall(r"^\| (\d{3}) \|(.*)", text, re.MULTILINE))
    kinds = [each for each in vars(errors).values() if hasattr(each, "code")]
    assert len(kinds) > 20
    for kind in kinds:
        assert f"`{kind.code}`" in rows[str(kind.status)]


def test_the_library_page_names_all_that_is_public_and_its_examples_run(tmp_path, monkeypatch):
    text = (DOCS / "reference/library.md").read_text()
    assert [name for name in offload.__all__ if f"`{name}" not in text] == []
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert examples
    exec("\n".join(examples), {})


def test_every_link_between_pages_leads_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {"", *(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles)}

    links = [
        (page.name, page.parent / target if target else page, anchor)
        for page in [*DOCS.rglob("*.md"), *DOCS.parent.glob("*.md")]
        for target, anchor in re.findall(r"\]\(([\w./-]*\.md|(?=#))#?([\w-]*)\)", page.read_text())
    ]
    assert len(links) > 100
    assert [each for each in links if each[2] not in anchors(each[1])] == []
