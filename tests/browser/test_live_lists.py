"""An open folder follows what others do, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests import crowd
from tests.browser.manager import (
    choose,
    dialog,
    expect_names,
    expect_selected,
    expect_uploaded,
    press,
    queue,
    row,
    select,
    upload,
)
from tests.browser.support import hide, open_app


def test_a_list_keeps_its_selection_focus_and_place_and_follows_its_folder(shared_site, api, visit):
    names = [path.split("/")[-1] for path in crowd.fill(shared_site, api, "work/shoot", 60)]
    page = visit("#/work/shoot")
    grid, chosen = page.get_by_role("grid"), row(page, names[30])
    expect(page.get_by_text("60 items")).to_be_visible()
    grid.evaluate("(grid) => grid.scrollTo(0, 1000)")
    select(page, names[30])
    place = chosen.bounding_box()

    api.post("folders/work/shoot", files=[("f", (name, b"")) for name in "abc"]).raise_for_status()
    api.move(f"work/shoot/{names[24]}", "work/shoot/z").raise_for_status()
    api.store(f"work/shoot/{names[24]}")
    expect(page.get_by_text("64 items")).to_be_visible()
    assert chosen.bounding_box() == place

    # The viewer's entry in the history lies over one with the folder's old address.
    page.keyboard.press("Enter")
    dialog(page, names[30])
    api.move("work", "done").raise_for_status()
    expect(page).to_have_url(re.compile("#/done/shoot$"))
    page.keyboard.press("Escape")
    api.store("done/shoot/zz")
    expect(page.get_by_text("65 items")).to_be_visible()
    expect(page).to_have_url(re.compile("#/done/shoot$"))
    expect(page.get_by_label("Breadcrumbs")).to_have_text("My filesdoneshoot")
    expect_selected(page, [names[30]])
    expect(grid).to_be_focused()
    assert chosen.bounding_box() == place

    api.delete("folders/done").raise_for_status()
    expect(page.get_by_text("There is no such folder")).to_be_visible()
    api.post(f"trash/{api.get('trash').json()['items'][0]['id']}/restore").raise_for_status()
    expect(page.get_by_text("65 items")).to_be_visible()


def test_a_hidden_tab_holds_no_connection_and_catches_up_past_an_expired_cursor(api, page, visit):
    api.store("a")
    with page.expect_request(re.compile("changes.*wait=")):
        visit()
    with page.expect_event("requestfailed", lambda request: "changes" in request.url):
        hide(page)
    api.store("b")
    another_mounts = re.compile("cursor=[0-9a-f]{8}")
    page.route(
        another_mounts,
        lambda to: to.continue_(url=another_mounts.sub("cursor=00000000", to.request.url)),
        times=1,
    )
    expect_names(page, ["a"])
    with page.expect_response(lambda reply: reply.status == 410):
        hide(page, False)
    expect_names(page, ["a", "b"])

    page.evaluate("document.hasFocus = () => false")
    with page.expect_request(lambda sent: "changes" in sent.url and "wait=" not in sent.url):
        page.evaluate("dispatchEvent(new Event('blur'))")
    api.store("c")
    expect_names(page, ["a", "b", "c"])


def test_a_shared_folder_is_marked_and_used_and_its_rights_are_followed(shared_site, api, page):
    with shared_site.new_client() as owner:
        for path in ("jobs/wedding/a", "jobs/wedding/best/b"):
            owner.store(path)
        share = {"path": "jobs/wedding", "account": api.name}
        grant = owner.post("grants", json=share).raise_for_status().json()["id"]
        api.store("mine/c")
        api.post("grants", json={"path": "mine", "account": owner.name}).raise_for_status()
        api.post("shares", json={"path": "mine"}).raise_for_status()
        open_app(page, shared_site, api)
        for mark in ("Shared with colleagues", "Has a link"):
            expect(row(page, "mine").get_by_role("img", name=mark)).to_be_visible()

        page.goto(f"{shared_site.url}/#shared/{grant}/")
        expect(page.get_by_text("You can only read this folder.")).to_be_visible()
        owner.post("grants", json=share | {"role": "write"}).raise_for_status()
        expect(page.get_by_role("button", name="New folder")).to_be_visible()
        press(row(page, "a"), "Actions")
        expect(page.get_by_role("menuitem", name="Share")).to_have_count(0)
        page.get_by_role("menuitem", name="Move").click()
        expect(dialog(page, "Move “a”")).to_contain_text("Only its owner can move items out")
        press(page, "best")
        press(page, "Move here")
        expect_names(page, ["best"])
        choose(page, "best", "Delete")
        expect_names(page, [])

        page.get_by_role("link", name="Trash").click()
        page.get_by_label("Trash of").select_option(label=f"wedding (from {owner.name})")
        expect(page.get_by_text("Only its owner can delete them for good.")).to_be_visible()
        press(page, "Restore best")
        press(page, "Show")
        expect_selected(page, ["best"])
        owner.delete(f"grants/{grant}").raise_for_status()
        page.evaluate("dispatchEvent(new Event('focus'))")
        expect(page.get_by_text("It is no longer shared with you")).to_be_visible()


@pytest.mark.parametrize("count", [8, pytest.param(400, marks=pytest.mark.long)])
def test_a_list_and_small_uploads_outlive_a_restart(site, page, count):
    with site.start().new_client() as api:
        api.store("before")
        open_app(page, site, api)
        expect_names(page, ["before"])
        files = {f"{number}.txt": b"%d" % number for number in range(count)}
        if count > 8:
            upload(page, files)
            expect(row(page, "0.txt")).to_be_visible()
        site.stop(kill=True)
        if count == 8:
            upload(page, files)
        expect(queue(page)).to_contain_text("Trying again")
        site.start()
        expect_uploaded(page, count)
        assert {name: api.fetch(name) for name in api.names()} == files | {"before": b"x"}
        api.put("folders/after").raise_for_status()
        expect(row(page, "after")).to_be_visible()


def test_others_changes_divert_no_drag_no_repeated_upload_and_no_open_folder(api, visit):
    for path in ("new/private/a", "new/secret", "live/b"):
        api.store(path)
    page = visit("#/new")
    expect_names(page, ["private", "secret"])
    place = row(page, "private").bounding_box()
    x, y = place["x"] + place["width"] / 2, place["y"] + place["height"] / 2
    row(page, "secret").locator(".modified").hover()
    page.mouse.down()
    page.mouse.move(x, y, steps=3)
    with page.expect_request_finished(lambda sent: "folders/new" in sent.url):
        api.store("new/everyone/c", b"old")
    page.mouse.move(x + 1, y, steps=3)
    page.mouse.up()
    expect_names(page, ["everyone", "private"])
    assert api.names("new/private") == ["a", "secret"]

    def lose_reply(route):
        route.fetch()
        api.store("new/everyone/c", b"newer")
        route.abort()

    row(page, "everyone").get_by_role("link").click()
    expect_names(page, ["c"])
    page.route(re.compile("files/new/everyone/c.*item_id"), lose_reply, times=1)
    upload(page, {"c": b"mine", "d": b""})
    dialog(page, "That name is taken").get_by_label("Do the same").check()
    press(page, "Replace")
    expect(page.get_by_text("It has been changed since you chose")).to_be_visible()
    press(page, "Skip")
    assert api.fetch("new/everyone/c") == b"newer"
    expect_names(page, ["c", "d"])

    # Were these two moves followed a second time, they would lead to "old".
    hide(page)
    api.move("live", "old").raise_for_status()
    api.move("new/everyone", "live").raise_for_status()
    api.store("live/e")
    page.route("**/folders/live?*", lambda route: route.abort(), times=1)
    hide(page, False)
    expect_names(page, ["c", "d", "e"])
