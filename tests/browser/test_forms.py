"""Forms send what was typed and edited, once, and lose nothing that is shown only once."""

import json
from pathlib import Path

import pyotp
import pytest
from playwright.sync_api import expect

from tests.browser.looks import answer, choose, line
from tests.browser.manager import dialog, press
from tests.browser.support import open_app
from tests.site import PASSWORD

READ = """async (texts) => {
  const { parseSize, formatLimit } = await import("./static/sizes.js");
  return texts.map((text) => {
    try {
      return [parseSize(text), formatLimit(parseSize(text))];
    } catch (error) {
      return error.message;
    }
  });
}"""
SIZES = {
    "500 mb": [500 * 10**6, "500 MB"],
    "1,5 GB": [1500 * 10**6, "1.5 GB"],
    "2 TB": [2 * 10**12, "2 TB"],
    " 1.5gib ": [3 * 2**29, "1.5 GiB"],
    "1.1 GiB": [1181116006, "1.1 GiB"],
    "4.35 GB": [4350 * 10**6, "4.35 GB"],
    ".5 TB": [500 * 10**9, "500 GB"],
    "0.125 TiB": [2**37, "128 GiB"],
    "1\N{NARROW NO-BREAK SPACE}500 MB": [1500 * 10**6, "1.5 GB"],
    "1,234,567 bytes": [1234567, "1234567 B"],
    "1.000,5 MB": [1000500000, "1000.5 MB"],
    "0": [0, "0 B"],
}
REFUSED = {
    "500": "Add a unit",
    "1,500 GB": "Write 1500 or 1.5.",
    "1.125 TB": "Write 1125 or 1.1250.",
    "2 gigs": "gigs is not a unit",
    "1,5,0 GB": "not a number",
    "1.5 B": "not a whole number of bytes",
    "-1 GB": "Write a size like",
    "1e3 MB": "Write a size like",
    "99 PB": "too large",
}


@pytest.fixture
def team(admin):
    return admin.post("teams", json={"name": f"Team of {admin.name}"}).json()


def listed(admin, route, wanted):
    return next(each for each in admin.get(route).json()["items"] if each["id"] == wanted["id"])


def test_a_size_is_read_as_typed_or_refused_with_the_cause(visit):
    page = visit()
    assert dict(zip(SIZES, page.evaluate(READ, list(SIZES)), strict=True)) == SIZES
    for cause, message in zip(REFUSED.values(), page.evaluate(READ, list(REFUSED)), strict=True):
        assert cause in message


def test_a_size_means_the_same_as_on_the_command_line(visit):
    vectors = json.loads((Path(__file__).parents[1] / "service/sizes.json").read_text())
    with_units = [text if text.strip()[-1].isalpha() else f"{text} B" for text in vectors["read"]]
    page = visit()
    assert [read[0] for read in page.evaluate(READ, with_units)] == list(vectors["read"].values())
    assert {type(read) for read in page.evaluate(READ, list(vectors["refused"]))} == {str}


def test_a_quota_is_shown_back_as_it_was_typed(shared_site, admin, api, page):
    open_app(page, shared_site, admin, "#admin")
    choose(page, api.name, "Set quota")
    form = answer(page, "Save", Quota="500")
    expect(form.get_by_role("alert")).to_have_text("Add a unit, as in 500 GB.")
    form.get_by_label("Quota").fill("1,5 gb")
    expect(form).to_contain_text("1.5 GB is 1,500,000,000 bytes.")
    api.store("f", bytes(2500))
    press(form, "Save")
    accounts = page.get_by_role("region", name="Accounts")
    expect(line(accounts, api.name)).to_contain_text("2.5 kB of 1.5 GB used")
    assert api.get("account").json()["quota"] == 1_500_000_000


