"""Who gets in, and what of the account's spaces a drive shows."""

import pytest

from tests.dav.support import OC, Dav, lockinfo, new_team, refusal, set_role
from tests.service.signing_in import sign_in
from tests.site import PASSWORD
from tests.support import eventually

PROPERTY = (
    '<propertyupdate xmlns="DAV:"><set><prop><x xmlns="urn:x"/></prop></set></propertyupdate>'
)
ADDRESSES = [
    ("PROPFIND", "/dav/"),
    ("GET", "/dav/f"),
    ("DELETE", "/dav/f"),
    ("GET", "/remote.php/webdav/f"),
    ("GET", "/remote.php/dav/files/{name}/f"),
    ("HEAD", "/remote.php/dav"),
    ("MKCOL", "/remote.php/dav/uploads/{name}/u"),
    ("GET", "/ocs/v2.php/cloud/user"),
    ("GET", "/ocs/v1.php/cloud/users/{name}"),
    ("DELETE", "/ocs/v2.php/core/apppassword"),
]


def changes(dav, folder=""):
    """The status of each method that changes something."""
    file, new = f"{folder}f", f"{folder}new"
    return {
        dav.status("PUT", file, b"y"),
        dav.status("PUT", new, b"y"),
        dav.status("MKCOL", new),
        dav.status("PROPPATCH", file, PROPERTY),
        dav.status("LOCK", file, lockinfo()),
        dav.status("LOCK", new, lockinfo()),
        dav.copy(file, new),
        dav.move(file, new),
        dav.status("DELETE", file),
    }


def test_only_a_token_of_the_named_account_gets_in(shared_site, dav, colleague):
    dav.put("f")
    with shared_site.client() as browser:
        csrf = sign_in(browser, dav.name).raise_for_status().json()["csrf_token"]
        session = browser.cookies["strongroom_session"]
        ways = [
            {},
            {"auth": (dav.name, PASSWORD)},
            {"auth": (dav.name, session)},
            {"auth": (dav.name, colleague.token)},
            {"auth": (colleague.name, dav.token)},
            {"headers": {"Authorization": "Bearer"}},
            {"headers": {"Authorization": "Basic !"}},
            {"headers": {"Authorization": "Negotiate abcd"}},
            {"headers": {"X-CSRF-Token": csrf}},
        ]
        for method, path in ADDRESSES:
            for way in ways:
                reply = browser.request(method, dav.origin + path.format(name=dav.name), **way)
                assert reply.status_code == 401, (path, way)
                assert reply.headers["www-authenticate"].startswith("Basic ")
    assert dav.get("f") == b"x"


def test_the_real_password_is_refused_with_advice_and_locks_nobody_out(shared_site, dav):
    with shared_site.client() as client:
        right, wrong = (client.get(dav.url, auth=(dav.name, each)) for each in (PASSWORD, "wrong"))
        assert "Connect a device" in refusal(right)[1]
        assert right.content == wrong.content
        for _ in range(12):
            client.get(dav.url, auth=(dav.name, "wrong"))
        assert sign_in(client, dav.name).status_code == 201


@pytest.mark.parametrize("spelling", ["{upper}", "HOST\\{name}", " {name} "])
def test_a_name_as_people_and_windows_give_it(shared_site, dav, spelling):
    name = spelling.format(name=dav.name, upper=dav.name.upper())
    with shared_site.client(auth=(name, f"{dav.token} ")) as client:
        assert client.get(dav.url).status_code == 200


def test_anothers_address_shows_nothing(cloud, colleague):
    colleague.put("f")
    cloud.put("f")
    theirs = f"{cloud.origin}/remote.php/dav/files/{colleague.name}"
    assert cloud.status("GET", f"{theirs}/f") == 404
    assert cloud.status("COPY", "f", destination=f"{theirs}/g") == 403
    assert cloud.status("GET", f"{cloud.origin}/ocs/v1.php/cloud/users/{colleague.name}") == 404


def test_a_tokens_rights_hold(shared_site, dav):
    dav.put("f")
    with Dav(shared_site, dav.api, rights="read") as reader:
        assert (changes(reader), reader.get("f")) == ({403}, b"x")
    with Dav(shared_site, dav.api, rights="add") as adder:
        assert [adder.status("PUT", name) for name in ("f", "new")] == [403, 201]
        asked = [
            adder.status(method, path, depth=0)
            for method in ("GET", "PROPFIND")
            for path in ("", "f", "no")
        ]
        assert {
            *asked,
            adder.move("new", "f"),
            adder.copy("f", "g"),
            adder.status("DELETE", "f"),
        } == {403}
    assert dav.history("f") == [b"x"]


