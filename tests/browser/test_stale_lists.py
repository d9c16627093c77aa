"""The app acts on what it showed, on all of it, or says that it has changed."""

import re

import pytest
from playwright.sync_api import expect

from tests import crowd
from tests.browser.looks import answer, line, shorten_listings
from tests.browser.manager import choose, dialog, expect_names, press, row, upload
from tests.browser.support import keep_hidden

OUT_OF_DATE = "The list was out of date"
LONG = pytest.mark.long


@pytest.fixture(autouse=True)
def _without_the_change_feed(page):
    keep_hidden(page)


def swap(api, path, inner="", to="moved"):
    """Another item takes the name."""
    api.move(path, to).raise_for_status()
    api.store(path + inner, b"private")


def everything(api):
    return [api.get(route).json() for route in ("search?q=a", "search?q=e", "trash", "shares")]


def pick_dir(page, action):
    press(page.get_by_role("dialog"), "dir")
    press(page, action)


STEPS = {
    "Delete": lambda page: None,
    "Download": lambda page: None,
    "Details": lambda page: None,
    "Share": lambda page: press(page, "Create link"),
    "Rename": lambda page: answer(page, "Rename", Name="renamed"),
    "Move": lambda page: pick_dir(page, "Move here"),
    "Copy": lambda page: pick_dir(page, "Copy here"),
}


def expect_refusal(page):
    """It is said in a dialog or a toast, which is then closed."""
    expect(page.get_by_role("alert")).to_contain_text(OUT_OF_DATE)
    page.get_by_role("button", name=re.compile("^(Cancel|Dismiss)$")).click()


def test_a_command_on_a_stale_row_leaves_the_other_item_alone(api, visit):
    api.put("folders/dir").raise_for_status()
    cases = [*((command, "") for command in STEPS), ("Delete", "/a"), ("Share", "/a")]
    cases.sort(key=lambda case: case[0] == "Details")
    for number, (_, inner) in enumerate(cases):
        api.store(f"a{number}{inner}", b"shown")
    page = visit()
    page.set_viewport_size({"width": 1280, "height": 1100})
    expect(row(page, "dir")).to_be_visible()
    for number, (command, inner) in enumerate(cases):
        swap(api, f"a{number}", inner, f"moved{number}")
        before = everything(api)
        choose(page, f"a{number}", command)
        STEPS[command](page)
        if command != "Details":  # Its panel follows the list, which is loaded again at once.
            expect_refusal(page)
        expect(row(page, f"moved{number}")).to_be_visible()
        assert everything(api) == before, command


def test_the_open_folder_is_not_taken_for_another_of_its_name(api, visit):
    api.store("dir/0")
    page = visit("#/dir")
    for number, deed in enumerate(["share", "upload", "new folder"]):
        expect_names(page, [str(number)])
        swap(api, "dir", f"/{number + 1}", f"moved{number}")
        before = everything(api)
        if deed == "share":
            press(page, "More")
            page.get_by_role("menuitem", name="Share").click()
            press(page, "Create link")
        elif deed == "upload":
            upload(page, {"a": b"a"})
        else:
            press(page, "New folder")
            answer(page, "Create", Name="a")
        expect_refusal(page)
        assert everything(api) == before, deed


def test_nothing_is_dropped_into_or_taken_back_from_another_item(api, visit):
    for path in ("a", "b", "dir/x"):
        api.store(path)
    page = visit()
    expect_names(page, ["dir", "a", "b"])
    swap(api, "dir", "/public")
    row(page, "a").drag_to(row(page, "dir"))
    expect(page.get_by_role("alert")).to_contain_text(OUT_OF_DATE)
    expect_names(page, ["dir", "moved", "a", "b"])

    row(page, "b").drag_to(row(page, "dir"))
    expect_names(page, ["dir", "moved", "a"])
    api.delete("files/dir/b").raise_for_status()
    api.store("dir/b", b"another")
    press(page, "Undo")
    expect(page.get_by_text("Putting back “b” failed.")).to_be_visible()
    assert api.names("dir") == ["b", "public"]


def test_a_batch_that_fails_in_part_says_how_much_was_done(api, visit):
    for path in "abc":
        api.store(path)
    page = visit()
    expect_names(page, ["a", "b", "c"])
    page.get_by_label("Select all").check()
    expect(page.get_by_text("3 selected")).to_be_visible()
    swap(api, "b")
    press(page, "Delete")
    expect(page.get_by_role("alert")).to_contain_text("Deleting “b” failed.")
    expect(page.get_by_text("Moved 2 of 3 items to the trash.")).to_be_visible()


@pytest.mark.parametrize(
    ("command", "inner", "action", "outcome", "fate", "served"),
    [
        pytest.param(
            "Copy",
            "",
            "Replace",
            "as an old version",
            "give out the new content",
            b"new",
            marks=LONG,
        ),
        ("Copy", "/f", "Merge", "The other files stay", "give out the new content", b"new"),
        ("Move", "", "Replace", "trash with its versions", "will stop working", None),
        pytest.param(
            "Move",
            "/f",
            "Replace",
            "trash with all that is in it",
            "will stop working",
            None,
            marks=LONG,
        ),
    ],
)
def test_replace_does_what_its_dialog_says(
    api, visit, command, inner, action, outcome, fate, served
):
    api.store(f"a{inner}", b"new")
    api.store(f"dir/a{inner}", b"old")
    link = api.post("shares", json={"path": f"dir/a{inner}"}).json()["download_url"]
    page = visit()
    choose(page, "a", command)
    pick_dir(page, f"{command} here")
    question = dialog(page, "That name is taken", check=True)
    for words in (outcome, "1 link to it", fate):
        expect(question).to_contain_text(words)
    press(question, action)
    expect(page.get_by_text("“a” to dir.")).to_be_visible()
    reply = api.get(link)
    assert (reply.content if reply.is_success else None) == served
    assert len(api.get("trash").json()["items"]) == (command == "Move")


