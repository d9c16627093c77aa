"""Folders' totals, files' checksums and the trash's paths, as the browser app shows them."""

import base64
import hashlib
import re
import zlib

from playwright.sync_api import expect

from tests.browser.looks import check_looks, line
from tests.browser.manager import choose, expect_names, expect_uploaded, press, row, upload
from tests.browser.support import go


def test_folders_show_their_size_and_sort_by_it(api, visit):
    for path, size in (("a/f", 100), ("b/f", 1024), ("b/b inner/f", 2048), ("c/f", 500)):
        api.store(path, bytes(size))
    page = visit()
    expect(row(page, "b").locator(".size")).to_have_text("3.0 KiB")
    expect(row(page, "b").locator(".file-count")).to_have_text("2 files")
    press(page, "Size")
    expect_names(page, ["b", "c", "a"])
    choose(page, "b", "Details")
    details = page.get_by_role("complementary", name="Details")
    expect(details).to_contain_text("Size3.0 KiBHolds2 files")

    page.get_by_role("searchbox").fill("b")
    expect_names(page, ["b", "b inner"])
    page.get_by_label("Select all").check()
    expect(details).to_contain_text("Total size3.0 KiB")

    go(page, "#/b")
    expect(details).to_contain_text("Size3.0 KiBHolds2 files")
    upload(page, {"new": bytes(1024)})
    expect_uploaded(page, 1)
    expect(details).to_contain_text("Size4.0 KiBHolds3 files")

    page.goto(api.post("shares", json={"path": "b"}).json()["url"])
    expect(row(page, "b inner")).to_contain_text("2.0 KiB1 file")


def test_details_show_checksums_in_hex(api, visit):
    digest = hashlib.sha256(b"text")
    header = {"content-digest": f"sha-256=:{base64.b64encode(digest.digest()).decode()}:"}
    api.put_file("f", b"text", headers=header).raise_for_status()
    page = visit()
    choose(page, "f", "Details")
    shown = page.get_by_role("region", name="Checksums")
    expect(shown).to_contain_text(f"CRC-32{zlib.crc32(b'text'):08x}SHA-256{digest.hexdigest()}")
    check_looks(page)


def test_the_trash_says_where_a_folder_would_be_restored_and_what_it_holds(api, visit):
    api.store("old/doomed/f", bytes(2048))
    api.delete("folders/old/doomed").raise_for_status()
    api.move("old", "new").raise_for_status()
    page = visit("#trash")
    said = re.compile(r"Restores to My files / new\W+2.0 KiB\W+1 file")
    expect(line(page, "doomed")).to_contain_text(said)
    press(page, "Restore doomed")
    expect(page.get_by_text("Restored “doomed”.")).to_be_visible()
    assert api.names("new") == ["doomed"]
