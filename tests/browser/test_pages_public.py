"""The pages that need no account: a link's, and the API reference."""

import base64
import re
import zipfile
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.browser.looks import check_looks, shorten_listings
from tests.browser.support import check_accessibility
from tests.support import eventually, free_port, noise

HOSTILE = "<img src=x onerror=alert(1)> a#b&9%h.html"
SCRIPT = b"<script>alert(2)</script>"
PIXEL = base64.b64decode("R0lGODlhAQABAIAAAP///wAAACH5BAEAAAAALAAAAAABAAEAAAICRAEAOw==")
DRAG_IN = """(name) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File(["dragged"], name));
  const drop = new DragEvent("drop", {dataTransfer, bubbles: true});
  document.querySelector(".zone").dispatchEvent(drop);
}"""


def share(api, path, **terms):
    return api.post("shares", json={"path": path, **terms}).raise_for_status().json()


def downloads(api):
    return [link["downloads"] for link in api.get("shares").json()["items"]]


def save(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name, exact=True).click()
    return started.value


def send(page, files):
    with page.expect_file_chooser() as asked:
        page.get_by_role("button", name="Choose files").click()
    asked.value.set_files(
        [{"name": name, "mimeType": "text/plain", "buffer": data} for name, data in files.items()]
    )


def test_a_locked_one_download_link_costs_nothing_until_the_button(api, page, new_page):
    api.store("я,1.png", noise(70_000))
    link = share(api, "я,1.png", password="sesame", max_downloads=1)
    reply = page.goto(link["url"])
    assert reply.headers["referrer-policy"] == "no-referrer"
    assert "noindex" in reply.headers["x-robots-tag"]
    password = page.get_by_label("Password")
    password.fill("wrong")
    password.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("The password is wrong.")
    assert "1.png" not in page.content()
    check_accessibility(page)
    password.fill("sesame")
    password.press("Enter")

    expect(page.get_by_text("1 download left.")).to_be_visible()
    expect(page.get_by_role("button", name="Preview")).to_have_count(0)
    check_looks(page)
    assert downloads(api) == [0]
    saved = save(page, "Download")
    assert (saved.suggested_filename, saved.path().read_bytes()) == ("я,1.png", noise(70_000))
    expect(page.get_by_text("No downloads are left for others.")).to_be_visible()
    page.reload()
    assert save(page, "Download").path().read_bytes() == noise(70_000)
    assert downloads(api) == [1]

    page = new_page()
    page.goto(link["url"])
    expect(page.get_by_role("heading")).to_have_text("This link is used up")
    check_accessibility(page)


def test_a_link_that_has_ended_says_so(shared_site, api, page):
    api.store("a")
    soon = datetime.now(UTC) + timedelta(seconds=3)
    expiring, revoked = share(api, "a", expires_at=soon.isoformat()), share(api, "a")
    page.goto(revoked["url"])
    expect(page.get_by_role("link", name="Download")).to_be_visible()
    api.delete(f"shares/{revoked['id']}").raise_for_status()
    page.get_by_role("link", name="Download").click()
    expect(page.get_by_role("heading")).to_have_text("This link doesn't work")

    assert page.goto(f"{shared_site.url}/s/unknown").status == 404
    expect(page.get_by_role("heading")).to_have_text("This link doesn't work")
    eventually(lambda: datetime.now(UTC) > soon)
    assert page.goto(expiring["url"]).status == 410
    expect(page.get_by_role("heading")).to_have_text("This link has expired")


def test_a_folder_is_browsed_previewed_and_zipped(api, page):
    inner = "f#?%41 &"
    files = {f"{inner}/{HOSTILE}": SCRIPT, f"{inner}/dot.gif": PIXEL, "notes.txt": b"notes"}
    for path, content in files.items():
        api.store(f"Trip/{path}", content)
    shorten_listings(page, 1)
    page.goto(share(api, "Trip")["url"])
    page.get_by_role("link", name=inner, exact=True).click()
    expect(page.get_by_role("heading")).to_have_text(inner)
    page.get_by_role("button", name="Show more").click()
    expect(page.get_by_role("row")).to_have_count(3)
    check_looks(page)
    assert downloads(api) == [0]

    page.get_by_role("button", name=f"Preview {HOSTILE}").click()
    expect(page.get_by_role("dialog").locator("pre")).to_have_text(SCRIPT.decode())
    check_accessibility(page)
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Preview dot.gif").click()
    expect(page.get_by_alt_text("dot.gif")).to_have_js_property("naturalWidth", 1)
    page.keyboard.press("Escape")
    assert save(page, HOSTILE).path().read_bytes() == SCRIPT
    page.get_by_role("navigation").get_by_role("link", name="Trip").click()
    expect(page.get_by_role("heading")).to_have_text("Trip")
    with zipfile.ZipFile(save(page, "Download as zip").path()) as archive:
        assert {path: archive.read(path) for path in files} == files


