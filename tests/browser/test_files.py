"""The file manager, in Chromium."""

import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests import crowd
from tests.browser.looks import line
from tests.browser.manager import (
    choose,
    dialog,
    download,
    expect_names,
    expect_selected,
    expect_uploaded,
    press,
    row,
    saved,
    select,
    unzipped,
    upload,
)
from tests.browser.support import PHONE, check_accessibility, check_fits, keep_hidden, open_app


def store_all(api, *paths, **params):
    for path in paths:
        api.store(path, path.encode(), **params)


def test_browsing_sorting_and_searching(api, visit):
    api.store("b.txt", b"123", modified_at="2020-01-01T00:00:00Z")
    api.store("a.txt", b"12", modified_at="2022-01-01T00:00:00Z")
    api.store("c.txt", b"1", modified_at="2021-01-01T00:00:00Z")
    store_all(api, "work/2026/Report.txt", "work/report.old")
    page = visit()
    expect_names(page, ["work", "a.txt", "b.txt", "c.txt"])
    check_accessibility(page)
    for column, order in [("Size", "bac"), ("Size", "cab"), ("Modified", "acb"), ("Name", "abc")]:
        press(page, column)
        expect_names(page, ["work", *(f"{letter}.txt" for letter in order)])

    page.get_by_role("searchbox").fill("REPORT")
    expect(page.get_by_text("2 results")).to_be_visible()
    row(page, "Report.txt").get_by_role("link", name="work / 2026").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("2026")
    expect_selected(page, ["Report.txt"])
    page.get_by_label("Breadcrumbs").get_by_role("link", name="work").click()
    expect_names(page, ["2026", "report.old"])
    page.get_by_role("searchbox").fill("a.txt")
    expect(page.get_by_text("Nothing found")).to_be_visible()
    page.go_back()
    expect_names(page, ["Report.txt"])


def test_selecting_zipping_deleting_and_undoing(api, visit):
    store_all(api, "a", "b", "c", "d", "dir/inner")
    page = visit()
    select(page, "a")
    select(page, "c", "Shift")
    expect_selected(page, ["a", "b", "c"])
    select(page, "b", "ControlOrMeta")
    row(page, "dir").get_by_role("checkbox").check()
    expect_selected(page, ["dir", "a", "c"])
    archive = saved(page, lambda: press(page, "Download"))
    assert unzipped(archive) == {"a": b"a", "c": b"c", "dir/inner": b"dir/inner"}

    press(page, "Delete")
    expect_names(page, ["b", "d"])
    assert api.names() == ["b", "d"]
    press(page, "Undo")
    expect_names(page, ["dir", "a", "b", "c", "d"])
    assert api.fetch("dir/inner") == b"dir/inner"
    page.get_by_label("Select all").check()
    expect(page.get_by_text("5 selected")).to_be_visible()
    row(page, "dir").locator(".modified").dblclick()
    expect_names(page, ["inner"])


def test_making_renaming_moving_and_copying(api, visit):
    store_all(api, "a.txt", "b.txt", "old/b.txt")
    page = visit()
    press(page, "New folder")
    naming = dialog(page, "New folder")
    for name, why in [("old", "has that name"), ("x/y", "slash"), ("..", "can't be")]:
        naming.get_by_label("Name").fill(name)
        press(naming, "Create")
        expect(naming.get_by_role("alert")).to_contain_text(why)
    naming.get_by_label("Name").fill("new")
    press(naming, "Create")
    expect_selected(page, ["new"])

    choose(page, "a.txt", "Rename")
    dialog(page, "Rename")
    page.keyboard.type("c\n")
    expect_names(page, ["new", "old", "b.txt", "c.txt"])
    choose(page, "c.txt", "Copy")
    press(page, "Copy here")
    expect_names(page, ["new", "old", "b.txt", "c (2).txt", "c.txt"])

    choose(page, "b.txt", "Move")
    picker = dialog(page, "Move “b.txt”", check=True)
    press(picker, "old")
    press(picker, "Move here")
    press(dialog(page, "That name is taken"), "Replace")
    expect(row(page, "b.txt")).to_have_count(0)
    assert api.fetch("old/b.txt") == b"b.txt"

    row(page, "c.txt").drag_to(row(page, "new"))
    expect(row(page, "c.txt")).to_have_count(0)
    assert api.fetch("new/c.txt") == b"a.txt"
    press(page, "Undo")
    expect(row(page, "c.txt")).to_be_visible()


