"""The pages for links, the trash, the account, administration and devices."""

import re
from datetime import UTC, datetime, timedelta

import pyotp
from playwright.sync_api import expect

from tests.browser.looks import HOSTILE, answer, check_looks, choose, line, shorten_listings
from tests.browser.manager import press
from tests.browser.support import check_accessibility, go, open_app
from tests.site import PASSWORD
from tests.support import EPOCH, eventually, noise


def test_links_show_their_state_and_are_copied_and_revoked(api, visit):
    def share(path, **terms):
        return api.post("shares", json={"path": path, **terms}).raise_for_status().json()

    for path in ("old.pdf", f"papers/{HOSTILE}", "once.png", "gone.txt"):
        api.store(path)
    soon = datetime.now(UTC) + timedelta(seconds=3)
    share("old.pdf", expires_at=soon.isoformat())
    live = share(f"papers/{HOSTILE}", password="sesame")
    api.get(share("once.png", max_downloads=1)["download_url"]).raise_for_status()
    share("gone.txt")
    api.delete("files/gone.txt").raise_for_status()
    share("papers", kind="drop")
    eventually(lambda: datetime.now(UTC) > soon)

    page = visit("#links")
    states = {
        "old.pdf": "Expired",
        HOSTILE: "ActivePassword",
        "once.png": "Used up",
        "gone.txt": "in the trash",
        "Drop link": "0 files received",
    }
    for name, state in states.items():
        expect(line(page, name)).to_contain_text(state)
    check_looks(page)

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    press(page, f"Copy the link to {HOSTILE}")
    expect(page.get_by_text("The link is copied.")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == live["url"]
    press(page, f"Revoke the link to {HOSTILE}")
    answer(page, "Revoke")
    expect(line(page, HOSTILE)).to_have_count(0)
    expect(page.locator(".page .card")).to_be_focused()
    assert api.get(live["download_url"]).status_code == 404


def test_the_trash_restores_beside_a_clash_and_deletes_for_good(api, page, visit):
    for path in ("notes/a.txt", HOSTILE, "b.png", "c.zip", "doomed.mp4", "left/over"):
        api.store(path, b"old")
    for route in ("notes/a.txt", "b.png", "c.zip", "doomed.mp4"):
        api.delete(f"files/{route}").raise_for_status()
    api.delete("folders/left").raise_for_status()
    api.request("DELETE", api.get_file(HOSTILE).url).raise_for_status()
    api.store("notes/a.txt", b"new")

    shorten_listings(page, 4)
    visit("#trash")
    expect(line(page, "")).to_have_count(4)
    press(page, "Show more")
    for name in ("b.png", HOSTILE):
        page.get_by_label(f"Select {name}").check()
    check_looks(page)
    press(page, "Restore")
    expect(page.get_by_text("Restored 2 items.")).to_be_visible()
    expect(line(page, "b.png")).to_have_count(0)
    assert api.fetch(HOSTILE) == api.fetch("b.png") == b"old"

    press(page, "Restore a.txt")
    expect(page.get_by_label("Restore as")).to_have_value("notes/a (2).txt")
    answer(page, "Restore")
    expect(line(page, "a.txt")).to_have_count(0)
    assert (api.fetch("notes/a.txt"), api.fetch("notes/a (2).txt")) == (b"new", b"old")

    press(page, "Delete c.zip for good")
    answer(page, "Cancel")
    press(page, "Delete doomed.mp4 for good")
    answer(page, "Delete for good")
    expect(line(page, "doomed.mp4")).to_have_count(0)
    assert [item["name"] for item in api.get("trash").json()["items"]] == ["left", "c.zip"]
    press(page, "Empty trash")
    answer(page, "Empty trash")
    expect(page.get_by_text("The trash is empty", exact=True)).to_be_visible()
    assert api.get("usage").json()["trash"] == 0


def test_usage_tokens_sessions_and_the_password(shared_site, page):
    with shared_site.new_client(quota=16 * 1024) as api, shared_site.client() as elsewhere:
        for path, size in (("a", 2048), ("a", 4096), ("b", 1024)):
            api.store(path, noise(size))
        api.delete("files/b").raise_for_status()
        login = {"name": api.name, "password": PASSWORD}
        for _ in range(2):
            elsewhere.post("session", json=login).raise_for_status()
        open_app(page, shared_site, api, "#account")
        storage = page.get_by_role("region", name="Storage")
        expect(storage).to_contain_text("Files4.0 KiBOld versions2.0 KiBTrash1.0 KiB")

        press(page, "Create token")
        page.get_by_label("Read-only").check()
        answer(page, "Create token", Label=HOSTILE)
        token = page.get_by_role("textbox", name="Token", exact=True).input_value()
        check_accessibility(page)
        answer(page, "I have saved it")
        expect(line(page, HOSTILE)).to_contain_text(re.compile("Read-only.* expires "))
        expect(page.locator("dialog")).to_have_count(0)
        assert token not in page.content()
        check_looks(page)
        with shared_site.client(token) as script:
            assert (script.get_file("a").status_code, script.put_file("c").status_code) == (
                200,
                403,
            )
            press(page, f"Revoke {HOSTILE}")
            answer(page, "Revoke")
            expect(line(page, HOSTILE)).to_have_count(0)
            assert script.get_file("a").status_code == 401

        sessions = page.get_by_role("region", name="Sessions").get_by_role("listitem")
        press(sessions.last, "Sign out")
        expect(sessions).to_have_count(2)
        press(page, "Change password")
        new = {"New_password": "another password", "Repeat": "another password"}
        dialog = answer(page, "Change password", Current="not the password", **new)
        expect(dialog.get_by_role("alert")).to_have_text("The password is wrong.")
        answer(page, "Change password", Current=PASSWORD)
        expect(sessions).to_have_text([re.compile("This browser")])
        assert elsewhere.post("session", json=login | {"password": new["Repeat"]}).is_success


def test_totp_is_turned_on_asked_for_and_turned_off(api, visit):
    page = visit("#account")
    press(page, "Turn on")
    answer(page, "Continue", password=PASSWORD)
    totp = pyotp.TOTP(page.locator(".totp-key").inner_text().replace(" ", ""))
    page.get_by_alt_text("QR code").evaluate("image => image.decode()")
    check_accessibility(page)
    answer(page, "Turn on", Code_from=totp.now())
    with page.expect_download() as saved:
        page.get_by_role("link", name="Download").click()
    codes = page.locator(".codes code").all_inner_texts()
    assert saved.value.path().read_text().split() == codes
    check_accessibility(page)
    answer(page, "I have saved them")
    expect(line(page, "Recovery codes")).to_contain_text(f"{len(codes)} codes left")

    page.context.clear_cookies()
    page.reload()
    page.get_by_label("Name").fill(api.name)
    page.get_by_label("Password").fill(PASSWORD)
    check_accessibility(page)
    page.keyboard.press("Enter")
    code = page.get_by_label("Code")
    expect(code).to_be_focused()
    code.fill("not a code")
    code.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("The code is wrong")
    check_looks(page)
    code.fill(codes[0])
    code.press("Enter")

    expect(line(page, "Recovery codes")).to_contain_text(f"{len(codes) - 1} codes left")
    press(page, "Make new codes")
    answer(page, "Make new codes", password=PASSWORD)
    answer(page, "I have saved them")
    expect(line(page, "Recovery codes")).to_contain_text(f"{len(codes)} codes left")
    press(page, "Turn off")
    answer(page, "Turn off", password=PASSWORD)
    expect(line(page, "Recovery codes")).to_have_count(0)
    assert api.get("account").json()["totp"] is False


def test_an_administrator_manages_accounts_and_teams(shared_site, page):
    with shared_site.new_client(admin=True) as admin, shared_site.client() as stranger:
        name, team = f"ann.{admin.name}", f"{admin.name} {HOSTILE}"

        def listed(route, wanted):
            return [each for each in admin.get(route).json()["items"] if each["name"] == wanted]

        open_app(page, shared_site, admin, "#admin")
        accounts = page.get_by_role("region", name="Accounts")
        teams = page.get_by_role("region", name="Teams")
        press(page, "Add account")
        check_accessibility(page)
        answer(page, "Add account", Name=name, Password=PASSWORD, Quota="1.5 GiB")
        expect(line(accounts, name)).to_contain_text("0 B of 1.5 GiB used")
        choose(page, name, "Reset password")
        answer(page, "Reset password", New_password="another password")
        choose(page, name, "Make administrator")
        answer(page, "Make administrator")
        expect(line(accounts, name)).to_contain_text("Administrator")
        choose(page, name, "Disable")
        answer(page, "Disable")
        expect(line(accounts, name)).to_contain_text("Disabled")
        refusal = stranger.post("session", json={"name": name, "password": "another password"})
        assert refusal.json()["code"] == "account_disabled"
        choose(page, name, "Enable")
        answer(page, "Enable")
        expect(line(accounts, name)).not_to_contain_text("Disabled")
        choose(page, name, "Set quota")
        expect(page.get_by_role("textbox", name="Quota")).to_have_value("1.5 GiB")
        answer(page, "Save", Quota="")
        expect(line(accounts, name)).to_contain_text("0 B used")

        press(page, "Add team")
        answer(page, "Add team", Name=f"Plans of {admin.name}", Quota="1.1 MiB")
        choose(page, f"Plans of {admin.name}", "Rename")
        answer(page, "Save", Name=team)
        press(page, f"Members of {team}")
        dialog = page.get_by_role("dialog")
        for member in (name, admin.name):
            dialog.get_by_label("Account").select_option(member)
            press(dialog, "Add")
            expect(dialog.get_by_label(f"Role of {member}")).to_be_visible()
        dialog.get_by_label(f"Role of {name}").select_option("read")
        with page.expect_response(re.compile("/api/v1/accounts$")):
            press(page, "Make reader")
        check_accessibility(page)
        press(dialog, "Done")
        expect(page.get_by_role("navigation").get_by_role("link", name=team)).to_be_visible()
        [made] = listed("teams", team)
        assert made["quota"] == int(1.1 * 2**20)
        roles = {member["name"]: member["role"] for member in made["members"]}
        assert roles == {name: "read", admin.name: "write"}
        check_looks(page)

        admin.store("plan", space=made["id"])
        press(page, f"Members of {team}")
        press(dialog, f"Remove {name}")
        press(page, "Remove")
        expect(dialog.get_by_label(f"Role of {name}")).to_have_count(0)
        press(dialog, "Done")
        expect(line(teams, team)).not_to_contain_text(name)
        choose(page, team, "Delete")
        answer(page, "Delete team", Type_the="another team")
        expect(dialog.get_by_role("alert")).to_have_text("That is not the team's name.")
        answer(page, "Delete team", Type_the=team)
        expect(line(teams, team)).to_have_count(0)
        choose(page, name, "Delete")
        answer(page, "Delete account", Type_the=name)
        expect(line(accounts, name)).to_have_count(0)
        assert listed("teams", team) == listed("accounts", name) == []


def test_an_administrator_turns_off_a_lost_totp(shared_site, api, page):
    secret = api.post("account/totp", json={"password": PASSWORD}).json()["secret"]
    api.post("account/totp/confirm", json={"code": pyotp.TOTP(secret).now()}).raise_for_status()
    with shared_site.new_client(admin=True) as admin:
        open_app(page, shared_site, admin, "#admin")
    choose(page, api.name, "Turn off two-step sign-in")
    answer(page, "Turn off")
    expect(page.get_by_text("Two-step sign-in is off.")).to_be_visible()
    assert api.get("account").json()["totp"] is False


def test_only_an_administrator_sees_throughput_and_their_pages(shared_site, visit, new_page):
    page = visit("#devices")
    cpu = page.get_by_role("region").filter(has_text="Ready").first
    expect(cpu.get_by_role("list", name="Ciphers")).to_contain_text("3des (legacy)")
    expect(page.get_by_role("figure")).to_have_count(0)
    for fragment, title in {"#admin": "Administration", "#audit": "Audit log"}.items():
        expect(go(page, fragment)).to_have_title(re.compile(title))
        expect(page.get_by_text("Only for administrators")).to_be_visible()
        expect(page.get_by_role("link", name=title)).to_have_count(0)

    with shared_site.new_client(admin=True) as admin:
        page = open_app(new_page(), shared_site, admin, "#devices")
        expect(page.get_by_role("figure").first).to_contain_text("peak")
        admin.store("large", noise(2 * EPOCH))
    plot = page.get_by_role("figure").filter(has_text=re.compile(r"peak [\d.]+ [KMG]iB/s")).first
    expect(plot.locator(".curve")).to_have_attribute("d", re.compile("^M.*L"))
    page.get_by_text("Measured costs").first.click()
    expect(page.get_by_role("row", name="aes-256-gcm").first).to_contain_text("iB/s")
    check_looks(page)
