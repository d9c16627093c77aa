import re
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.support import WIDE, open_app
from tests.support import program

expect.set_options(timeout=30_000)

HOSTS = ("127.0.0.1", "nas.lan", "localhost")  # A passkey can't be for an IP address.
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    # A name on the LAN, which the browser doesn't trust as it does localhost. No other resolves.
    "--host-resolver-rules=MAP nas.lan 127.0.0.1, MAP localhost 127.0.0.1, "
    "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# Each new window would load its address bar's pop-ups, which costs a second of CPU time.
UNWANTED_FEATURES = ["WebUIOmniboxPopup", "WebUIOmniboxAimPopup"]


def launch(playwright, path):
    """Only the last --disable-features counts, so a first launch finds what Playwright's holds."""
    with playwright.chromium.launch(executable_path=path, args=FLAGS) as plain:
        command = plain.new_browser_cdp_session().send("SystemInfo.getInfo")["commandLine"]
    features = ",".join(re.findall(r"--disable-features=(\S+)", command) + UNWANTED_FEATURES)
    flags = [*FLAGS, f"--disable-features={features}"]
    return playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture(scope="package")
def chromium():
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        browser = launch(playwright, path)
        yield browser
        browser.close()


@pytest.fixture
def new_page(chromium):
    """Opens pages that share no cookies.

    A script error, a native dialog, a breach of the content security policy or a request to
    another host fails the test.
    """
    faults, contexts = [], []

    def on_console(line):
        # The browser logs every 4xx, and refusals are part of these journeys.
        if line.type == "error" and not line.text.startswith("Failed to load resource"):
            faults.append(line.text)

    def on_request(request):
        url = urlsplit(request.url)
        if url.scheme in ("http", "https") and url.hostname not in HOSTS:
            faults.append(request.url)

    def on_response(reply):
        if "/static/" in reply.url and reply.status >= 400:
            faults.append(reply.url)

    def open_page(**options):
        options = {"viewport": WIDE, "reduced_motion": "reduce", "locale": "en-GB"} | options
        context = chromium.new_context(ignore_https_errors=True, **options)
        contexts.append(context)
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        context.on("console", on_console)
        context.on("request", on_request)
        context.on("response", on_response)
        return context.new_page()

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def visit(page, shared_site, api):
    """Opens the app at a fragment such as "#trash", signed in as the account of `api`."""
    return lambda fragment="": open_app(page, shared_site, api, fragment)


@pytest.fixture
def admin(shared_site):
    with shared_site.new_client(admin=True) as client:
        yield client