def test_the_keyboard_alone(api, visit):
    store_all(api, "dir/a", "dir/b", "dir/c", "z")
    page = visit()
    expect_names(page, ["dir", "z"])

    def keys(*names):
        for name in names:
            page.keyboard.press(name)

    keys("Tab", "Tab", "Tab")
    expect(page.get_by_role("link", name="My files")).to_be_focused()
    keys("Shift+Tab", "Shift+Tab", "Enter")
    expect(page.get_by_role("main")).to_be_focused()
    keys("/", "ArrowDown", "ArrowDown", "Enter")
    expect_names(page, ["a", "b", "c"])
    keys("End", "Shift+ArrowUp")
    expect_selected(page, ["b", "c"])
    keys("Control+Home", "Space")
    expect_selected(page, ["a", "b", "c"])
    keys("Escape", "ArrowDown", "Delete")
    expect_names(page, ["a", "c"])
    keys("Control+z")
    expect_names(page, ["a", "b", "c"])
    keys("Home", "F2", "d", "Enter")
    expect_selected(page, ["d"])
    keys("Shift+F10")
    expect(page.get_by_role("menuitem", name="Preview")).to_be_focused()
    check_accessibility(page)
    keys("Enter")
    expect(dialog(page, "d")).to_contain_text("dir/a")
    keys("Escape")
    expect(page.get_by_role("grid")).to_be_focused()
    keys("Backspace")
    expect_selected(page, ["dir"])
    keys("Control+a")
    expect_selected(page, ["dir", "z"])


def test_names_stay_exact_and_never_run(api, visit):
    folder = "f#?%41 &"
    api.put(f"folders/{quote(folder)}").raise_for_status()
    tag = "<img src=x onerror=alert(1)>"
    names = ["a#b", "a&b", "a+b", "a b", "9%h", "a?b", "..\\x", tag]
    page = visit()
    page.get_by_role("link", name=folder).click()
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text(folder)
    upload(page, {name: name.encode() for name in names})
    expect_uploaded(page, len(names))
    assert sorted(api.names(folder)) == sorted(names)
    expect_names(page, api.names(folder))
    assert download(page, "9%h").path().read_bytes() == b"9%h"

    page.get_by_label("Select all").click()
    select(page, "..\\x", "ControlOrMeta")
    archive = saved(page, lambda: press(page, "Download"))
    assert set(unzipped(archive).values()) == {name.encode() for name in names} - {b"..\\x"}
    select(page, tag)
    press(page, "Details")
    expect(page.get_by_role("complementary").get_by_role("heading", name=tag)).to_be_visible()
    press(page, "Rename")
    page.get_by_role("textbox", name="Name").fill(f"{tag}#+%2F")
    page.keyboard.press("Enter")
    expect_selected(page, [f"{tag}#+%2F"])
    assert api.fetch(f"{folder}/{tag}#+%2F") == tag.encode()