def test_only_what_was_edited_is_sent(shared_site, admin, team, page):
    open_app(page, shared_site, admin, "#admin")
    choose(page, team["name"], "Rename")
    dialog(page, f"Change {team['name']}")
    admin.patch(f"teams/{team['id']}", json={"quota": 77}).raise_for_status()
    answer(page, "Save", Name=f"Crew of {admin.name}")
    teams = page.get_by_role("region", name="Teams")
    expect(line(teams, f"Crew of {admin.name}")).to_contain_text("0 B of 77 B used")

    choose(page, f"Crew of {admin.name}", "Rename")
    dialog(page, "Change Crew")
    admin.patch(f"teams/{team['id']}", json={"name": team["name"]}).raise_for_status()
    answer(page, "Save", Quota="1 kB")
    expect(line(teams, team["name"])).to_contain_text("0 B of 1 kB used")

    choose(page, admin.name, "Set quota")
    dialog(page, "Quota of")
    admin.patch(f"accounts/{admin.name}", json={"quota": 88}).raise_for_status()
    answer(page, "Save")
    expect(page.get_by_text("The quota is set.")).to_be_visible()
    assert admin.get("account").json()["quota"] == 88


def test_enter_twice_adds_one_member(shared_site, admin, team, api, page):
    open_app(page, shared_site, admin, "#admin")
    press(page, f"Members of {team['name']}")
    members = page.get_by_role("dialog")
    members.get_by_label("Account").select_option(api.name)
    add = members.get_by_role("button", name="Add")
    add.press("Enter")
    expect(members.get_by_label(f"Role of {api.name}")).to_be_visible()
    expect(add).to_be_focused()
    page.keyboard.press("Enter")
    expect(members.get_by_label("Account")).to_be_focused()
    assert [member["name"] for member in listed(admin, "teams", team)["members"]] == [api.name]


def test_a_second_press_does_not_reach_the_next_row(shared_site, api, visit):
    with shared_site.client() as elsewhere:
        for _ in range(3):
            elsewhere.post("session", json={"name": api.name, "password": PASSWORD})
    page = visit("#account")
    sessions = page.get_by_role("region", name="Sessions")
    buttons = sessions.get_by_role("button", name="Sign out")
    buttons.first.press("Enter")
    expect(buttons).to_have_count(2)
    expect(sessions.locator("[tabindex='-1']")).to_be_focused()

    buttons.first.click()
    expect(buttons).to_have_count(1)
    sent = []
    page.on("request", lambda request: sent.append(request.method))
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.evaluate("fetch('healthz')")
    assert sent == ["GET"]


def test_the_warning_before_deleting_an_account_has_its_present_size(shared_site, admin, api, page):
    open_app(page, shared_site, admin, "#admin")
    expect(page.get_by_label(f"Actions for {api.name}", exact=True)).to_be_visible()
    api.store("a", bytes(2048))
    choose(page, api.name, "Delete")
    warning = dialog(page, f"Delete {api.name}?")
    expect(warning).to_contain_text("all its files (2.0 KiB)")
    api.store("b", bytes(1024))
    answer(page, "Delete account", Type_the=api.name)
    expect(warning).to_contain_text("all its files (3.0 KiB)")
    assert api.names() == ["a", "b"]
    answer(page, "Delete account")
    expect(page.get_by_text(f"Deleted {api.name}.")).to_be_visible()


def test_esc_asks_before_recovery_codes_or_a_token_are_gone(api, visit):
    page = visit()
    secret = api.post("account/totp", json={"password": PASSWORD}).json()["secret"]
    api.post("account/totp/confirm", json={"code": pyotp.TOTP(secret).now()}).raise_for_status()
    visit("#account")
    for action, fields, title in [
        ("Make new codes", {"password": PASSWORD}, "Your recovery codes"),
        ("Create token", {"Label": "script"}, "Your new token"),
    ]:
        press(page, action)
        answer(page, action, **fields)
        shown = (
            dialog(page, title).locator(".codes, .secret").evaluate("e => e.value ?? e.innerText")
        )
        for next_title in ("Close without saving?", title) * 2:
            page.keyboard.press("Escape")
            dialog(page, next_title)
        assert page.locator(".codes, .secret").evaluate("e => e.value ?? e.innerText") == shown
        page.keyboard.press("Escape")
        press(dialog(page, "Close without saving?"), "Close anyway")
        expect(page.locator("dialog")).to_have_count(0)
