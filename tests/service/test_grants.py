"""Shared folders on every entrance, and through a recovery. `tests/fs` has their rules."""

import pytest

from tests.dav.support import Dav
from tests.site import PASSWORD, problem
from tests.upkeep.support import lose_catalogue


def share(owner, path, colleague, role="write"):
    body = {"path": path, "account": colleague.name, "role": role}
    return owner.post("grants", json=body).raise_for_status().json()["id"]


def shared_with(api):
    spaces = api.get("spaces").json()["items"]
    return {each["name"]: each["role"] for each in spaces if each["kind"] == "shared"}


@pytest.fixture
def colleague(shared_site):
    with shared_site.new_client() as client:
        yield client


def test_a_shared_folder_is_a_space_a_folder_of_the_drive_and_a_token_s_mount(
    shared_site, api, colleague
):
    api.store("clients/Shoot/raw/a", b"a")
    made = api.post(
        "grants", json={"path": "clients/Shoot/", "account": f" {colleague.name.upper()}"}
    )
    assert (made.status_code, made.json()["role"]) == (201, "read")
    space = made.json()["id"]
    assert colleague.fetch("raw/a", space=space) == b"a"
    assert problem(colleague.put_file("b", params={"space": space})) == (403, "forbidden")
    assert share(api, "clients/Shoot", colleague) == space
    [listed] = api.get("folders/clients").json()["items"]
    assert (listed["shared"], listed["public"]) == (True, False)
    [*_, described] = colleague.get("spaces").json()["items"]
    assert described == {
        "id": space,
        "name": "Shoot",
        "kind": "shared",
        "owner": api.name,
        "role": "write",
        "rights": "write",
    } | dict.fromkeys(("team", "used", "quota"))

    with Dav(shared_site, colleague) as dav:
        assert dav.names() == ["Shoot"]
        assert dav.send("PUT", "Shoot/b", b"b").status_code == 201
        assert dav.send("DELETE", "Shoot").status_code == 403
        api.move("clients/Shoot", "Wedding").raise_for_status()
        assert (dav.names(), dav.names("Wedding")) == (["Wedding"], ["b", "raw"])
    token = colleague.post("tokens", json={"space": space, "path": "raw"}).json()["token"]
    with shared_site.client(token) as limited:
        assert limited.names() == ["a"]
        assert colleague.delete(f"grants/{space}").status_code == 204
        assert problem(limited.get("folders")) == (404, "not_found")
    assert (api.get("grants").json()["items"], api.fetch("Wedding/b")) == ([], b"b")


@pytest.mark.once
@pytest.mark.parametrize(
    "more", [{}, {"account": "a", "team": "b"}, {"account": "a", "role": "manage"}]
)
def test_a_grant_that_is_not_wholly_understood(api, more):
    api.store("d/f")
    assert problem(api.post("grants", json={"path": "d"} | more)) == (400, "invalid_request")


@pytest.mark.parametrize("links", [False, True])
def test_ending_all_access_ends_shared_folders_with_the_links(api, colleague, links):
    api.store("d/f")
    share(api, "d", colleague)
    order = {"password": PASSWORD, "links": links}
    api.post("account/revoke-access", json=order).raise_for_status()
    assert shared_with(colleague) == ({} if links else {"d": "write"})


def test_an_older_catalogue_undoes_no_ending_rewind_or_retention(site):
    with site.start().new_client(admin=True) as api, site.new_client() as colleague:
        names = ("kept", "ended", "lowered", "emptied")
        for name in names:
            api.store(f"{name}/f", b"good")
        ids = {name: share(api, name, colleague) for name in names}
        moment = api.get("activity").json()["items"][0]["ended_at"]
        api.store("kept/f", b"bad")
        site.succeed("snapshot")

        api.delete(f"grants/{ids['ended']}").raise_for_status()
        share(api, "lowered", colleague, "read")
        api.move("emptied/f", "private").raise_for_status()
        api.post("rewind", json={"path": "kept", "to": moment}).raise_for_status()
        home = api.get("spaces").json()["items"][0]["id"]
        api.put(f"storage/{home}/retention", json={"trash_days": None}).raise_for_status()
        lose_catalogue(site)
        site.succeed("rebuild")
        site.start()

        assert shared_with(colleague) == {"kept": "write", "lowered": "read"}
        assert colleague.fetch("f", space=ids["kept"]) == b"good"
        rules = {each["id"]: each["retention"] for each in api.get("storage").json()["items"]}
        assert rules[home] == {"trash_days": None}