def test_versions_and_links_in_the_details(shared_site, api, visit):
    api.store("dir/plan", b"first", cipher="3des")
    api.store("dir/plan", b"second")
    page = visit("#/dir")
    choose(page, "plan", "Details")
    sealing, links, versions = (
        page.get_by_role("region", name=name) for name in ("Encryption", "Links", "Versions")
    )
    expect(sealing).to_contain_text("aes-256-gcm Sealed byCPU 100%")
    old = versions.get_by_role("listitem").last
    expect(old).to_contain_text(f"5 B · {api.name}")
    assert saved(page, lambda: press(old, "Download this version")).path().read_bytes() == b"first"
    press(old, "Restore this version")
    expect(sealing).to_contain_text("3des legacy")
    assert api.fetch("dir/plan") == b"first"
    press(old, "Delete this version")
    press(dialog(page, "Delete this version?"), "Delete")
    expect(versions.get_by_role("listitem")).to_have_count(1)

    press(links, "Create link")
    form = dialog(page, "Share “plan”", check=True)
    form.get_by_label("Last day").fill("2999-01-31")
    form.get_by_label("Password").fill("open sesame")
    form.get_by_label("Download limit").fill("3")
    press(form, "Create link")
    address = dialog(page, "The link is ready").get_by_role("textbox").input_value()
    press(page, "Close")
    expect(links).to_contain_text("0 of 3 downloads · until 31 Jan 2999 · password")
    check_accessibility(page)
    [link] = api.get("shares").json()["items"]
    assert link["url"] == address
    with shared_site.client(auth=("", "open sesame")) as stranger:
        assert stranger.get(link["download_url"]).content == b"first"
        press(links, "Revoke link")
        press(dialog(page, "Revoke this link?"), "Revoke")
        expect(links.get_by_role("listitem")).to_have_count(0)
        assert stranger.get(link["download_url"]).status_code == 404

    press(page, "Select nothing")
    press(links, "Create link")
    page.get_by_label("Kind of link").select_option("drop")
    page.get_by_label("Upload limit").fill("5 MiB")
    press(dialog(page, "Share “dir”"), "Create link")
    press(page, "Close")
    expect(links).to_contain_text("Drop link0 B of 5 MiB received")


def test_a_reader_is_offered_only_what_a_reader_can_do(shared_site, api, visit):
    team = f"team of {api.name}"
    with shared_site.new_client(admin=True) as admin:
        admin.post("teams", json={"name": team}).raise_for_status()
        for name, role in [(admin.name, "write"), (api.name, "read")]:
            admin.put(f"teams/{team}/members/{name}", json={"role": role}).raise_for_status()
        store_all(admin, "rules", "rules", "minutes", space=team)
        admin.delete("files/minutes", params={"space": team}).raise_for_status()
    page = visit()
    page.get_by_role("link", name=team).click()
    expect(page.get_by_text("You can only read this folder.")).to_be_visible()
    expect(page.get_by_role("button", name=re.compile("Upload|New folder"))).to_have_count(0)
    expect(page.get_by_role("link", name="Administration")).to_have_count(0)
    press(row(page, "rules"), "Actions")
    expect(page.get_by_role("menuitem")).to_have_text(["Preview", "Download", "Copy", "Details"])
    page.get_by_role("menuitem", name="Details").click()
    details = page.get_by_role("complementary")
    expect(details.get_by_role("listitem")).to_contain_text([admin.name, admin.name])
    expect(details.get_by_role("button", name=re.compile("Restore|Delete|link"))).to_have_count(0)
    press(page, "Copy")
    press(page, "Copy here")
    expect(page.get_by_text("Copied “rules” to My files.")).to_be_visible()
    assert api.fetch("rules") == b"rules"
    page.get_by_role("link", name="Trash").click()
    page.get_by_label("Trash of").select_option(label=team)
    expect(line(page, "minutes")).to_be_visible()
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)


def test_what_cannot_be_shown_says_why(api, page, visit):
    store_all(api, "dir/a")
    keep_hidden(page)
    visit("#/gone")
    expect(page.get_by_text("There is no such folder")).to_be_visible()
    page.get_by_role("link", name="Go to the top").click()
    expect_names(page, ["dir"])
    page.context.set_offline(True)
    page.get_by_role("link", name="dir").click()
    expect(page.get_by_role("alert")).to_contain_text("The connection to the server failed.")
    page.context.set_offline(False)
    press(page, "Try again")
    expect_names(page, ["a"])
    page.evaluate("location.hash = 'team/0/'")
    expect(page.get_by_text("you are not one of its members")).to_be_visible()
    page.context.clear_cookies()
    page.get_by_role("link", name="Go to my files").click()
    press(page.get_by_role("main"), "Sign in")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_undo_does_not_reach_past_a_move_that_replaced_something(api, visit):
    store_all(api, "a", "b", "dir/b")
    page = visit()
    choose(page, "a", "Delete")
    expect(page.get_by_role("button", name="Undo")).to_be_visible()
    row(page, "b").drag_to(row(page, "dir"))
    press(dialog(page, "That name is taken"), "Replace")
    expect_names(page, ["dir"])
    sent = []
    page.on("request", lambda request: sent.append(request.method))
    page.get_by_role("grid").press("Control+z")
    page.get_by_role("link", name="dir").click()
    expect_names(page, ["b"])
    assert "POST" not in sent
    assert api.names() == ["dir"]


