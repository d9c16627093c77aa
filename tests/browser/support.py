"""What the browser tests share."""

import functools

from tests.site import PASSWORD
from tests.support import node_package

WIDE = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 780}
_SET_HIDDEN = """(value) => {
  Object.defineProperty(document, "hidden", {value, configurable: true});
  document.dispatchEvent(new Event("visibilitychange", {bubbles: true}));
}"""


def open_app(page, site, client, fragment=""):
    """Sign in as the client's account, sparing the form, and load the app afresh."""
    if not page.context.cookies():
        credentials = {"name": client.name, "password": PASSWORD}
        assert page.request.post(f"{site.url}/api/v1/session", data=credentials).ok
    if page.url != "about:blank":
        page.goto("about:blank")
    page.goto(f"{site.url}/{fragment}")
    return page


def go(page, fragment):
    """Move within the app, which costs far less than loading it."""
    page.evaluate("(fragment) => { location.hash = fragment }", fragment)
    return page


def hide(page, is_hidden=True):
    """As when another tab comes to the front. The app then doesn't follow others' changes."""
    page.evaluate(f"({_SET_HIDDEN})({str(is_hidden).lower()})")


def keep_hidden(page):
    """Every page that this tab loads is out of sight, so that its lists go stale."""
    page.add_init_script(f"({_SET_HIDDEN})(true)")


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
