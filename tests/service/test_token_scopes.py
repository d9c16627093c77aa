"""Making and listing tokens with limits, and what those may do outside the file system."""

import pytest

from tests.service.test_teams import Team
from tests.site import PASSWORD, problem

FOR_FILES_ONLY = [
    {"rights": "add"},
    {"rights": "write"},
    {"path": "/"},
    {"path": "private/backups"},
    {"path": "private/backups", "rights": "read"},
]


@pytest.fixture
def admin(shared_site):
    with shared_site.new_client(admin=True, quota=100) as client:
        client.store("private/backups/f", b"123")
        yield client


def make(client, **form):
    return client.post("tokens", json=form).raise_for_status().json()


def listed(client, made):
    return next(each for each in client.get("tokens").json()["items"] if each["id"] == made["id"])


def limits(token):
    return token["rights"], token["read_only"], token["space"], token["path"]


def home_of(client):
    return client.get("spaces").json()["items"][0]["id"]


def test_a_token_is_shown_with_its_limits(admin):
    home, team = home_of(admin), Team(admin)
    team.admit(admin)
    admin.store("d/f", **team.space)
    for form, expected in (
        ({}, ("full", False, None, None)),
        ({"read_only": True}, ("read", True, None, None)),
        ({"read_only": True, "rights": "read"}, ("read", True, None, None)),
        ({"read_only": False, "rights": "add"}, ("add", False, None, None)),
        ({"path": "/"}, ("full", False, home, "/")),
        ({"space": home}, ("full", False, home, "/")),
        ({"path": "/private/backups/"}, ("full", False, home, "private/backups")),
        ({"space": team.name.upper()}, ("full", False, team.id, "/")),
        ({"space": team.id, "path": "d", "rights": "write"}, ("write", False, team.id, "d")),
    ):
        made = make(admin, **form)
        assert limits(made) == limits(listed(admin, made)) == expected


def test_a_request_that_names_no_clear_limit_makes_no_token(admin, api):
    for form, status in (
        ({"path": ""}, 400),
        ({"space": ""}, 400),
        ({"space": "", "path": "private"}, 400),
        ({"path": "//"}, 400),
        ({"path": "private/.."}, 400),
        ({"rights": "all"}, 400),
        ({"rights": None}, 400),
        ({"rights": "full", "read_only": True}, 400),
        ({"rights": "read", "read_only": False}, 400),
        ({"path": "missing"}, 404),
        ({"path": "private/backups/f"}, 404),
        ({"space": "no such team"}, 404),
        ({"space": Team(admin).id}, 404),
        ({"space": home_of(api)}, 404),
    ):
        assert problem(admin.post("tokens", json=form))[0] == status, form
    assert len(admin.get("tokens").json()["items"]) == 1


def test_the_path_follows_the_folder_while_the_account_can_reach_it(admin):
    made = make(admin, path="private/backups")
    admin.move("private", "archive").raise_for_status()
    assert listed(admin, made)["path"] == "archive/backups"
    admin.delete("folders/archive").raise_for_status()
    assert limits(listed(admin, made))[2:] == (home_of(admin), None)

    team = Team(admin)
    team.admit(admin)
    admin.store("d/f", **team.space)
    made = make(admin, path="d", **team.space)
    team.expel(admin)
    assert limits(listed(admin, made))[2:] == (team.id, None)


@pytest.mark.parametrize("form", FOR_FILES_ONLY, ids=str)
def test_a_token_for_files_is_kept_out_of_the_account(admin, shared_site, form):
    made, other = make(admin, **form), make(admin)
    with shared_site.client(made["token"]) as script:
        for reply in (
            *map(script.get, ["sessions", "accounts", "teams", "audit", "audit/export"]),
            script.get(f"{shared_site.url}/metrics"),
            script.post("tokens", json=form),
            script.delete(f"tokens/{other['id']}"),
            script.post("account/totp", json={"password": PASSWORD}),
            script.post("account/revoke-access", json={"password": PASSWORD}),
            script.patch(f"accounts/{admin.name}", json={"quota": None}),
        ):
            assert problem(reply) == (403, "forbidden"), reply.url
        assert {each["bytes_done"] for each in script.get("devices").json()} == {None}
        [own] = script.get("tokens").json()["items"]
        assert (own["id"], own["current"]) == (made["id"], True)
        assert own["path"] == ("/" if "path" in form else None)


@pytest.mark.parametrize("form", [*FOR_FILES_ONLY, {"rights": "read"}], ids=str)
def test_any_token_revokes_itself(admin, shared_site, form):
    made = make(admin, **form)
    with shared_site.client(made["token"]) as script:
        assert script.delete(f"tokens/{made['id']}").status_code == 204
        assert problem(script.get("account")) == (401, "unauthenticated")


def test_only_a_token_that_reads_the_whole_home_sees_its_usage(admin, shared_site):
    team = Team(admin)
    team.admit(admin)
    for forms, expected in (
        ([{"rights": "read"}, {"rights": "write"}, {"path": "/"}], (3, 100)),
        ([{"rights": "add"}, {"path": "private"}, team.space], (None, None)),
    ):
        for form in forms:
            with shared_site.client(make(admin, **form)["token"]) as script:
                account = script.get("account").json()
            assert (account["used"], account["quota"]) == expected, form


def test_an_administrators_read_token_reads_all_that_the_account_can(admin, shared_site):
    with shared_site.client(make(admin, rights="read")["token"]) as reader:
        for route in ("sessions", "accounts", "teams", "audit", f"{shared_site.url}/metrics"):
            assert reader.get(route).status_code == 200, route
        assert len(reader.get("tokens").json()["items"]) == 2
        assert None not in [each["bytes_done"] for each in reader.get("devices").json()]


def test_the_command_makes_limited_tokens_and_the_audit_log_names_the_limits(admin, shared_site):
    command = ("token", "create", admin.name)
    for mistake in (("--path", ""), ("--space", ""), ("--path", "missing"), ("--rights", "all")):
        refused = shared_site.run(*command, *mistake)
        assert (refused.returncode > 0, refused.stdout) == (True, "")
    shared_site.succeed(*command, space="the client's team")
    shared_site.succeed(*command, "--rights", "add", "--path", "private/")
    make(admin, rights="add", path="private")

    home = home_of(admin)
    _, plain, by_command, by_api = admin.get("tokens").json()["items"]
    assert limits(plain) == ("full", False, None, None)
    assert limits(by_command) == ("add", False, home, "private")
    events = admin.get("audit", params={"action": "token.create"}).json()["items"]
    scope = f"rights add, space {home}, path private"
    assert {
        f"{admin.name}: token {by_command['id']}, {scope}",
        f"token {by_api['id']}, {scope}",
    } <= {event["detail"] for event in events}
