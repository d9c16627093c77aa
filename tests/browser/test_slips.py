"""Slips and bad luck in the file manager end well, or in a plain reason. In Chromium."""

from playwright.sync_api import expect

from tests.browser.looks import answer
from tests.browser.manager import (
    choose,
    dialog,
    expect_names,
    expect_uploaded,
    press,
    queue,
    row,
    saved,
    unzipped,
    upload,
)
from tests.browser.support import keep_hidden, open_app
from tests.site import PASSWORD


def test_names_undo_and_a_search_across_folders(api, visit):
    for path in ("scan10", "scan2", "old/Résumé 1", "new/resume 2", "  "):
        api.store(path, path.encode())
    page = visit()
    expect_names(page, ["new", "old", "␣␣", "scan2", "scan10"])
    row(page, "scan10").drag_to(row(page, "old"))
    expect(page.get_by_text("Moved “scan10” to old.")).to_be_visible()
    choose(page, "scan2", "Rename")
    expect(answer(page, "Rename", Name="  ")).to_contain_text("A name needs more than spaces.")
    answer(page, "Rename", Name=" renamed ")
    expect(row(page, "renamed")).to_have_attribute("aria-selected", "true")
    assert api.fetch("renamed") == b"scan2"
    page.get_by_role("grid").press("Control+z")
    expect_names(page, ["new", "old", "␣␣", "scan2"])
    page.keyboard.press("Control+z")
    expect(page.get_by_text("There is nothing to undo.")).to_be_visible()

    page.get_by_role("searchbox").fill("resume")
    expect(page.get_by_text("2 results")).to_be_visible()
    page.get_by_label("Select all").click()
    archive = saved(page, lambda: press(page, "Download"))
    assert unzipped(archive) == {
        "Résumé 1": b"old/R\xc3\xa9sum\xc3\xa9 1",
        "resume 2": b"new/resume 2",
    }


def test_an_upload_meets_the_other_kind_of_item_or_loses_its_reply(api, visit, tmp_path):
    api.store("notes/kept")
    api.store("trip")
    (tmp_path / "trip").mkdir()
    for name in "abcd":
        (tmp_path / "trip" / name).write_text(name)
    page = visit()
    upload(page, {"notes": b"a file"})
    expect(dialog(page, "That name is taken")).to_contain_text("It is a folder")
    press(page, "Keep both")
    expect_uploaded(page, 1)
    upload(page, tmp_path / "trip", "Upload a folder")
    press(dialog(page, "That name is taken"), "Keep both")
    expect_uploaded(page, 4)
    assert (api.fetch("notes (2)"), api.names("trip (2)")) == (b"a file", list("abcd"))

    page.route("**/files/once?*", lambda route: (route.fetch(), route.abort()), times=1)
    upload(page, {"once": b"once"})
    expect_uploaded(page, 1)
    assert api.names() == ["notes", "notes (2)", "once", "trip", "trip (2)"]


def test_a_tab_outlives_its_session_and_says_why_a_file_cannot_be_had(shared_site, page):
    def sign_in(client):
        credentials = {"name": client.name, "password": PASSWORD}
        assert page.request.post(f"{shared_site.url}/api/v1/session", data=credentials).ok

    with shared_site.new_client(quota=2048) as api, shared_site.new_client() as other:
        for name in ("a.png", "b.pdf", "c.mp4"):
            api.store(name)
        keep_hidden(page)
        open_app(page, shared_site, api)
        expect_names(page, ["a.png", "b.pdf", "c.mp4"])
        api.delete("files/a.png").raise_for_status()
        page.get_by_role("link", name="a.png").click()
        expect(dialog(page, "a.png")).to_contain_text("There is no file")
        press(page, "Close")

        sign_in(api)
        upload(page, {"large": bytes(3000)})
        expect(queue(page)).to_contain_text("This would pass the quota of 2.0 KiB.")
        press(queue(page), "Close")
        expect_names(page, ["b.pdf", "c.mp4"])

        page.context.clear_cookies()
        page.get_by_role("link", name="b.pdf").click()
        for name in ("b.pdf", "c.mp4"):
            expect(dialog(page, name)).to_contain_text("You are signed out.")
            press(page, "Next")
        press(page, "Close")
        press(page, "More")
        page.get_by_role("menuitem", name="Download as a zip").click()
        expect(page.get_by_role("alert").first).to_contain_text("You are signed out.")

        sign_in(other)
        press(page, "New folder")
        expect(answer(page, "Create", Name="new")).to_contain_text("nothing was changed")
        assert (other.names(), api.names()) == ([], ["b.pdf", "c.mp4"])


def test_the_click_that_ends_a_right_click_in_webkit_opens_nothing(visit, api):
    api.store("folder/f")
    page = visit()
    name = page.get_by_role("link", name="folder", exact=True)
    name.click(button="right")
    name.dispatch_event("click")
    page.get_by_role("menuitem", name="Rename").click()
    expect(page.get_by_role("dialog", name="Rename")).to_be_visible()
    assert "folder" not in page.url
