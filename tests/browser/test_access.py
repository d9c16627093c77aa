"""Ending access: a lost device, tokens, and a team member's links."""

import pytest
from playwright.sync_api import expect

from tests.browser.looks import answer, check_looks, choose, line
from tests.browser.manager import dialog, press
from tests.browser.support import open_app
from tests.site import PASSWORD

NEW = "another password"


def works(client):
    return client.get("account").is_success


def share(api, **params):
    api.store("f", **params)
    return api.post("shares", json={"path": "f"}, params=params).json()["download_url"]


@pytest.mark.parametrize("everything", [False, True])
def test_an_owner_ends_all_access(shared_site, api, visit, everything):
    link, laptop = share(api), shared_site.client()
    laptop.post("session", json={"name": api.name, "password": PASSWORD}).raise_for_status()
    page = visit("#account")
    press(page, "End all access")
    form = answer(page, "End all access", Your_password="not the password")
    expect(form.get_by_role("alert")).to_have_text("The password is wrong.")
    check_looks(page)
    form.get_by_label("Revoke all my links").set_checked(everything)
    new = {"New_password": NEW, "Repeat": NEW} if everything else {}
    answer(page, "End all access", Your_password=PASSWORD, **new)
    ended = "1 token or S3 key"
    kept = "Links and shared folders go on working."
    told = f", {ended} and 1 link." if everything else f" and {ended}. {kept}"
    expect(dialog(page, "Access is ended")).to_contain_text(f"Ended 1 session{told}")
    press(page, "Close")
    expect(page.get_by_text("There are no tokens.")).to_be_visible()
    assert [works(api), works(laptop)] == [False, False]
    assert shared_site.client().get(link).is_success != everything
    login = {"name": api.name, "password": NEW if everything else PASSWORD}
    assert shared_site.client().post("session", json=login).is_success


def test_an_administrator_ends_all_access(shared_site, admin, api, page):
    link = share(api)
    open_app(page, shared_site, admin, "#admin")
    choose(page, api.name, "End all access")
    page.get_by_label("Revoke all its links").check()
    answer(page, "End all access")
    expect(page.get_by_text("Ended 0 sessions, 1 token or S3 key and 1 link.")).to_be_visible()
    assert (works(api), admin.get(link).status_code) == (False, 404)


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("deed", ["Change password", "Reset password", "Enable"])
def test_tokens_are_kept_only_when_asked(shared_site, admin, api, page, deed, keep):
    fields = {"New_password": NEW}
    if deed == "Change password":
        press(open_app(page, shared_site, api, "#account"), deed)
        fields |= {"Current": PASSWORD, "Repeat": NEW}
    else:
        if deed == "Enable":
            admin.patch(f"accounts/{api.name}", json={"disabled": True}).raise_for_status()
            fields = {}
        choose(open_app(page, shared_site, admin, "#admin"), api.name, deed)
    page.get_by_role("dialog").get_by_label("API tokens").set_checked(keep)
    expect(answer(page, deed, **fields)).to_have_count(0)
    assert works(api) == keep


def test_revoking_a_token_says_that_those_it_made_end_too(shared_site, api, visit):
    page = visit("#account")
    press(page, "Create token")
    page.get_by_label("Full access").check()
    answer(page, "Create token", Label="laptop")
    laptop = shared_site.client(page.get_by_role("textbox", name="Token", exact=True).input_value())
    made = shared_site.client(laptop.post("tokens", json={"label": "script"}).json()["token"])
    answer(page, "I have saved it")
    expect(page.locator("dialog")).to_have_count(0)
    page.reload()
    expect(line(page, "script")).to_contain_text("by “laptop”")
    press(page, "Revoke laptop")
    expect(page.get_by_role("dialog")).to_contain_text("tokens and S3 keys that were made with it")
    answer(page, "Revoke")
    expect(line(page, "script")).to_have_count(0)
    assert not works(made)


@pytest.mark.parametrize("hand_over", [False, True])
@pytest.mark.parametrize("deed", ["Make reader", "Remove"])
def test_lowering_a_member_asks_about_their_links(shared_site, admin, api, page, deed, hand_over):
    team = admin.post("teams", json={"name": f"Team of {api.name}"}).json()
    for name in (admin.name, api.name):
        admin.put(f"teams/{team['id']}/members/{name}", json={"role": "write"}).raise_for_status()
    open_app(page, shared_site, admin, "#admin")
    press(page, f"Members of {team['name']}")
    role = page.get_by_label(f"Role of {api.name}")
    expect(role).to_be_visible()
    link = share(api, space=team["id"])

    def begin():
        press(page, f"Remove {api.name}") if deed == "Remove" else role.select_option("read")
        expect(page.get_by_text(f"{api.name} has 1 link to the team's files.")).to_be_visible()

    begin()
    press(page, "Cancel")
    expect(line(page.get_by_role("dialog"), "1 link")).to_be_visible()
    expect(role).to_have_value("write")
    begin()
    press(page, deed)
    expect(page.locator("select:invalid")).to_have_accessible_name("Their links")
    fate = f"Hand them over to {admin.name}" if hand_over else "End them for good"
    page.get_by_label("Their links").select_option(label=fate)
    press(page, deed)
    expect(role).to_have_count(0) if deed == "Remove" else expect(role).to_have_value("read")
    expect(page.get_by_role("dialog")).to_have_count(1)
    assert admin.get(link).is_success == hand_over
    assert len(admin.get("shares").json()["items"]) == hand_over
