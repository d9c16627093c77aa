"""The upload queue, in Chromium."""

import os
import re

from playwright.sync_api import expect

from tests.browser.looks import HOSTILE, answer, check_looks, line
from tests.browser.manager import dialog, expect_names, expect_uploaded, press, queue, row, upload
from tests.browser.support import check_accessibility, open_app
from tests.service.tus import Tus
from tests.support import eventually, noise

MIB = 1 << 20
REFUSE_ONE_HEAD = """() => {
  const real = window.fetch;
  window.fetch = async (url, options) => {
    if (options?.method !== "HEAD" || window.refused) return real(url, options);
    window.refused = true;
    return new Response(null, { status: 503 });
  };
}"""


def throttler(page):
    """Gives a function that sets the upload speed in bytes a second, or lifts the limit."""
    debugger = page.context.new_cdp_session(page)
    debugger.send("Network.enable")
    return lambda speed=-1: debugger.send(
        "Network.emulateNetworkConditions",
        {"offline": not speed, "latency": 0, "downloadThroughput": -1, "uploadThroughput": speed},
    )


def watch_offsets(page):
    offsets = []
    page.on(
        "request",
        lambda sent: sent.method == "PATCH" and offsets.append(int(sent.headers["upload-offset"])),
    )
    return offsets


def drop(page, target, *paths):
    """Drag from the desktop: the browser itself reads these paths."""
    box = target.bounding_box()
    place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    debugger = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        debugger.send("Input.dispatchDragEvent", {"type": kind, "data": data, **place})


def test_folders_are_dropped_and_picked(api, visit, tmp_path):
    trip = tmp_path / "trip"
    (trip / "day 1").mkdir(parents=True)
    (trip / "empty").mkdir()
    (trip / "day 1" / "a#b").write_bytes(b"inner")
    (tmp_path / "loose").write_bytes(b"loose")
    os.utime(tmp_path / "loose", (0, 1_600_000_000))
    page = visit()
    drop(page, page.get_by_text("This folder is empty"), trip, tmp_path / "loose")
    expect(queue(page)).to_contain_text("1 empty folder")
    expect_uploaded(page, 2)
    expect_names(page, ["trip", "loose"])
    expect(row(page, "loose")).to_contain_text(re.compile("Sept? 2020"))
    assert api.names("trip") == ["day 1", "empty"]
    assert api.fetch("trip/day 1/a#b") == b"inner"

    drop(page, row(page, "trip"), tmp_path / "loose")
    expect_uploaded(page, 1)
    assert api.fetch("trip/loose") == b"loose"
    upload(page, trip / "day 1", "Upload a folder")
    expect(queue(page)).to_contain_text("chooser leaves out empty folders")
    check_accessibility(page)
    expect_uploaded(page, 1)
    assert api.fetch("day 1/a#b") == b"inner"


def test_a_name_clash_asks(api, visit, tmp_path):
    def on_disk(*names):
        for name in names:
            (tmp_path / name).write_bytes(large if name == "large" else b"new")
        return [tmp_path / name for name in names]

    large = noise(4 * MIB + 1)
    for name in ("a.txt", "a (2).txt", "b.txt", "large"):
        api.store(name, b"old")
    page = visit()
    upload(page, {"a.txt": b"new"})
    press(dialog(page, "That name is taken", check=True), "Keep both")
    expect_uploaded(page, 1)
    assert (api.fetch("a.txt"), api.fetch("a (3).txt")) == (b"old", b"new")

    upload(page, on_disk("large", "c.txt"))
    press(dialog(page, "That name is taken"), "Skip")
    expect_uploaded(page, 1)
    assert api.fetch("large") == b"old"

    upload(page, on_disk("a.txt", "b.txt", "large"))
    page.get_by_label("Do the same for all").check()
    press(page, "Replace")
    expect_uploaded(page, 3)
    assert [api.fetch(name) for name in ("a.txt", "b.txt", "large")] == [b"new", b"new", large]
    assert len(api.get("versions/large").json()["items"]) == 2


