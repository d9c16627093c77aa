"""What drives and sync clients bring to the app: connecting them, their locks and their uploads."""

import re

import pyotp
import pytest
from playwright.sync_api import expect

from tests.browser.looks import HOSTILE, answer, check_looks, line
from tests.browser.manager import choose, dialog, expect_uploaded, press, queue, row, upload
from tests.browser.support import open_app
from tests.dav.support import Dav, new_team
from tests.site import PASSWORD
from tests.support import noise

LARGE = 4 * 1024 * 1024 + 1
"""The least that the app sends by tus."""


@pytest.fixture
def dav(shared_site, api):
    with Dav(shared_site, api) as client:
        yield client


def value(page, label):
    return page.get_by_role("textbox", name=label, exact=True)


def test_a_device_gets_a_token_only_on_request(shared_site, api, visit):
    page = visit("#account")
    press(page, "Connect a device")
    for client, address in {
        "nextcloud": shared_site.url,
        "rclone": f"{shared_site.url}/remote.php/dav/files/{api.name}",
        "gnome": f"dav://127.0.0.1:{shared_site.port}/dav/",
        "explorer": f"{shared_site.url}/dav/",
    }.items():
        page.get_by_label("Connect with").select_option(client)
        expect(value(page, "Address")).to_have_value(address)
        create = page.get_by_role("dialog").get_by_role("button", name="Create token")
        expect(create).to_have_count(int(client != "nextcloud"))
    assert len(api.get("tokens").json()["items"]) == 1
    page.get_by_label("Device's name").fill(HOSTILE)
    page.keyboard.press("Enter")

    expect(page.get_by_role("button", name="Copy the token")).to_be_focused()
    expect(line(page, HOSTILE)).to_contain_text("Read and write")
    token = value(page, "Token").input_value()
    value(page, "Token").press("Enter")
    page.keyboard.press("Escape")
    press(dialog(page, "Close without saving?"), "Go back")
    expect(value(page, "Token")).to_have_value(token)
    check_looks(page)
    press(page, "I have used or saved it")
    with Dav(shared_site, api, token=token) as drive:
        drive.put("f")


def test_a_sync_client_is_approved_after_signing_in(shared_site, api, page):
    secret = api.post("account/totp", json={"password": PASSWORD}).json()["secret"]
    confirmed = api.post("account/totp/confirm", json={"code": pyotp.TOTP(secret).now()}).json()
    with shared_site.client() as device:
        device.headers["user-agent"] = HOSTILE
        flow = device.post(f"{shared_site.url}/index.php/login/v2").json()

        def poll():
            return device.post(flow["poll"]["endpoint"], data={"token": flow["poll"]["token"]})

        page.goto(flow["login"])
        page.get_by_label("Name").fill(api.name)
        page.get_by_label("Password").fill(PASSWORD)
        press(page, "Sign in")
        page.get_by_label("Code").fill(confirmed["recovery_codes"][0])
        press(page, "Sign in")
        expect(page.get_by_role("definition")).to_contain_text([api.name, HOSTILE, "the same as"])
        expect(page.get_by_role("alert")).to_have_count(0)
        page.keyboard.press("Enter")
        press(page, "Cancel")
        expect(page.get_by_text("The device was not connected.")).to_be_visible()
        assert poll().status_code == 404

        def from_elsewhere(route):
            route.fulfill(json=route.fetch().json() | {"is_same_address": False})

        page.route("**/device-logins/*", from_elsewhere, times=1)
        page.goto(flow["login"])
        expect(page.get_by_role("alert")).to_contain_text("another network address")
        check_looks(page)
        press(page, "Connect")
        expect(page.get_by_text("You can go back to the device")).to_be_visible()
        assert poll().json()["loginName"] == api.name
    page.reload()
    expect(page.get_by_text("This request has been approved already.")).to_be_visible()


def test_a_lock_refuses_changes_until_it_is_broken(api, dav, visit):
    dav.put("f", b"first")
    dav.put("f", b"second")
    page = visit()
    expect(row(page, "f")).to_be_visible()
    dav.lock("f")
    refusal = f"{api.name} has locked this"

    choose(page, "f", "Delete")
    expect(page.get_by_role("alert")).to_contain_text(refusal)
    press(page, "Dismiss")
    expect(row(page, "f")).to_have_accessible_name(re.compile(f"Locked by {api.name}"))
    choose(page, "f", "Details")
    press(page, "Restore this version")
    expect(page.get_by_role("alert")).to_contain_text(refusal)
    press(page, "Dismiss")

    press(page, "Select nothing")
    upload(page, {"f": noise(LARGE)})
    press(dialog(page, "That name is taken"), "Replace")
    expect(queue(page).get_by_role("heading")).to_have_text("1 upload failed", timeout=10_000)
    expect(queue(page)).to_contain_text(refusal)

    choose(page, "f", "Details")
    press(page.get_by_role("region", name="Lock"), "Unlock")
    expect(dialog(page, "Unlock “f”?", check=True)).to_contain_text(refusal)
    assert dav.item("f")["lock"]
    answer(page, "Unlock")
    expect(page.get_by_text("Locked by")).to_have_count(0)
    press(queue(page), "Retry failed")
    expect_uploaded(page, 1)
    assert api.fetch("f") == noise(LARGE)


def test_a_lock_that_no_row_shows_can_be_reached(api, dav, visit):
    dav.mkcol("a", "b")
    dav.put("a/f")
    dav.put("b/g")
    dav.lock("a/f")
    dav.lock("b", depth=0)
    page = visit()
    choose(page, "a", "Delete")
    press(page.get_by_role("alert"), "Unlock")
    expect(dialog(page, "Unlock “a”?")).to_contain_text(f"{api.name} has locked")
    answer(page, "Cancel")
    choose(page, "a", "Unlock")
    answer(page, "Unlock")
    choose(page, "a", "Delete")
    expect(row(page, "a")).to_have_count(0)

    row(page, "b").get_by_role("link").click()
    choose(page, "g", "Rename")
    press(answer(page, "Rename", Name="h"), "Unlock")
    press(dialog(page, "Unlock “b”?"), "Unlock")
    expect(value(page, "Name")).to_be_focused()
    page.keyboard.press("Enter")
    expect(row(page, "h")).to_be_visible()


def test_a_reader_sees_a_lock_but_cannot_break_it(shared_site, admin, api, page):
    team = new_team(admin, {admin: "manage", api: "read"})
    admin.store("f", space=team)
    with Dav(shared_site, admin) as drive:
        drive.lock(f"{team}/f")
    open_app(page, shared_site, api).get_by_role("link", name=team).click()
    choose(page, "f", "Details")
    expect(page.get_by_role("region", name="Lock")).to_contain_text(admin.name)
    press(row(page, "f"), "Actions")
    expect(page.get_by_text("Unlock")).to_have_count(0)


def test_the_upload_of_a_sync_client_is_listed_and_cancelled(shared_site, api, dav, visit):
    folder = f"{shared_site.url}/remote.php/dav/uploads/{api.name}/one"
    target = f"{shared_site.url}/remote.php/dav/files/{api.name}/film"
    dav.send("MKCOL", folder, destination=target).raise_for_status()
    dav.put(f"{folder}/1", bytes(1024))
    page = visit("#uploads")
    expect(line(page, "film")).to_contain_text("Sync client")
    press(page, "Cancel film")
    answer(page, "Cancel the upload")
    expect(page.get_by_text("No unfinished uploads")).to_be_visible()
    assert api.used() == 0
