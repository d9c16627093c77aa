"""What the browser tests share."""

import functools

from tests.site import PASSWORD
from tests.support import node_package

WIDE = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 780}


def open_app(page, site, client, fragment=""):
    """Sign in as the client's account, sparing the form, and load the app afresh."""
    if not page.context.cookies():
        credentials = {"name": client.name, "password": PASSWORD}
        assert page.request.post(f"{site.url}/api/v1/session", data=credentials).ok
    if page.url != "about:blank":
        page.goto("about:blank")
    page.goto(f"{site.url}/{fragment}")
    return page


@functools.cache
def _axe():
    return (node_package("axe-core") / "axe.min.js").read_text()


def check_accessibility(page):
    """Fail on anything that axe calls serious or critical."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(_axe())  # Through the debugger, which the page's policy doesn't bind.
    found = page.evaluate(
        "axe.run({resultTypes: ['violations'], iframes: false, preload: false})"
        ".then((result) => result.violations)"
    )
    serious = [
        (violation["id"], node["html"], node["failureSummary"])
        for violation in found
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]
    assert serious == [], serious


def check_fits(page):
    """Fail if the page, or its main part, scrolls sideways."""
    overflow = page.evaluate(
        "[document.documentElement, document.querySelector('main')]"
        ".map((part) => part.scrollWidth - part.clientWidth)"
    )
    assert overflow == [0, 0], overflow
