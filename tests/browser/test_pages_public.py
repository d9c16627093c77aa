"""The pages that need no account: a link's, and the API reference."""

import base64
import re
import zipfile
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote

from playwright.sync_api import expect

from tests import pictures
from tests.browser.looks import answer, check_looks, line, shorten_listings
from tests.browser.manager import press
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


def close_viewer(page):
    page.keyboard.press("Escape")
    page.wait_for_function("() => !document.querySelector('dialog') && !history.state?.layer")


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
    expect(page.get_by_role("row")).to_have_count(3)
    check_looks(page)
    assert downloads(api) == [0]

    page.get_by_role("button", name=f"Preview {HOSTILE}").click()
    expect(page.get_by_role("dialog").locator("pre")).to_have_text(SCRIPT.decode())
    check_accessibility(page)
    close_viewer(page)
    page.get_by_role("button", name="Preview dot.gif").click()
    expect(page.get_by_alt_text("dot.gif")).to_have_js_property("naturalWidth", 1)
    close_viewer(page)
    assert save(page, HOSTILE).path().read_bytes() == SCRIPT
    page.get_by_role("navigation").get_by_role("link", name="Trip").click()
    expect(page.get_by_role("heading")).to_have_text("Trip")
    with zipfile.ZipFile(save(page, "Download as zip").path()) as archive:
        assert {
            unquote(each): archive.read(each) for each in archive.namelist() if each[-1] != "/"
        } == files


def test_a_client_looks_through_photos_for_free_and_picks_some(api, page):
    photo = pictures.photo(size=(900, 600))
    files = [("f", (f"Proofs/{number:02}.jpg", photo)) for number in range(30)]
    api.post("folders/Shoot", files=files).raise_for_status()
    shorten_listings(page, 10)
    page.set_viewport_size({"width": 700, "height": 500})
    page.goto(share(api, "Shoot", max_downloads=2)["url"])
    page.get_by_role("link", name="Proofs", exact=True).click()
    expect(page.locator(".tiles img").first).to_have_js_property("naturalWidth", 256)
    for name in ("19.jpg", "29.jpg"):  # Each page comes as the one before it is scrolled through.
        page.locator(".tiles > li").last.scroll_into_view_if_needed()
        expect(page.get_by_role("button", name=name)).to_be_attached()

    page.get_by_role("button", name="24.jpg").press("Enter")
    expect(page.get_by_alt_text("24.jpg")).to_have_js_property("naturalWidth", 512)
    page.keyboard.press("ArrowRight")
    expect(page.get_by_alt_text("25.jpg")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("button", name="25.jpg")).to_be_focused()
    page.get_by_label("Select 24.jpg").check()
    page.get_by_label("Select 26.jpg").click(modifiers=["Shift"])
    top = page.evaluate("scrollY")
    for leave in (page.go_back, page.reload):
        leave()
        if leave == page.go_back:
            expect(page.get_by_role("heading")).to_have_text("Shoot")
            page.go_forward()
        expect(page.get_by_role("status")).to_contain_text("3 items")
        assert page.evaluate("scrollY") == top > 300
    assert downloads(api) == [0]

    with page.expect_download() as started:
        press(page, "Download")
    assert zipfile.ZipFile(started.value.path()).namelist() == ["24.jpg", "25.jpg", "26.jpg"]
    assert downloads(api) == [1]
    api.delete("files/Shoot/Proofs/25.jpg").raise_for_status()
    press(page, "Download")
    expect(page.get_by_role("alert")).to_contain_text("That is no longer here.")
    check_looks(page)


def test_a_link_previews_text_as_windows_saves_it(api, page):
    encodings = ("utf-16", "cp1252")
    for encoding in encodings:
        api.store(f"Notes/{encoding}.txt", "café €5".encode(encoding))
    page.goto(share(api, "Notes")["url"])
    for encoding in encodings:
        page.get_by_role("button", name=f"Preview {encoding}.txt").click()
        expect(page.get_by_role("dialog").locator("pre")).to_have_text("café €5")
        close_viewer(page)