def test_a_link_previews_text_as_windows_saves_it(api, page):
    encodings = ("utf-16", "cp1252")
    for encoding in encodings:
        api.store(f"Notes/{encoding}.txt", "café €5".encode(encoding))
    page.goto(share(api, "Notes")["url"])
    for encoding in encodings:
        page.get_by_role("button", name=f"Preview {encoding}.txt").click()
        expect(page.get_by_role("dialog").locator("pre")).to_have_text("café €5")
        page.keyboard.press("Escape")


def test_a_drop_link_takes_files_up_to_its_limit(api, page):
    api.store("Inbox/private.txt")
    page.goto(share(api, "Inbox", kind="drop", max_bytes=100_000)["url"])
    send(page, {HOSTILE: noise(70_000), "empty": b"", "film.mkv": noise(100_001)})
    expect(page.get_by_role("status")).to_have_text("2 of 3 files sent, 1 failed")
    expect(page.get_by_role("listitem").last).to_contain_text("This link takes only")
    expect(page.get_by_text("This link takes 29.3 KiB more.")).to_be_visible()
    check_looks(page)

    page.get_by_role("button", name="Cancel film.mkv").click()
    page.evaluate(DRAG_IN, "dragged.txt")
    expect(page.get_by_role("status")).to_have_text("3 of 3 files sent")
    assert not re.search("Inbox|private", page.content())
    assert sorted(api.names("Inbox")) == sorted([HOSTILE, "dragged.txt", "empty", "private.txt"])
    assert api.fetch(f"Inbox/{HOSTILE}") == noise(70_000)


def test_cancelling_a_drop_gives_its_room_back(api, page):
    page.goto(share(api, "", kind="drop")["url"])
    # No piece gets through, so the upload stays unfinished.
    page.route(
        "**/uploads/*", lambda to: to.abort() if to.request.method == "PATCH" else to.continue_()
    )
    send(page, {"slow": noise(1000)})
    expect(page.get_by_role("listitem")).to_contain_text("Trying again")
    assert api.get("usage").json()["uploads"] == 1000
    with page.expect_response(lambda reply: reply.request.method == "DELETE"):
        page.get_by_role("button", name="Cancel slow").click()
    assert api.get("usage").json()["used"] == 0


def test_the_reference_has_every_route(shared_site, api, page):
    document = api.get(f"{shared_site.url}/openapi.json").json()
    page.goto(f"{shared_site.url}/reference")
    wanted = [[verb.upper(), path] for path, verbs in document["paths"].items() for verb in verbs]
    shown = [text.split()[:2] for text in page.locator("summary").all_text_contents()]
    assert sorted(shown) == sorted(wanted)
    broken = "links => links.map(link => link.hash).filter(hash => !document.querySelector(hash))"
    assert page.locator("a[href^='#']").evaluate_all(broken) == []

    route = page.locator("details", has_text=re.compile(r"POST\s+/api/v1/shares"))
    route.locator("summary").click()
    expect(route).to_contain_text(re.compile(r"max_downloads\s+integer or null, at least 1"))
    check_looks(page)


def test_under_a_sub_path_no_request_leaves_it(site, page):
    site.port = free_port()
    root = f"http://127.0.0.1:{site.port}/vault"
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    with site.start("--public-url", root).new_client() as api:
        page.goto(share(api, "", kind="drop", password="sesame")["url"])
        page.get_by_label("Password").fill("sesame")
        page.keyboard.press("Enter")
        send(page, {"a": b"dropped"})
        expect(page.get_by_role("status")).to_have_text("1 of 1 file sent")
        page.goto(share(api, "a")["url"])
        saved = save(page, "Download")
        assert (saved.url.startswith(root), saved.path().read_bytes()) == (True, b"dropped")
    page.goto(f"{root}/reference")
    assert [url for url in requested if not url.startswith(f"{root}/")] == []
