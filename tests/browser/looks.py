"""What the tests of the pages beside the file manager share."""

import re

from tests.browser.manager import press
from tests.browser.support import PHONE, WIDE, check_accessibility, check_fits

HOSTILE = "<img src=x onerror=alert(1)> a#b&9%h.txt"


def line(page, text):
    return page.locator(".records > li", has_text=text)


def answer(page, action, **fields):
    """Fill in the open dialog, and submit it."""
    dialog = page.get_by_role("dialog")
    for label, value in fields.items():
        dialog.locator("form").get_by_label(label.replace("_", " ")).fill(value)
    press(dialog, action)
    return dialog


def choose(page, name, entry):
    press(page, f"Actions for {name}")
    page.get_by_role("menuitem", name=entry).click()


def check_looks(page):
    """Narrow and dark, then wide and light."""
    for size, scheme in ((PHONE, "dark"), (WIDE, "light")):
        page.set_viewport_size(size)
        page.emulate_media(color_scheme=scheme)
        check_fits(page)
        check_accessibility(page)


def shorten_listings(page, length):
    """Have listings come in short pages, which spares making hundreds of files."""
    limit = re.compile(r"limit=\d+")
    page.route(limit, lambda to: to.continue_(url=limit.sub(f"limit={length}", to.request.url)))