def test_a_drop_link_takes_files_up_to_its_limit(api, page):
    api.store("Inbox/private.txt")
    page.goto(share(api, "Inbox", kind="drop", max_bytes=100_000)["url"])
    send(page, {HOSTILE: noise(70_000), "empty": b"", "film.mkv": noise(100_001)})
    expect(page.get_by_role("status")).to_have_text("2 of 3 files sent, 1 failed")
    expect(page.get_by_role("listitem").last).to_contain_text(
        re.compile(r"This link takes only [\d.]+ (KiB|kB) more")
    )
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


def test_a_dropped_folder_is_resumed_and_its_owner_is_told(api, new_page, visit, tmp_path):
    def choose_folder():
        with page.expect_file_chooser() as asked:
            press(page, "Choose a folder")
        asked.value.set_files(tmp_path / "Shoot")

    def cut_off(route):
        """Only the first half of the film arrives."""
        request = route.request
        if (
            request.method != "PATCH"
            or api.head(request.url, headers=tus).headers["upload-length"] == "5"
        ):
            return route.continue_()
        piece = {"Upload-Offset": "0", "Content-Type": "application/offset+octet-stream"}
        api.patch(request.url, headers=tus | piece, content=film[:4096])
        return route.fulfill(status=500)

    film, tus, page = noise(8192), {"Tus-Resumable": "1.0.0"}, new_page()
    (tmp_path / "Shoot/raw").mkdir(parents=True)
    (tmp_path / "Shoot/notes.txt").write_text("notes")
    (tmp_path / "Shoot/raw/film.mkv").write_bytes(film)
    api.put("folders/Inbox").raise_for_status()
    page.goto(share(api, "Inbox", kind="drop", max_bytes=8197)["url"])
    page.route("**/uploads/*", cut_off)
    page.get_by_label("Your name").fill("<b>Zoë")
    choose_folder()
    expect(page.get_by_role("status")).to_have_text("1 of 2 files sent, 1 failed")
    page.unroute("**/uploads/*")
    page.reload()
    expect(page.get_by_role("listitem")).to_have_text("Shoot/raw/film.mkv4.0 KiB of 8.0 KiB")
    expect(page.get_by_label("Your name")).to_have_value("<b>Zoë")
    assert "film" not in page.evaluate("JSON.stringify(localStorage)")
    check_looks(page)
    choose_folder()
    expect(page.get_by_role("status")).to_have_text("2 of 2 files sent")
    expect(page.get_by_text("Not finished last time")).to_be_hidden()
    assert api.names("Inbox/<b>Zoë/Shoot") == ["notes.txt", "raw"]
    assert api.fetch("Inbox/<b>Zoë/Shoot/raw/film.mkv") == film
    assert page.evaluate("localStorage.length") == 0

    owner = visit()
    notice = owner.get_by_role("link", name="<b>Zoë sent 2 files")
    expect(notice).to_be_visible()
    check_accessibility(owner)
    notice.click()
    expect(owner.get_by_role("link", name="Shoot", exact=True)).to_be_visible()
    expect(notice).to_have_count(0)


def test_the_owner_changes_a_link_and_cancels_its_uploads(api, visit):
    api.put("folders/Inbox").raise_for_status()
    link = share(api, "Inbox", kind="drop")
    begin = {"Tus-Resumable": "1.0.0", "Upload-Length": "2048", "Upload-Metadata": "path YQ=="}
    api.post(f"links/{link['url'].rpartition('/')[2]}/uploads", headers=begin).raise_for_status()
    page = visit("#links")
    expect(line(page, "Inbox")).to_contain_text("1 unfinished upload of 2.0 KiB")
    press(page, "Cancel the unfinished uploads to Inbox")
    answer(page, "Cancel uploads")
    expect(line(page, "Inbox")).not_to_contain_text("unfinished")

    press(page, "Change the link to Inbox")
    check_accessibility(page)
    answer(page, "Save", Last_day="2999-01-31", Password="sesame")
    expect(line(page, "Inbox")).to_contain_text(re.compile("Password.*until 31 Jan 2999"))
    press(page, "Change the link to Inbox")
    page.get_by_label("Remove the password").check()
    answer(page, "Save")
    expect(line(page, "Inbox")).not_to_contain_text("Password")
    expect(line(page, "Inbox")).to_contain_text("until 31 Jan 2999")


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
