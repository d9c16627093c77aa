"""Teams, their members, and the file routes in a team's folder."""

import base64
import secrets
from urllib.parse import quote

import pytest

from tests.service.signing_in import catalogue_bytes
from tests.site import problem
from tests.support import F, eventually, noise

TUS = {"Tus-Resumable": "1.0.0"}


class Team:
    def __init__(self, admin):
        self.admin = admin
        self.name = f"Design & R#D {secrets.token_hex(4)}"
        self.id = admin.post("teams", json={"name": self.name}).raise_for_status().json()["id"]
        self.route = f"teams/{self.id}"
        self.space = {"space": self.id}

    def admit(self, client, role="write"):
        route = f"{self.route}/members/{client.name}"
        return self.admin.put(route, json={"role": role}).raise_for_status().json()

    def expel(self, client):
        return self.admin.delete(f"{self.route}/members/{client.name}")

    def listed(self):
        teams = self.admin.get("teams").json()["items"]
        return next((team for team in teams if team["id"] == self.id), None)


@pytest.fixture(scope="module")
def admin(shared_site):
    with shared_site.new_client(admin=True) as client:
        yield client


@pytest.fixture(scope="module")
def colleague(shared_site):
    with shared_site.new_client() as client:
        yield client


@pytest.fixture
def team(admin):
    return Team(admin)


def begin_upload(client, size, route="uploads", **params):
    path = base64.b64encode(b"resumable").decode()
    headers = TUS | {"Upload-Length": str(size), "Upload-Metadata": f"path {path}"}
    reply = client.post(route, headers=headers, params=params).raise_for_status()
    return client.base_url.join(reply.headers["location"])


def test_a_team_is_found_by_id_or_by_name_in_any_case(admin, api, team, shared_site):
    assert team.admit(api) == team.listed()
    assert team.listed()["members"] == [{"name": api.name, "role": "write", "links": 0}]
    api.store("f", b"ours", space=team.name.upper())
    assert (api.fetch("f", **team.space), api.names()) == (b"ours", [])
    assert problem(admin.post("teams", json={"name": team.name.lower()})) == (409, "already_exists")

    renamed = f"Équipe {team.id}"
    for old, new in ((team.name, renamed.lower()), (renamed, renamed)):
        assert admin.patch(f"teams/{quote(old)}", json={"name": new}).json()["name"] == new
    assert api.fetch("f", space=f"E\u0301quipe {team.id}") == b"ours"
    assert problem(api.get_file("f", params={"space": team.name})) == (404, "not_found")
    taken = admin.patch(team.route, json={"name": Team(admin).name})
    assert problem(taken) == (409, "already_exists")
    stored = catalogue_bytes(shared_site) + shared_site.log.read_bytes()
    assert (team.name.encode() in stored, renamed.encode() in stored) == (False, False)


@pytest.mark.parametrize("name", ["", " ", " .. ", "a/b", "a\n", "a\0", "ab" * 16, " " + "AB" * 16])
def test_a_teams_name_follows_the_rules_for_folders_and_is_no_id(admin, name):
    assert problem(admin.post("teams", json={"name": name})) == (400, "invalid_name")


def test_a_teams_name_is_limited_like_a_folders(admin):
    assert problem(admin.post("teams", json={"name": "é" * 128})) == (413, "limit_exceeded")


def test_a_home_is_no_team(admin, api, team):
    home = api.get("spaces").json()["items"][0]["id"]
    for reply in (
        admin.put(f"teams/{home}/members/{admin.name}", json={"role": "read"}),
        admin.delete(f"teams/{home}?delete_files=true"),
        admin.delete("teams/unheard-of"),
        admin.get("folders/", params={"space": home}),
        admin.put(f"{team.route}/members/nobody", json={"role": "read"}),
        team.expel(api),
    ):
        assert problem(reply) == (404, "not_found")


def test_a_reader_changes_nothing_and_a_stranger_sees_nothing(admin, api, colleague, team):
    team.admit(api)
    version = api.store("d/f", b"ours", **team.space)["etag"].strip('"')
    gone = api.store("gone", **team.space)["id"]
    api.delete("files/gone", params=team.space)
    reads = ["files/d/f", "folders/d", "versions/d/f", "trash", "usage", "archives/d"]
    writes = [
        ("PUT", "files/d/f", None),
        ("PATCH", "files/d/f", {"modified_at": "2020-01-01T00:00:00Z"}),
        ("DELETE", "files/d/f", None),
        ("PUT", "folders/e", None),
        ("POST", "folders/d", None),
        ("DELETE", "folders/d", None),
        ("POST", "move", {"from": "d", "to": "e"}),
        ("POST", "copy", {"from": "d", "to": "e"}),
        ("POST", "versions/d/f", {"version": version}),
        ("POST", f"trash/{gone}/restore", None),
        ("DELETE", f"trash/{gone}", None),
        ("DELETE", "trash", None),
        ("POST", "uploads", None),
        ("POST", "shares", {"path": "d"}),
    ]
    team.admit(colleague, "read")
    for client, reading, writing in ((colleague, 200, 403), (admin, 404, 404)):
        for route in reads:
            assert client.get(route, params=team.space).status_code == reading, route
        for method, route, form in writes:
            reply = client.request(method, route, json=form, params=team.space, headers=TUS)
            assert reply.status_code == writing, (method, route)
    assert colleague.fetch("d/f", **team.space) == b"ours"