def test_a_folder_token_has_that_folder_alone(shared_site, dav, admin):
    new_team(admin, {dav.api: "write"})
    dav.api.store("above/inside/f")
    dav.api.store("secret", bytes(1000))
    dav.lock("above")
    with Dav(shared_site, dav.api, path="above/inside") as limited:
        assert limited.names() == ["f"]
        assert "above" not in (text := limited.send("PROPFIND", depth=1).text)
        assert "inside" not in text
        assert limited.value("", "d:quota-used-bytes") == "1"
        assert limited.status("PUT", "g") == 423


def test_teams_are_folders_at_the_top(dav, colleague, admin):
    team = new_team(admin, {dav.api: "write", colleague.api: "read"}, quota=100)
    dav.put(f"{team}/f", b"ours")
    assert (dav.names(), colleague.get(f"{team}/f")) == ([team], b"ours")
    assert dav.api.fetch("f", space=team) == b"ours"
    assert dav.value(team, "d:quota-available-bytes") == "96"
    assert changes(colleague, f"{team}/") == {403}
    dav.mkcol("d")
    assert {dav.status("DELETE", team), dav.move(team, "x"), dav.move("d", team)} == {403}
    assert dav.status("MKCOL", team) == 405


def test_a_team_never_hides_a_real_item(dav, admin):
    team = new_team(admin, {dav.api: "write"})
    dav.put(f"{team}/f", b"the team's")
    dav.api.store(f"{team}/f", b"my own")
    dav.api.store(f"{team} (team)", b"mine too")
    assert dav.names() == [team, f"{team} (team)", f"{team} (team 2)"]
    assert [dav.get(f"{name}/f") for name in (team, f"{team} (team 2)")] == [
        b"my own",
        b"the team's",
    ]


def test_the_tops_etag_follows_teams_and_rights(cloud, colleague, admin):
    def etag(path=""):
        return cloud.value(path, "d:getetag")

    seen = [etag()]
    team = new_team(admin, {cloud.api: "read", colleague.api: "write"})
    seen.append(etag())
    colleague.mkcol(f"{team}/d")
    seen.append(etag())
    inner = etag(f"{team}/d")
    assert cloud.value(f"{team}/d", "oc:permissions") == "G"
    set_role(admin, team, cloud.api, "write")
    assert len({*seen, etag(), etag()}) == 4
    assert etag(f"{team}/d") != inner
    allowed = [entry.text(f"{OC}permissions") for entry in cloud.list(team, "oc:permissions")]
    assert allowed == ["GCK", "GDNVCK"]


@pytest.mark.parametrize(("role", "keeps_id"), [("manage", True), ("write", False)])
def test_moving_out_of_a_team(dav, admin, role, keeps_id):
    team = new_team(admin, {dav.api: role})
    dav.mkcol(f"{team}/d")
    dav.put(f"{team}/d/f", b"ours")
    before = dav.item("d/f", space=team)["id"]
    assert (dav.move(f"{team}/d", "d"), dav.get("d/f"), dav.names(team)) == (201, b"ours", [])
    assert (dav.item("d/f")["id"] == before) == keeps_id
    assert dav.trash(space=team) == ([] if keeps_id else ["d"])


def test_changes_and_reads_are_audited_and_polls_are_not(shared_site, dav, admin):
    with shared_site.client() as stranger:
        stranger.request("PROPFIND", dav.url)
    dav.mkcol("d")
    dav.put("d/f")
    dav.stat("d/f")
    dav.names("d")
    dav.get("d/f")
    token = dav.lock("d/f")
    dav.send("LOCK", "d/f", if_=f"({token})").raise_for_status()
    dav.status("PUT", "d/f")
    dav.unlock("d/f", token)
    dav.move("d/f", "g")
    dav.delete("d")

    def events():
        found = admin.get("audit", params={"account": dav.name}).json()["items"]
        return [(e["action"], e["path"], e["outcome"]) for e in reversed(found) if e["path"]]

    eventually(lambda: ("folder.delete", "d", "ok") in events())
    assert events() == [
        ("folder.create", "d", "ok"),
        ("file.write", "d/f", "ok"),
        ("folder.list", "d", "ok"),
        ("file.read", "d/f", "ok"),
        ("item.lock", "d/f", "ok"),
        ("file.write", "d/f", "failed"),
        ("item.unlock", "d/f", "ok"),
        ("item.move", "d/f", "ok"),
        ("folder.delete", "d", "ok"),
    ]


def test_a_team_does_not_take_over_the_name_that_an_item_has_left(dav, admin):
    team = new_team(admin, {dav.api: "read"})
    dav.api.store(f"{team}/private")
    assert dav.move(team, "old") == 201
    set_role(admin, team, dav.api, "write")
    assert (dav.names(), dav.status("PUT", f"{team}/private")) == (["old", f"{team} (team)"], 409)
