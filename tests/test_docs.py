"""The docs say what the code does."""

import ast
import re
import subprocess
from pathlib import Path

import pytest

import offload
from app.runtime import errors
from tools import docs

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = sorted([*DOCS.rglob("*.md"), *ROOT.glob("*.md")])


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


def prose_of(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def links_in(page):
    """Each link within the repository, as a file and an anchor."""
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        yield (page.parent / target).resolve() if target else page, anchor


def anchors_of(page):
    titles = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_between_pages_leads_somewhere():
    links = [(page, *link) for page in PAGES for link in links_in(page)]
    assert len(links) > 100
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page, target, anchor in links
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert broken == []


def test_the_index_lists_every_page():
    listed = {target for target, _ in links_in(DOCS / "README.md")}
    assert set(DOCS.glob("*/*.md")) - listed == set()


def test_every_page_that_the_code_mentions_exists():
    search = ["git", "grep", "-hoE", r"docs/[a-z0-9/-]+\.md", "--", ":!tests/fixtures"]
    mentioned = subprocess.check_output(search, cwd=ROOT, text=True).split()
    assert [name for name in mentioned if not (ROOT / name).exists()] == []


def test_every_source_file_that_a_page_names_exists():
    pattern = r"`((?:app|bench|deploy|hdl|offload|tests|tools)/[\w./-]*)`"
    named = {name for page in PAGES for name in re.findall(pattern, page.read_text())}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_troubleshooting_quotes_real_messages():
    sources = [path for package in ("app", "offload") for path in (ROOT / package).rglob("*.py")]
    texts = "\n".join(
        node.value
        for path in sources
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    quoted = [
        fixed_part.strip()
        for page in DOCS.glob("*/troubleshooting.md")
        for message in re.findall(r"^> (.*)", page.read_text(), re.MULTILINE)
        for fixed_part in message.split("…")
    ]
    assert len(quoted) > 30
    assert [each for each in quoted if each not in texts] == []
