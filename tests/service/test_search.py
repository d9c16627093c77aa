"""The parameters and replies of a search."""

import pytest

from tests.service.listings import pages
from tests.site import problem


def found(api, q, **params):
    return [item["path"] for page in pages(api, "search", q=q, **params) for item in page]


@pytest.fixture(scope="module")
def home(shared_site):
    with shared_site.new_client() as api:
        for path in (
            "Report.pdf",
            "work/reports/2024/old report",
            "work/reports/plan",
            "workshop/REPORT",
            "odd/Straße",
            "odd/9%h_a+b &#.*",
        ):
            api.store(path)
        yield api


def test_a_cursor_carries_a_search_across_pages(home):
    expected = ["work/reports/2024/old report", "workshop/REPORT", "Report.pdf", "work/reports"]
    assert found(home, "report") == found(home, "report", limit=1) == expected


def test_a_match_is_described_as_in_its_listing(home):
    for name, item in zip(["2024", "plan"], next(pages(home, "folders/work/reports")), strict=True):
        assert next(pages(home, "search", q=name)) == [item | {"path": f"work/reports/{name}"}]


@pytest.mark.parametrize("path", ["work", "/work", "work/"])
def test_a_path_narrows_the_search_to_what_is_under_it(home, path):
    assert found(home, "report", path=path) == ["work/reports/2024/old report", "work/reports"]
    assert found(home, "work", path=path) == []


def test_bad_requests_are_refused(home):
    for params, code in [
        ({"q": ""}, "invalid_request"),
        ({"q": "a", "cursor": "YQ"}, "invalid_request"),
        ({"q": "a", "path": "work/.."}, "invalid_name"),
        ({"q": "a", "path": "missing"}, "not_found"),
        ({"q": "a", "path": "Report.pdf"}, "not_found"),
    ]:
        assert problem(home.get("search", params=params))[1] == code


def test_without_words_everything_under_the_folder_is_found(api):
    for path in ("top/b", "top/d/a", "other"):
        api.store(path)
    listed = pages(api, "search", path="top", limit=2)
    assert [item["path"] for page in listed for item in page] == ["top/d/a", "top/b", "top/d"]


def test_any_text_can_be_sent_as_the_query(home):
    assert (found(home, "ß"), found(home, "%h_a+b &#")) == (["odd/Straße"], ["odd/9%h_a+b &#.*"])
    assert found(home, "\0") == found(home, "x" * 5000) == []


def test_a_stranger_can_not_search(shared_site):
    with shared_site.client() as stranger:
        assert problem(stranger.get("search", params={"q": "report"}))[0] == 401
