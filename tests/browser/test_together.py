"""Sharing with a colleague, rewinding a folder, and freeing space, as a user does them."""

from playwright.sync_api import expect

from tests.browser import looks
from tests.browser.looks import HOSTILE, check_looks, line
from tests.browser.manager import choose, dialog, expect_names, expect_uploaded, press, upload
from tests.browser.support import open_app


def test_sharing_a_folder_with_a_colleague(visit, api, new_page, shared_site):
    api.store(f"clients/{HOSTILE}/a.txt")
    with shared_site.new_client() as colleague:
        page = visit("#/clients")
        choose(page, HOSTILE, "Share")
        sharing = dialog(page, f"Share “{HOSTILE}”")
        page.keyboard.press("ArrowRight")
        sharing.get_by_label("Share with").select_option(label=colleague.name)
        check_looks(page)
        press(sharing, "Share")
        expect(page.get_by_text(f"with {colleague.name}.")).to_be_visible()
        assert api.get("shares").json()["items"] == []

        theirs = open_app(new_page(), shared_site, colleague, "#shared")
        expect(line(theirs, HOSTILE)).to_contain_text(f"From {api.name}")
        check_looks(theirs)
        theirs.get_by_role("link", name=HOSTILE).click()
        expect_names(theirs, ["a.txt"])
        expect(theirs.get_by_text("You can only read this folder.")).to_be_visible()
        expect(theirs.locator("body")).not_to_contain_text("clients")

        choose(page, HOSTILE, "Share")
        page.get_by_role("dialog").get_by_label(f"What {colleague.name} can do").select_option(
            "write"
        )
        expect(page.get_by_text(f"{colleague.name} can edit now.")).to_be_visible()
        theirs.reload()
        upload(theirs, {"b.txt": b"b"})
        expect_uploaded(theirs, 1)
        assert api.names(f"clients/{HOSTILE}") == ["a.txt", "b.txt"]

        visit("#shared")
        press(page, f"Stop sharing {HOSTILE} with {colleague.name}")
        press(page.get_by_role("dialog"), "Stop sharing")
        expect(page.get_by_text("Shared by you")).to_be_hidden()
        assert len(colleague.get("spaces").json()["items"]) == 1


def test_rewinding_a_folder_and_undoing_that(visit, api, shared_site):
    for name in ("a.txt", HOSTILE, "lost.txt"):
        api.store(f"job/{name}", b"good")
    with shared_site.new_client() as colleague:
        body = {"path": "job", "account": colleague.name, "role": "write"}
        colleague.params = {"space": api.post("grants", json=body).json()["id"]}
        colleague.put_file("a.txt", b"bad").raise_for_status()
        colleague.move("a.txt", "a.locked").raise_for_status()
        colleague.move(HOSTILE, "b.locked").raise_for_status()
        colleague.put_file("ransom.txt").raise_for_status()
        colleague.delete("files/lost.txt").raise_for_status()
    api.delete("trash").raise_for_status()

    page = visit("#/job")
    press(page, "More")
    page.get_by_role("menuitem", name="Rewind").click()
    picking = dialog(page, "Rewind “job”")
    did = "added 1 item, changed 1 item, moved or renamed 2 items, and deleted 1 item"
    picking.get_by_role("radio", name=f"{colleague.name} {did}").check()
    check_looks(page)
    page.keyboard.press("Enter")
    preview = dialog(page, "Rewind “job” to")
    expect(preview.locator(".outcome li")).to_have_text(
        [
            "1 file gets its earlier content back",
            "2 items return to their earlier names or places",
            "1 newer item goes to the trash",
        ]
    )
    expect(preview.get_by_role("list", name="What can't be put back")).to_contain_text("lost.txt")
    check_looks(page)
    assert api.names("job") == ["a.locked", "b.locked", "ransom.txt"]
    press(preview, "Rewind")
    press(dialog(page, "Not everything could be put back"), "Close")
    expect_names(page, [HOSTILE, "a.txt"])
    assert api.fetch("job/a.txt") == b"good"

    press(page, "Undo")
    press(dialog(page, "Undo the rewind?"), "Undo")
    expect_names(page, ["a.locked", "b.locked", "ransom.txt"])


def test_finding_and_freeing_room_and_setting_retention(page, shared_site, admin):
    for size in (5000, 3000):
        admin.store("shoots/day 1/big.raw", bytes(size))
    admin.store(f"notes/{HOSTILE}", bytes(100))
    begun = {"Tus-Resumable": "1.0.0", "Upload-Length": "700", "Upload-Metadata": "path bmV3"}
    admin.post("uploads", headers=begun).raise_for_status()
    open_app(page, shared_site, admin).get_by_role("link", name="8.6 KiB used").click()
    largest = page.get_by_role("region", name="Largest folders")
    expect(largest.get_by_role("link")).to_have_text(["shoots", "notes"])
    check_looks(page)
    largest.get_by_role("link", name="shoots").click()
    expect(largest.get_by_role("link")).to_have_text(["day 1"])
    page.go_back()

    press(page, f"Move {HOSTILE} to the trash")
    free = page.get_by_role("region", name="Free up space")
    for label, freed, action in (
        ("Delete", "4.9 KiB", "Delete for good"),
        ("Empty", "100 B", "Empty trash"),
        ("Cancel", "700 B", "Cancel the uploads"),
    ):
        press(free, label)
        expect(page.get_by_role("dialog")).to_contain_text(f"This frees {freed}.")
        press(page.get_by_role("dialog"), action)
        expect(free.get_by_role("button", name=label)).to_have_count(0)
    assert (admin.used(), len(admin.fetch("shoots/day 1/big.raw"))) == (3000, 3000)

    page.get_by_role("link", name="Administration").click()
    press(page, f"Retention of {admin.name}")
    retention = dialog(page, f"Retention of {admin.name}")
    retention.get_by_label("Keep the trash").select_option("limit")
    check_looks(page)
    looks.answer(page, "Save", Days_in_the_trash=" 30 ")
    press(dialog(page, "Keep less than before?"), "Keep less")
    expect(page.get_by_text(f"The retention of {admin.name} is saved.")).to_be_visible()
    admin.delete("files/shoots/day%201/big.raw")
    assert admin.get("trash").json()["items"][0]["expires_at"] is not None
