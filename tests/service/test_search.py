import unicodedata

import pytest

from tests import crowd
from tests.service.listings import pages, set_sealed_name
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
            "odd/Café",
            "odd/cafe",
            "odd/ΟΔΟΣ",
            "odd/ǰ",
            "odd/9%h_a+b &#.*",
        ):
            api.store(path)
        yield api


def test_files_and_folders_are_found_at_any_depth(home):
    expected = ["work/reports/2024/old report", "workshop/REPORT", "Report.pdf", "work/reports"]
    assert found(home, "report") == found(home, "report", limit=1) == expected


def test_a_match_is_described_as_in_its_listing(home):
    for name, item in zip(["2024", "plan"], next(pages(home, "folders/work/reports")), strict=True):
        assert next(pages(home, "search", q=name)) == [item | {"path": f"work/reports/{name}"}]


@pytest.mark.parametrize("path", ["work", "/work", "work/"])
def test_a_path_narrows_the_search_to_what_is_under_it(home, path):
    assert found(home, "report", path=path) == ["work/reports/2024/old report", "work/reports"]
    assert found(home, "work", path=path) == []


@pytest.mark.parametrize(
    ("q", "name"),
    [
        ("STRASSE", "Straße"),
        ("ß", "Straße"),
        ("FÉ", "Café"),
        (unicodedata.normalize("NFD", "fé"), "Café"),
        ("fe", "cafe"),
        ("δος", "ΟΔΟΣ"),
        ("J\N{COMBINING CARON}", "ǰ"),
        *[(q, "9%h_a+b &#.*") for q in ("%", "_", "+b &#", ".*")],
    ],
)
def test_case_and_normal_form_are_ignored_and_nothing_else(home, q, name):
    assert found(home, q) == [f"odd/{name}"]


@pytest.mark.parametrize("q", ["nothing", "work/reports", "\0", "cafe\0caf", "j", "x" * 5000])
def test_a_match_lies_within_one_name(home, q):
    assert found(home, q) == []


def test_bad_requests_are_refused(home):
    for params, code in [
        ({}, "invalid_request"),
        ({"q": ""}, "invalid_request"),
        ({"q": "a", "cursor": "YQ"}, "invalid_request"),
        ({"q": "a", "path": "work/.."}, "invalid_name"),
        ({"q": "a", "path": "missing"}, "not_found"),
        ({"q": "a", "path": "Report.pdf"}, "not_found"),
    ]:
        assert problem(home.get("search", params=params))[1] == code


def test_only_the_callers_own_files_are_found(shared_site, home, api):
    assert found(home, "report")
    assert found(api, "report") == []
    with shared_site.client() as stranger:
        assert problem(stranger.get("search", params={"q": "report"}))[0] == 401


def test_a_search_follows_moves_and_leaves_out_the_trash(api):
    api.store("a/b/note")
    loose = api.store("note 2")["id"]
    assert found(api, "note") == ["a/b/note", "note 2"]
    api.move("a", "c").raise_for_status()
    assert found(api, "note") == ["c/b/note", "note 2"]
    api.delete("folders/c/b").raise_for_status()
    api.delete("files/note 2").raise_for_status()
    assert found(api, "note") == []
    api.post(f"trash/{loose}/restore").raise_for_status()
    assert found(api, "note") == ["note 2"]


def test_equal_names_come_once_while_the_tree_changes(api):
    paths = [f"d{number}/same" for number in range(7)]
    for path in paths:
        api.store(path)
    seen = []
    for page in pages(api, "search", q="same", limit=2):
        seen += [item["path"] for item in page]
        api.delete(f"files/{seen[-1]}").raise_for_status()
        api.store(f"a same {len(seen)}")
    assert sorted(seen) == paths


def test_a_damaged_name_hides_nothing_beside_or_under_it(shared_site, api):
    api.store("broken/note")
    api.store("note 2")
    folder_id = api.get("folders").json()["items"][0]["id"]
    set_sealed_name(shared_site, folder_id, lambda old: old[:-1])
    assert found(api, "note") == [f"damaged-name-{folder_id}/note", "note 2"]


@pytest.mark.parametrize("count", [2400, pytest.param(100_000, marks=pytest.mark.long)])
def test_a_crowded_tree_is_searched_whole(shared_site, api, count):
    made = crowd.fill(shared_site, api, "d", count, subfolders=count // 20)
    assert found(api, "FILE-") == made
    assert found(api, "99.t") == [path for path in made if "99.t" in path]