def test_a_refusal_is_shown_though_its_dialog_was_closed(api, visit):
    store_all(api, "a", "b")
    page, held = visit(), []
    page.route("**/move?*", lambda route: held.append(route))
    choose(page, "a", "Rename")
    naming = dialog(page, "Rename")
    with page.expect_request("**/move?*"):
        page.keyboard.type("b\n")
    press(naming, "Cancel")
    expect(naming).to_have_count(0)
    held[0].continue_()
    expect(page.get_by_role("alert")).to_contain_text("has that name already")


def test_paging_goes_on_after_a_failure_and_a_refresh(shared_site, api, page, visit):
    crowd.fill(shared_site, api, "", 201)
    keep_hidden(page)
    visit()
    expect(page.get_by_text("200 items so far")).to_be_visible()
    page.context.set_offline(True)
    grid = page.get_by_role("grid")
    grid.evaluate("(grid) => grid.scrollTo(0, grid.scrollHeight / 2)")
    expect(page.get_by_text("The list may be out of date or incomplete.")).to_be_visible()
    page.context.set_offline(False)
    press(page, "More")
    page.get_by_role("menuitem", name="Refresh").click()
    expect(page.get_by_text("201 items", exact=True)).to_be_visible()


def test_on_a_phone_in_the_dark(shared_site, api, new_page):
    name = "a long name " * 20 + ".txt"
    api.store(f"{'deep ' * 20}one/{name}", b"words", cipher="seal")
    page = new_page(viewport=PHONE, has_touch=True, is_mobile=True, color_scheme="dark")
    open_app(page, shared_site, api)
    page.get_by_role("row", name="deep").tap()
    row(page, name).get_by_role("checkbox").tap()
    expect(page.get_by_text("1 selected")).to_be_visible()
    check_fits(page)
    check_accessibility(page)

    body = page.locator("body")
    expect(body).to_have_css("background-color", "rgb(16, 21, 27)")
    expect(page.get_by_role("link", name="Trash")).to_be_hidden()
    press(page, "Menu")
    press(page, "Theme")
    page.get_by_role("menuitem", name="Light").tap()
    page.get_by_label("Main").get_by_role("link", name="My files").tap()
    expect(page.get_by_role("link", name="Trash")).to_be_hidden()
    page.reload()
    expect(body).to_have_css("background-color", "rgb(244, 246, 249)")


@pytest.mark.parametrize("count", [1500, pytest.param(100_000, marks=pytest.mark.long)])
def test_a_crowded_folder_is_paged_and_only_rows_in_sight_exist(shared_site, api, visit, count):
    names = crowd.fill(shared_site, api, "", count)
    page = visit()
    expect(row(page, names[0])).to_be_visible()
    expect(page.get_by_text("200 items so far")).to_be_visible()
    grid = page.get_by_role("grid")
    grid.evaluate("(grid) => grid.scrollTo(0, grid.scrollHeight)")
    expect(page.get_by_text("1,200 items so far")).to_be_visible()

    grid.press("End")
    expect(row(page, names[-1])).to_be_in_viewport(timeout=300_000)
    grid.press("Control+a")
    expect(page.get_by_text(f"{count:,} selected")).to_be_visible()
    grid.evaluate("(grid) => grid.scrollTo(0, grid.scrollHeight / 2)")
    expect(row(page, names[count // 2 + 3])).to_be_in_viewport()
    assert page.get_by_role("row").count() < 50

    # In processor time, which a busy machine doesn't stretch.
    debugger = page.context.new_cdp_session(page)
    debugger.send("Performance.enable", {"timeDomain": "threadTicks"})
    for _ in range(20):
        page.keyboard.press("PageUp")
    expect(page.get_by_text("1 selected")).to_be_visible()
    spent = {m["name"]: m["value"] for m in debugger.send("Performance.getMetrics")["metrics"]}
    print(f"{1000 * spent['TaskDuration'] / 20:.0f} ms a key among {count} files")
    assert 0 < spent["TaskDuration"] / 20 < 0.2
