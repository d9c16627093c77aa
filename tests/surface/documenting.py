"""Which things of a surface the user docs show, and which breaks the changelog names."""

import re
from pathlib import Path

from tests.surface.comparing import PART

_ROOT = Path(__file__).parents[2]
_USER_FOLDERS = ("using", "operating", "reference")
"""Under docs/. What only docs/internals shows is no promise to users."""
_UNNAMED = re.compile(
    r"body|credentials|each|settings|\d..|\w+/[\w+*.-]+|\*/\*|(path|exit) .*|__.*"
)
"""Parts that have no name that a user would write. They go with their whole."""


def user_docs():
    pages = [page for folder in _USER_FOLDERS for page in _ROOT.glob(f"docs/{folder}/*.md")]
    return "\n".join(page.read_text() for page in [_ROOT / "README.md", *sorted(pages)])


def changelog():
    return (_ROOT / "CHANGELOG.md").read_text()


def shown(surface, docs):
    code = _code_in(docs)
    return {name: each for name, each in surface.items() if _is_in(code, name)}


def unnamed(breaks, changelog):
    """Less those that one item under the newest release's "Upgrading" names, part for part."""
    newest = re.split(r"(?m)^## ", changelog)[1]
    steps = re.search(r"(?ms)^### Upgrading$(.*?)(?=^### |\Z)", newest)
    items = [_code_in(item) for item in re.split(r"(?m)^- ", steps[1] if steps else "")]
    names = ((each, each.partition(": ")[0]) for each in breaks)
    return [each for each, name in names if not any(_is_in(code, name) for code in items)]


def _code_in(markdown):
    return "\n".join(match[2] for match in re.finditer(r"(?s)(```|`)(.+?)\1", markdown))


def _is_in(code, name):
    return all(re.search(rf"(?<!\w){word}(?![\w-])", code) for word in _words(name))


def _words(name):
    """A pattern for each part of the name, as docs write it."""
    for part in name.split(PART):
        is_argument = name.startswith("strongroom ") and part.isupper()
        if route := re.fullmatch(r"[A-Z]+ (?:/api/v1)?(/.*)", part):
            yield re.escape(re.findall(r"(?<=/)[\w.-]+", f"/api{route[1]}")[-1])
        elif not is_argument and not _UNNAMED.fullmatch(part):
            bare = re.sub(r"^(query|header|error|strongroom) |^STRONGROOM_|\(\)$", "", part)
            yield f"(STRONGROOM_)?{re.escape(bare)}"
