"""The upload queue sends small files many to a request."""

import pytest

from tests.browser.manager import dialog, expect_uploaded, press, upload


def watch_uploads(page):
    sent = []
    page.on("request", lambda each: each.method in ("PUT", "POST") and sent.append(each.method))
    return sent


def test_many_small_files_take_few_requests(api, visit, tmp_path):
    files = {f"{number % 3}/é {number}": b"%d\n" % number * number for number in range(210)}
    files["1/large"] = bytes(65537)
    for path, content in files.items():
        (tmp_path / "top" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "top" / path).write_bytes(content)
    page = visit()
    sent = watch_uploads(page)
    upload(page, tmp_path / "top", "Upload a folder")
    expect_uploaded(page, 211)
    assert sorted(sent) == ["POST", "POST", "PUT"]
    assert {path: api.fetch(f"top/{path}") for path in files} == files


def test_a_taken_name_is_asked_about_and_the_others_arrive(api, visit):
    page = visit()
    page.route("**/bundles?*", lambda route: (api.store("b", b"theirs"), route.continue_()))
    upload(page, {"a": b"1", "b": b"2", "c": b"3"})
    press(dialog(page, "That name is taken"), "Skip")
    expect_uploaded(page, 2)
    assert [api.fetch(name) for name in "abc"] == [b"1", b"theirs", b"3"]


@pytest.mark.parametrize("fault", ["lost request", "lost reply", "too large"])
def test_a_bundle_that_fails_is_stored_once(api, visit, fault):
    def fail(route):
        failed.append(fault)
        if fault == "lost reply":
            api.post("bundles", content=route.request.post_data_buffer).raise_for_status()
        return route.fulfill(status=413) if fault == "too large" else route.abort()

    page, failed = visit(), []
    page.route("**/bundles?*", fail)
    upload(page, {"a": b"1", "b": b"2"})
    expect_uploaded(page, 2)
    assert (failed, api.names(), api.used()) == ([fault], ["a", "b"], 2)