def test_an_upload_outlives_a_pause_a_lost_connection_and_a_closed_tab(api, visit, tmp_path):
    content = noise(12 * MIB)
    (tmp_path / "film").write_bytes(content)
    page = visit()
    offsets, throttle = watch_offsets(page), throttler(page)
    throttle(MIB)
    upload(page, tmp_path / "film")
    expect(queue(page)).to_contain_text(re.compile(r"MiB of 12.0 MiB · .*B/s · \d+ s left"))
    press(queue(page), "Pause")
    expect(queue(page)).to_contain_text("Paused at")
    check_accessibility(page)
    assert api.names() == []

    throttle(0)
    press(queue(page), "Resume")
    expect(queue(page)).to_contain_text("Trying again")
    with page.expect_request(lambda sent: sent.method == "PATCH"):
        throttle(MIB)
    assert offsets[1] > 0
    press(queue(page), "Pause")  # Closing lifts the throttle, and the rest might slip through.
    expect(queue(page)).to_contain_text("Paused at")

    # A reload would ask first, and the fixture lets no native dialog pass.
    address, context = page.url, page.context
    page.close()
    page = context.new_page()
    later = watch_offsets(page)
    page.goto(address)
    page.evaluate(REFUSE_ONE_HEAD)
    upload(page, tmp_path / "film")
    expect_uploaded(page, 1)
    assert later[0] >= offsets[1]
    assert api.fetch("film") == content
    assert api.used() == len(content)
    assert page.evaluate("window.refused")


def interrupt(api, page, path):
    """Begin to upload a file with `seal`, and close the tab. Gives a new tab."""
    choose_cipher(page, "seal")
    throttler(page)(MIB)
    upload(page, path)
    expect(queue(page)).to_contain_text(re.compile(r"MiB of .* left"))
    press(queue(page), "Pause")  # Closing lifts the throttle, and the rest might slip through.
    expect(queue(page)).to_contain_text("Paused at")
    assert page.evaluate("[localStorage.length, sessionStorage.length]") == [0, 0]
    address, context = page.url, page.context
    page.close()
    eventually(lambda: any(each["offset"] for each in api.get("uploads").json()["items"]))
    page = context.new_page()
    page.goto(address)
    return page


def choose_cipher(page, cipher):
    page.get_by_role("button", name="Encryption").click()
    page.get_by_role("dialog").get_by_label("Cipher").select_option(cipher)
    press(page, "Save")


def test_an_upload_goes_on_with_its_own_cipher_after_a_reload(api, visit, tmp_path):
    content = noise(20 * MIB)
    (tmp_path / "film").write_bytes(content)
    page = interrupt(api, visit(), tmp_path / "film")
    offsets = watch_offsets(page)
    expect(page.get_by_role("link", name="Unfinished uploads")).to_be_visible()
    upload(page, tmp_path / "film")
    expect(queue(page)).to_contain_text("Stored · 20.0 MiB · resumed as seal")
    assert offsets[0] > 0
    assert (api.get("items/film").json()["cipher"], api.used()) == ("seal", len(content))
    assert api.fetch("film") == content
    expect(page.get_by_role("link", name="Unfinished uploads")).to_have_count(0)


def test_an_upload_starts_again_if_its_content_or_cipher_is_another(api, visit, tmp_path):
    content = noise(5 * MIB)
    begun = {"cipher": "seal", "overwrite": "false", "modified_at": "2020-09-13T12:26:40Z"}
    page = visit()
    for name, first_part in {"content": bytes(MIB), "cipher": content[:MIB]}.items():
        Tus(api, name, len(content), **begun).patch(0, first_part).raise_for_status()
        (tmp_path / name).write_bytes(content)
        os.utime(tmp_path / name, (0, 1_600_000_000))
        if name == "cipher":
            choose_cipher(page, "aes-256-gcm")
        upload(page, tmp_path / name)
        expect_uploaded(page, 1)
        assert api.get(f"items/{name}").json()["cipher"] == "aes-256-gcm"
        assert (api.fetch(name), api.get("uploads").json()["items"]) == (content, [])


def test_unfinished_uploads_are_listed_and_cancelled(api, page, visit):
    for path in ("films/a.mkv", HOSTILE, "c.zip"):
        Tus(api, path, 2048, cipher="seal").patch(0, bytes(1024)).raise_for_status()
    page.add_init_script("if (origin !== 'null') localStorage['strongroom.uploads'] = '{}'")
    visit()
    page.get_by_role("link", name="Unfinished uploads").click()
    expect(line(page, "a.mkv")).to_contain_text(re.compile("films.*1.0 KiB of 2.0 KiB.*seal"))
    assert page.evaluate("localStorage.length") == 0
    check_looks(page)
    press(page, "Cancel a.mkv")
    answer(page, "Cancel the upload")
    expect(line(page, "")).to_have_count(2)
    assert api.used() == 4096
    press(page, "Cancel all")
    answer(page, "Cancel the upload")
    expect(page.get_by_text("No unfinished uploads")).to_be_visible()
    assert api.used() == 0


