"""Drives the file manager as a user would."""

import io
import zipfile

from playwright.sync_api import expect

from tests.browser.support import check_accessibility


def row(page, name):
    return page.get_by_role("row").filter(has=page.get_by_role("link", name=name, exact=True))


def expect_names(page, names):
    expect(page.locator(".lines .name a")).to_have_text(names)


def expect_selected(page, names):
    expect(page.locator("[aria-selected=true] .name a")).to_have_text(names)


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def select(page, name, *modifiers):
    row(page, name).locator(".modified").click(modifiers=modifiers)


def choose(page, name, command):
    """Take a command from an item's menu."""
    press(row(page, name), "Actions")
    page.get_by_role("menuitem", name=command, exact=True).click()


def dialog(page, title, *, check=False):
    found = page.get_by_role("dialog", name=title)
    expect(found).to_be_visible()
    if check:
        check_accessibility(page)
    return found


def queue(page):
    return page.get_by_role("region", name="Uploads")


def upload(page, files, command="Upload files"):
    """`files` maps names to contents, or is what a file chooser takes."""
    if isinstance(files, dict):
        files = [{"name": name, "mimeType": "a/b", "buffer": data} for name, data in files.items()]
    press(page, "Upload")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("menuitem", name=command).click()
    chooser.value.set_files(files)


def expect_uploaded(page, count):
    title = "1 file uploaded" if count == 1 else f"{count} files uploaded"
    expect(queue(page).get_by_role("heading")).to_have_text(title)
    press(queue(page), "Close")


def saved(page, action):
    with page.expect_download() as started:
        action()
    return started.value


def download(page, name):
    return saved(page, lambda: choose(page, name, "Download"))


def unzipped(archive):
    with zipfile.ZipFile(io.BytesIO(archive.path().read_bytes())) as opened:
        return {name: opened.read(name) for name in opened.namelist() if not name.endswith("/")}