def test_a_team_has_its_own_quota_and_trash(admin, api, colleague, team):
    team.admit(api)
    team.admit(colleague)
    admin.patch(f"accounts/{api.name}", json={"quota": 1}).raise_for_status()
    assert admin.patch(team.route, json={"quota": 10}).json()["quota"] == 10
    stored = api.store("f", bytes(6), **team.space)
    api.delete("files/f", params=team.space)
    assert (api.used(), api.get("trash").json()["items"], team.listed()["used"]) == (0, [], 6)
    assert problem(colleague.put_file("g", bytes(5), params=team.space)) == (507, "quota_exceeded")

    api.delete("trash")
    assert problem(api.post(f"trash/{stored['id']}/restore")) == (404, "not_found")
    colleague.post(f"trash/{stored['id']}/restore", params=team.space).raise_for_status()
    assert api.fetch("f", **team.space) == bytes(6)
    assert admin.patch(team.route, json={}).json()["quota"] == 10
    assert admin.patch(team.route, json={"quota": None}).json()["quota"] is None
    assert colleague.put_file("g", bytes(5), params=team.space).status_code == 201


def test_files_and_their_authors_outlive_a_deleted_member(admin, api, colleague, team):
    for member, content in ((colleague, b"draft"), (api, b"final")):
        team.admit(member)
        member.store("f", content, **team.space)
    link = api.post("shares", json={"path": "f"}, params=team.space).json()["download_url"]
    begin_upload(api, 100, **team.space)
    assert admin.delete(f"accounts/{api.name}").status_code == 204

    versions = colleague.get("versions/f", params=team.space).json()["items"]
    assert [version["author"] for version in versions] == [api.name, colleague.name]
    assert (colleague.fetch("f", **team.space), colleague.get(link).status_code) == (b"final", 404)
    listed = team.listed()
    assert (listed["used"], [each["name"] for each in listed["members"]]) == (10, [colleague.name])


@pytest.mark.parametrize("how", ["removed", "lowered"])
def test_links_and_uploads_end_with_the_right_to_write(api, colleague, team, shared_site, how):
    def link(client, space):
        client.store("d/f", **space)
        return client.post("shares", json={"path": "d/f"}, params=space).json()["download_url"]

    team.admit(api)
    team.admit(colleague)
    links = [link(api, team.space), link(api, {}), link(colleague, team.space)]
    uploads = [begin_upload(api, 100, **team.space), begin_upload(api, 100)]
    drop = api.post("shares", json={"path": "d", "kind": "drop"}, params=team.space).json()
    begin_upload(colleague, 1000, f"links/{drop['url'].rpartition('/')[2]}/uploads")
    team.admit(api)  # The same role again ends nothing.
    assert team.listed()["used"] == 1102

    before = shared_site.objects()
    request = f"PUT files/late?space={team.id}"
    with api.raw(request, f"Content-Length: {9 * F}", body=bytes(8 * F)) as upload:
        eventually(lambda: shared_site.objects("tmp") - before)
        team.expel(api) if how == "removed" else team.admit(api, "read")
        upload.sendall(bytes(F))
        assert upload.status() == (404 if how == "removed" else 403)
    assert api.get_file("d/f", params=team.space).status_code == (404 if how == "removed" else 200)
    eventually(lambda: shared_site.objects() <= before)

    team.admit(api)  # Nothing comes back with the member.
    assert [colleague.get(each).status_code for each in links] == [404, 200, 200]
    assert [api.head(each, headers=TUS).is_success for each in uploads] == [False, True]
    assert team.listed()["used"] == 2


def test_a_manager_who_becomes_a_writer_keeps_links_and_uploads(admin, api, colleague, team):
    assert team.admit(api, "manage")["members"][0]["role"] == "manage"
    api.store("f", **team.space)
    link = api.post("shares", json={"path": "f"}, params=team.space).json()["download_url"]
    upload = begin_upload(api, 100, **team.space)
    assert team.admit(api, "write")["members"] == [{"name": api.name, "role": "write", "links": 1}]
    assert (api.get(link).status_code, api.head(upload, headers=TUS).is_success) == (200, True)

    team.admit(colleague, "manage")
    route, hand_over = f"{team.route}/members/{api.name}", {"links_to": colleague.name}
    assert problem(admin.put(route, json={"role": "manage"} | hand_over)) == (
        400,
        "invalid_request",
    )
    members = admin.put(route, json={"role": "read"} | hand_over).json()["members"]
    assert {each["role"]: each["links"] for each in members} == {"read": 0, "manage": 1}


def test_a_team_with_files_is_deleted_only_on_purpose(admin, api, team, shared_site):
    assert admin.delete(Team(admin).route).status_code == 204
    team.admit(api)
    api.store("f", b"mine")
    stored = api.store("d/f", noise(3 * F), **team.space)
    link = api.post("shares", json={"path": "d"}, params=team.space).json()["download_url"]
    upload = begin_upload(api, 100, **team.space)
    assert problem(admin.delete(team.route)) == (409, "conflict")
    assert api.fetch("d/f", **team.space) == noise(3 * F)

    assert admin.delete(team.route, params={"delete_files": True}).status_code == 204
    assert (team.listed(), len(api.get("spaces").json()["items"])) == (None, 1)
    assert (api.get(link).status_code, api.head(upload, headers=TUS).status_code) == (404, 404)
    eventually(lambda: not shared_site.manifest_of(stored).exists())
    assert api.fetch("f") == b"mine"
    assert admin.post("teams", json={"name": team.name}).json()["used"] == 0