def test_replace_all_asks_again_at_a_link_and_replaces_only_what_it_named(api, visit):
    for path in ("a", "b", "c", "d/x", "dir/a", "dir/b", "dir/c", "dir/d"):
        api.store(path, path.encode())
    api.post("shares", json={"path": "dir/c"}).raise_for_status()
    page = visit()
    expect_names(page, ["d", "dir", "a", "b", "c"])
    page.get_by_label("Select all").check()
    row(page, "dir").get_by_role("checkbox").uncheck()
    press(page, "Copy")
    pick_dir(page, "Copy here")
    question = dialog(page, "That name is taken")
    expect(question).to_contain_text("It is a file, which a folder can't replace.")
    expect(question.get_by_role("button")).to_have_text(["Keep both", "Skip"])
    press(question, "Skip")
    expect(question).to_contain_text("dir/a is there")
    question.get_by_label("Do the same for all").check()
    press(question, "Replace")
    expect(question).to_contain_text("1 link to it")
    swap(api, "dir/c")
    press(question, "Replace")
    expect(page.get_by_text("Copied 2 of 4 items")).to_be_visible()
    assert [api.fetch(f"dir/{name}") for name in "abc"] == [b"a", b"b", b"private"]


def test_an_upload_that_replaces_names_the_links_too(api, visit):
    api.store("dir/a", b"old")
    for path in ("dir", "dir/a"):
        api.post("shares", json={"path": path}).raise_for_status()
    page = visit("#/dir")
    upload(page, {"a": b"new"})
    question = dialog(page, "That name is taken")
    expect(question).to_contain_text("1 link to it will go on working")
    expect(question).to_contain_text("It is in a shared folder")
    swap(api, "dir/a")
    press(question, "Replace")
    expect(question).not_to_contain_text("1 link to it")
    press(question, "Skip")
    expect(page.get_by_text("1 skipped")).to_be_visible()
    assert api.fetch("dir/a") == b"private"


@pytest.mark.parametrize("count", [6, pytest.param(400, marks=LONG)])
def test_select_all_restores_more_of_the_trash_than_is_on_show(
    shared_site, api, page, visit, count
):
    for path in (made := crowd.fill(shared_site, api, "", count)):
        api.delete(f"files/{path}").raise_for_status()
    shorten_listings(page, count // 2)
    visit("#trash").get_by_label("Select all").check()
    expect(page.get_by_text(f"{count} selected")).to_be_visible()
    press(page, "Restore")
    expect(page.get_by_text(f"Restored {count} items.")).to_be_visible(timeout=120_000)
    assert api.names() == made


def test_the_trash_gives_up_only_what_it_showed(api, visit):
    for name in "abcd":
        api.store(name)
    for name in "ab":
        api.delete(f"files/{name}").raise_for_status()
    page = visit("#trash")
    press(page, "Delete a for good")
    api.post(f"trash/{api.get('trash').json()['items'][1]['id']}/restore").raise_for_status()
    answer(page, "Delete for good")
    expect(page.get_by_role("alert")).to_contain_text("That is not in the trash.")
    expect(line(page, "")).to_have_count(1)
    expect(page.get_by_text("Deleted “a” for good.")).to_have_count(0)

    api.delete("files/c").raise_for_status()
    press(page, "Empty trash")
    expect(page.get_by_text("The trash has changed.")).to_be_visible()
    expect(line(page, "")).to_have_count(2)
    press(page, "Empty trash")
    dialog(page, "Empty the trash?")
    api.delete("files/d").raise_for_status()
    answer(page, "Empty trash")
    expect(page.get_by_label("Restore d")).to_be_visible()
    expect(line(page, "")).to_have_count(1)


def test_the_viewer_steps_past_the_items_that_were_fetched(shared_site, api, visit):
    made = crowd.fill(shared_site, api, "", 205)
    page = visit()
    page.get_by_role("link", name=made[0]).click()
    expect(dialog(page, made[0])).to_contain_text("1 of 200+")
    press(page, "Previous")
    expect(dialog(page, made[-1])).to_contain_text("205 of 205")
    press(page, "Next")
    dialog(page, made[0])


@LONG
def test_the_viewer_steps_through_all_2000_files(shared_site, api, visit):
    made = crowd.fill(shared_site, api, "", 2000)
    page = visit()
    page.get_by_role("link", name=made[0]).click()
    expect(dialog(page, made[0])).to_contain_text("1 of 200+")
    page.get_by_role("dialog").evaluate(
        """(viewer) => {
          for (let i = 0; i < 200; i++) {
            viewer.dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowRight"}));
          }
        }"""
    )
    expect(dialog(page, made[200])).to_contain_text("201 of 1,200+")
    page.reload()
    page.get_by_role("link", name=made[0]).click()
    press(page, "Previous")
    expect(dialog(page, made[-1])).to_contain_text("2,000 of 2,000")
    press(page, "Next")
    dialog(page, made[0])