def test_pieces_pass_proxies_and_a_cancelled_upload_leaves_nothing(api, visit, tmp_path):
    content = noise(MIB) * 64 + b"!"
    (tmp_path / "film").write_bytes(content)
    page = visit()
    throttle = throttler(page)
    throttle(MIB)
    upload(page, tmp_path / "film")
    eventually(api.used)
    press(queue(page), "Cancel")
    expect(queue(page)).to_contain_text("Cancelled")
    eventually(lambda: api.used() == 0)

    throttle()
    offsets = watch_offsets(page)
    upload(page, tmp_path / "film")
    expect_uploaded(page, 1)
    assert offsets == [0, 64 * MIB]
    assert api.fetch("film") == content


def test_a_refused_upload_says_why_and_can_be_tried_again(shared_site, page):
    with shared_site.new_client(quota=10) as api:
        api.store("filler", b"12345678")
        open_app(page, shared_site, api)
        upload(page, {"five": b"12345"})
        expect(queue(page)).to_contain_text("quota of 10 bytes")
        api.delete("files/filler").raise_for_status()
        api.delete("trash").raise_for_status()
        press(queue(page), "Retry")
        expect_uploaded(page, 1)
        expect_names(page, ["five"])
        expect(page.get_by_role("link", name="5 B of 10 B used")).to_be_visible()


def test_a_gpu_on_standby_can_be_chosen_but_not_a_retired_one(visit):
    page = visit()
    gpu = {"name": "gpu0", "kind": "gpu", "suites": ["aes-256-gcm"]}
    page.route("**/devices", lambda route: route.fulfill(json=[gpu]))
    for state in ("standby", "retired"):
        gpu["state"] = state
        page.get_by_role("button", name="Encryption").click()
        option = page.get_by_role("option", name="GPU")
        expect(option).to_be_enabled(enabled=state == "standby")
        press(page, "Cancel")


def test_the_cipher_and_the_device_are_chosen(api, visit, tmp_path):
    (tmp_path / "small").write_bytes(b"1")
    (tmp_path / "large").write_bytes(noise(4 * MIB + 1))
    page = visit()
    page.get_by_role("button", name="Encryption").click()
    form = dialog(page, "Encryption of new uploads")
    form.get_by_label("Cipher").select_option(label="3des (legacy)")
    expect(form.get_by_text("This is a legacy cipher")).to_be_visible()
    expect(form.get_by_role("option", name="FPGA")).to_be_disabled()
    form.get_by_label("Device").select_option("cpu")
    press(form, "Save")
    expect(page.get_by_role("button", name="Encryption")).to_contain_text("3des · CPUlegacy")
    with page.expect_request(lambda sent: sent.method == "PUT") as put:
        upload(page, [tmp_path / "small", tmp_path / "large"])
    assert "device=cpu" in put.value.url
    expect_uploaded(page, 2)
    for name in ("small", "large"):
        expect(row(page, name)).to_contain_text("legacy3des")


LATE_DELIVERY = """async (later) => {
  const { Pieces } = await import("/static/chosen-files.js");
  let disk = new Blob(["aaaaaaaa"]);
  const file = { size: 8, slice: (...span) => disk.slice(...span), stream: () => disk.stream() };
  const pieces = new Pieces(file);
  await pieces.at(0, 4);
  disk = new Blob([later]);
  await pieces.at(0, 4);
  return pieces.at(2, 6).then((piece) => piece.text(), (error) => error.message);
}"""


def test_a_piece_that_arrives_late_is_not_joined_to_a_newer_file(shared_site, api, page):
    """Firefox reads changed files. The first try of a piece lands after the second has begun."""
    page.add_init_script("Object.defineProperty(navigator, 'userAgent', { value: 'Firefox/140' })")
    open_app(page, shared_site, api)
    assert page.evaluate(LATE_DELIVERY, "aaaaaaaa") == "aaaaaa"
    assert "been changed" in page.evaluate(LATE_DELIVERY, "bbbbbbbb")
