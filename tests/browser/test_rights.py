"""Team roles, moves between spaces, and limited tokens, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.browser.looks import HOSTILE, answer, check_looks, line
from tests.browser.manager import choose, dialog, expect_names, press, row
from tests.browser.support import go, open_app


@pytest.fixture
def join(admin, api):
    def join_new_team(role):
        team = admin.post("teams", json={"name": f"{role} {api.name}"}).json()
        admin.put(f"teams/{team['id']}/members/{api.name}", json={"role": role}).raise_for_status()
        return team

    return join_new_team


def buttons(page, name):
    return page.get_by_role("button", name=name)


def test_only_a_manager_is_offered_deleting_for_good_and_moving_out(api, visit, join):
    teams = [join(role)["id"] for role in ("write", "manage")]
    for team in teams:
        for path in ("f", "f", "gone"):
            api.store(path, space=team)
        api.delete("files/gone", params={"space": team}).raise_for_status()
        api.post("shares", params={"space": team}, json={"path": "f"}).raise_for_status()
    page = visit("#links")
    expect(line(page, "Active")).to_have_count(2)

    for manages, team in enumerate(teams):
        choose(go(page, f"#team/{team}"), "f", "Details")
        for offered in ("Rename", "Create link", "Restore this version"):
            expect(buttons(page, offered).first).to_be_visible()
        expect(buttons(page, "Delete this version")).to_have_count(manages)
        expect(page.get_by_text("managers can delete old versions")).to_have_count(1 - manages)
        choose(page, "f", "Move")
        picker = dialog(page, "Move “f”")
        expect(picker.get_by_label("Place")).to_have_count(manages)
        expect(picker.get_by_text("managers can move items out")).to_have_count(1 - manages)
        press(picker, "Cancel")

        go(page, f"#trash?space={team}").get_by_label("Select gone").check()
        expect(buttons(page, "for good")).to_have_count(2 * manages)
        expect(buttons(page, "Empty trash")).to_have_count(manages)
        expect(page.get_by_text("managers can delete them for good")).to_have_count(1 - manages)
        press(page, "Restore")
        expect(page.get_by_text("The trash is empty", exact=True)).to_be_visible()


def test_a_move_to_another_space_keeps_versions_and_links_and_is_undone(api, visit, join):
    team = join("manage")
    for content in (b"old", b"new"):
        api.store("d/f", content)
    api.put("folders/d", params={"space": team["id"]}).raise_for_status()
    link = api.post("shares", json={"path": "d/f"}).json()["download_url"]
    page = visit("#/d")
    choose(page, "f", "Move")
    picker = dialog(page, "Move “f”")
    picker.get_by_label("Place").select_option(team["id"])
    expect(picker.get_by_role("status")).to_contain_text(f"Members of {team['name']} get access.")
    press(picker, "d")
    check_looks(page)
    press(picker, "Move here")
    expect(page.get_by_text(f"Moved “f” to d in {team['name']}.")).to_be_visible()
    assert (api.names("d"), api.fetch("d/f", space=team["id"])) == ([], b"new")
    press(page, "Undo")
    expect(page.get_by_text("Put back “f”.")).to_be_visible()
    expect_names(page, ["f"])
    assert (len(api.get("versions/d/f").json()["items"]), api.get(link).content) == (2, b"new")


def test_a_writer_is_warned_that_a_move_into_the_team_is_final(api, visit, join):
    team, _ = join("write"), join("read")
    api.store("f")
    page = visit()
    choose(page, "f", "Move")
    picker = dialog(page, "Move “f”")
    expect(picker.get_by_role("option")).to_have_text(["My files", team["name"]])
    picker.get_by_label("Place").select_option(team["id"])
    expect(picker.get_by_role("status")).to_contain_text("You can't undo this move")
    press(picker, "Move here")
    expect(page.get_by_text(f"Moved “f” to {team['name']}.")).to_be_visible()
    expect(row(page, "f")).to_have_count(0)
    expect(buttons(page, "Undo")).to_have_count(0)


def test_a_member_is_made_a_manager_and_takes_over_links(shared_site, admin, api, page, join):
    team = join("write")
    api.store("f", space=team["id"])
    api.post("shares", params={"space": team["id"]}, json={"path": "f"}).raise_for_status()
    open_app(page, shared_site, admin, "#admin")
    press(page, f"Members of {team['name']}")
    members = dialog(page, "Members of")
    expect(members).to_contain_text("Can manageAlso deletes for good")
    members.get_by_label("Account").select_option(admin.name)
    members.get_by_label("Role", exact=True).select_option("manage")
    press(members, "Add")
    expect(members.get_by_label(f"Role of {admin.name}")).to_have_value("manage")
    with page.expect_response("**/api/v1/accounts"):
        members.get_by_label(f"Role of {api.name}").select_option("manage")
    assert api.get("spaces").json()["items"][1]["rights"] == "full"
    check_looks(page)
    press(members, f"Remove {api.name}")
    page.get_by_label("Their links").select_option(label=f"Hand them over to {admin.name}")
    press(page, "Remove")
    expect(page.get_by_text(f"{admin.name} has the links now.")).to_be_visible()
    assert len(admin.get("shares").json()["items"]) == 1


def test_a_token_is_limited_to_rights_a_space_and_a_folder(shared_site, api, visit, join):
    team = join("write")
    api.store(f"backups/{HOSTILE}/old", space=team["id"])
    page = visit("#account")
    expect(line(page, "All spaces")).to_contain_text("Full access")
    press(page, "Create token")
    page.get_by_label("Add-only").check()
    page.get_by_label("Space", exact=True).select_option(team["id"])
    press(page, "Choose a folder")
    picker = dialog(page, "Limit the token to a folder", check=True)
    for step in ("backups", HOSTILE, "Choose"):
        press(picker, step)
    place = f"{team['name']} / backups / {HOSTILE}"
    expect(page.get_by_text(f"The token sees only {place}")).to_be_visible()
    check_looks(page)
    answer(page, "Create token", Label="nightly")
    secret = page.get_by_role("textbox", name="Token", exact=True).input_value()
    answer(page, "I have saved it")
    expect(line(page, "nightly")).to_contain_text(f"Add-onlyOnly {place}")
    check_looks(page)
    with shared_site.client(secret) as script:
        script.store("new", b"new")
        assert script.get_file("old").status_code == 403
    assert api.fetch(f"backups/{HOSTILE}/new", space=team["id"]) == b"new"

    api.delete("folders/backups", params={"space": team["id"]}).raise_for_status()
    expect(go(page, "#/").get_by_text("This folder is empty")).to_be_visible()
    expect(line(go(page, "#account"), "nightly")).to_contain_text("a folder that is no longer in")
