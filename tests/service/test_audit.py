"""The audit log: what is recorded, finding and exporting it, and its bounds."""

import asyncio
import base64
import csv
import io
import json
import random
import shutil
from types import SimpleNamespace

import pytest
from fastapi.routing import iter_route_contexts
from sqlalchemy import select, update

from app.api import audit_rules, audit_trail
from app.api.admin import audit_routes
from app.api.webdav.routes import HANDLERS
from app.application import DRIVES, ROUTERS
from app.audit import history, rate_limit, recorder, rows
from app.audit.events import Event
from app.audit.rows import Batch
from app.audit.scan import END, Position
from app.audit.search import Filter, Search
from app.audit.table import audit
from app.http.middleware import Exchange
from app.runtime.clock import SECOND, as_datetime, now
from app.runtime.errors import UnavailableError
from tests.service.signing_in import session_of, sign_in
from tests.site import PASSWORD, problem
from tests.support import eventually

DAY = 86400 * SECOND
TUS = {"Tus-Resumable": "1.0.0"}


@pytest.fixture(scope="module")
def admin(shared_site):
    with shared_site.new_client(admin=True) as client:
        yield client


def pages(admin, **terms):
    while True:
        page = admin.get("audit", params=terms).raise_for_status().json()
        yield page["items"]
        if page["next_cursor"] is None:
            return
        terms["cursor"] = page["next_cursor"]


def events(admin, **terms):
    """The earliest first."""
    return [event for page in pages(admin, **terms) for event in page][::-1]


def columns(found, *names):
    return [tuple(event[name] for name in names) for event in found]


def plant(site, *batches):
    with site.open_store() as store:
        made = [Batch.of(batch) for batch in batches]
        store.catalogue.write_now(lambda db: [rows.add(db, store, each) for each in made])
    return made


def by_tus(client, route, path):
    metadata = {"Upload-Metadata": f"path {base64.b64encode(path.encode()).decode()}"}
    made = client.post(route, headers=TUS | metadata | {"Upload-Length": "2"}).raise_for_status()
    place = client.base_url.join(made.headers["location"])
    for offset in "01":
        piece = {"Upload-Offset": offset, "Content-Type": "application/offset+octet-stream"}
        client.patch(place, headers=TUS | piece, content=b"x").raise_for_status()
    client.head(place, headers=TUS).raise_for_status()


@pytest.mark.once
def test_every_route_has_a_rule_and_every_rule_a_route():
    served = {
        (method, route.path_format)
        for route in iter_route_contexts([each for router in ROUTERS for each in router.routes])
        for method in route.methods or ()
        if method != "HEAD"
    }
    on_drives = {(method, route.path_format) for route in DRIVES for method in HANDLERS}
    signed = {(method, "/{bucket}/{key}") for method in ("GET", "PUT", "POST", "DELETE")}
    assert served | on_drives | signed | {("GET", "/openapi.json")} == set(audit_rules.ACTIONS)
    unrecorded = {
        path.removeprefix("/api/v1/")
        for method, path in served
        if method not in ("GET", "OPTIONS")
        and audit_rules.ACTIONS[method, path] == audit_rules.REFUSALS_ONLY
    }
    # These give a challenge or check a link, and change nothing.
    assert unrecorded == {
        "passkeys/options",
        "password-links/check",
        "session/passkey/options",
        "sso/start",
    }


def test_every_way_in_and_out_is_recorded_with_its_path(api, admin):
    put = api.put_file("d/я", b"hello")
    api.post("folders/d", files=[("f", ("one", b"1")), ("f", ("sub/two", b"2"))])
    by_tus(api, "uploads", "d/big")
    api.fetch("d/я")
    api.get_file("d/none")
    api.get("archives/d", params={"name": ["one", "sub"]})
    api.get("archives")
    api.get("search", params={"q": "tw", "path": "d"})
    api.move("d/one", "e/one")
    api.post("copy", json={"from": "e/one", "to": "e/again"})
    api.delete("files/e/again")
    [trashed] = api.get("trash").json()["items"]
    api.post(f"trash/{trashed['id']}/restore", json={"to": "back"})
    api.delete("folders/e")
    api.delete(f"trash/{api.get('trash').json()['items'][0]['id']}")
    api.get("account")
    api.get("accounts")

    found = events(admin, account=api.name)
    zipped = sorted(event["path"] for event in found if event["detail"] == "in a zip")
    assert zipped == ["d/big", "d/one", "d/one", "d/sub/two", "d/sub/two", "d/я"]
    found = [event for event in found if event["detail"] != "in a zip"]
    assert columns(found, "action", "outcome", "path", "to") == [
        ("file.write", "ok", "d/я", None),
        ("file.write", "ok", "d/one", None),
        ("file.write", "ok", "d/sub/two", None),
        ("upload.begin", "ok", "d/big", None),
        ("upload.append", "ok", "d/big", None),
        ("file.write", "ok", "d/big", None),
        ("upload.check", "ok", "d/big", None),
        ("file.read", "ok", "d/я", None),
        ("file.read", "failed", "d/none", None),
        ("folder.read", "ok", "d/one", None),
        ("folder.read", "ok", "d/sub", None),
        ("folder.read", "ok", "", None),
        ("folder.search", "ok", "d", None),
        ("item.move", "ok", "d/one", "e/one"),
        ("item.copy", "ok", "e/one", "e/again"),
        ("file.delete", "ok", "e/again", None),
        ("trash.list", "ok", None, None),
        ("trash.restore", "ok", "e/again", "back"),
        ("folder.delete", "ok", "e", None),
        ("trash.list", "ok", None, None),
        ("trash.purge", "ok", "e", None),
        ("account.list", "denied", None, None),
    ]
    assert columns(found[:1], "request_id", "address", "status", "received", "credential_id") == [
        (
            put.headers["x-request-id"],
            "127.0.0.1",
            201,
            5,
            api.get("tokens").json()["items"][0]["id"],
        )
    ]

    def actions(**terms):
        return [event["action"] for event in events(admin, account=api.name.upper(), **terms)]

    assert actions(path="/d/sub/two") == ["file.write", *["file.read", "folder.read"] * 2]
    assert actions(path="d/su") == ["folder.read"]  # The zip of everything.
    assert actions(path="back", action="trash") == ["trash.restore"]
    assert actions(action="file.read", outcome="failed") == ["file.read"]
    assert actions(since=found[13]["time"], until=found[15]["time"]) == ["item.move", "item.copy"]


def story(admin, path, **terms):
    """What a search by path finds. Small pages and the export must give the same."""
    terms["path"] = path
    found = events(admin, **terms)
    assert events(admin, limit=2, **terms) == found
    exported = admin.get("audit/export", params={"format": "jsonl", **terms})
    assert [json.loads(line) for line in exported.text.splitlines()][::-1] == found
    return [" ".join(filter(None, each)) for each in columns(found, "action", "path", "to")]


def new_team(admin, member):
    team = admin.post("teams", json={"name": f"crew of {member.name}"}).json()
    role = {"role": "manage"}
    admin.put(f"teams/{team['id']}/members/{member.name}", json=role).raise_for_status()
    return team


def test_any_name_of_a_file_finds_its_whole_life(api, admin, shared_site):
    team = new_team(admin, api)
    there = {"params": {"space": team["name"]}}
    api.store("in/Entwürfe/draft.txt")
    api.store("in/Entwürfe/neighbour")
    api.fetch("in/Entwürfe/draft.txt")
    api.head("files/in/Entwürfe/draft.txt")
    api.move("in/Entwürfe/draft.txt", "in/Entwürfe/Maß.txt")
    api.store("in/Entwürfe/draft.txt", b"unrelated")
    api.fetch("in/Entwürfe/draft.txt")
    api.get("archives/in")
    api.move("in", "mid")
    api.move("mid", "out")
    link = api.post("shares", json={"path": "out"}).json()["url"].rpartition("/")[2]
    with shared_site.client() as visitor:
        visitor.get(f"links/{link}/download/Entwürfe/Maß.txt").raise_for_status()
        visitor.get(f"links/{link}/download").raise_for_status()
    api.post("move", json={"from": "out", "to": "team", "from_space": ""}, **there)
    api.get_file("team/Entwürfe/Maß.txt", **there).raise_for_status()
    api.delete("folders/team", **there)
    api.delete("trash", **there).raise_for_status()
    api.delete("trash", **there)

    life = [
        "file.write in/Entwürfe/draft.txt",
        "file.read in/Entwürfe/draft.txt",
        "file.check in/Entwürfe/draft.txt",
        "item.move in/Entwürfe/draft.txt in/Entwürfe/Maß.txt",
        "file.read in/Entwürfe/Maß.txt",
        "folder.read in",
        "item.move in mid",
        "item.move mid out",
        "share.create out",
        "link.read out/Entwürfe/Maß.txt",
        "link.read out/Entwürfe/Maß.txt",
        "link.read out",
        "item.move out team",
        "file.read team/Entwürfe/Maß.txt",
        "folder.delete team",
        "trash.purge team",
        "trash.empty",
    ]
    fetches = [line for line in life if ".read" in line and line.endswith(".txt")]
    since = events(admin, account=api.name)[0]["time"]
    names = [f"{top}/Entwürfe/Maß.txt" for top in ("in", "mid", "/out", "team")]
    for name in [*names, "MASS.TXT", "entwu\u0308rfe/maß.txt"]:
        assert story(admin, name, since=since) == life, name
        assert story(admin, name, action="file.read", since=since) == fetches, name
    assert story(admin, "/Maß.txt", since=since) == story(admin, "aß.txt", since=since) == []

    by_first_name = events(admin, path="draft.txt", action="file.read", since=since)
    item_id = by_first_name[0]["item_id"]
    by_id = events(admin, item_id=item_id.upper(), action="file.read")
    assert [each for each in by_first_name if each["item_id"] == item_id] == by_id
    assert len(by_id) == len(fetches)
    assert problem(admin.get("audit", params={"item_id": "x"}))[0] == 400


def test_files_that_only_shared_a_name_stay_apart(api, admin, shared_site):
    api.store("apart/gone")
    api.delete("files/apart/gone")
    api.store("apart/a")
    api.move("apart/a", "apart/first")
    api.store("apart/a")
    api.move("apart/a", "apart/second")
    api.move("apart", "moved")
    api.store("moved/gone")
    api.delete("files/moved/second")
    trashed = api.get("trash").json()["items"][0]
    api.post(f"trash/{trashed['id']}/restore", json={"to": "restored"})
    api.move("moved/first", "restored", overwrite=True)
    api.fetch("restored")
    with shared_site.new_client() as other:
        other.store("apart/a")

    assert story(admin, "apart/gone", account=api.name, action="file") == [
        "file.write apart/gone",
        "file.delete apart/gone",
    ]
    assert story(admin, "moved/gone", account=api.name, action="file") == ["file.write moved/gone"]
    assert story(admin, "apart/second", account=api.name) == [
        "file.write apart/a",
        "item.move apart/a apart/second",
        "item.move apart moved",
        "file.delete moved/second",
        "trash.restore moved/second restored",
        "item.move moved/first restored",
    ]
    assert story(admin, "apart/second", account=other.name) == []


def test_events_without_item_ids_are_followed_by_their_paths(api, admin, shared_site):
    """As the first release wrote them: a zip is one event, and so is emptying the trash."""
    lines = [
        "file.write old/cafe\u0301",
        "folder.read old",
        "item.move old new",
        "item.move new/café new/menu",
        "file.write new/café",
        "folder.delete new",
        "trash.restore new back",
        "file.read back/menu",
        "folder.delete back",
        "trash.empty",
        "trash.empty",
    ]
    start = now() - 20 * DAY
    plant(
        shared_site,
        *(
            [Event(start + number, action, "ok", api.name, None, *paths)]
            for number, (action, *paths) in enumerate(map(str.split, lines))
        ),
    )
    for name in ("menu", "back/menu", "new/menu", "old/café"):
        assert story(admin, name, account=api.name) == lines[:4] + lines[5:-1], name
        assert story(admin, name, account=api.name, action="file.read") == [lines[1], lines[7]]
    after_the_move = as_datetime(start + 4).isoformat()
    assert story(admin, "old/café", action="file.read", since=after_the_move) == [lines[7]]
    assert story(admin, "back/menu", action="file.read", until=after_the_move) == [lines[1]]


def test_tracing_is_spread_over_pages_and_says_when_it_met_its_limit(api, shared_site, monkeypatch):
    start = now() - 30 * DAY
    moves = [
        [Event(start + n, "item.move", "ok", api.name, None, f"step {n}", f"step {n + 1}")]
        for n in range(100)
    ]
    marks = Event(start, "file.read", "failed", api.name, None, "a" + "\u0301\u0316" * 2000)
    plant(shared_site, *moves, [marks])
    monkeypatch.setattr(audit_routes, "_PAGE_SECONDS", 0)

    wanted = Filter(account=api.name, path="step 100")

    def page_sizes(search):
        before = END
        while before:
            found, before = audit_routes._page(search, before, 1000)
            yield len(found)

    with shared_site.open_store() as store:
        sizes = list(page_sizes(search := Search(store, wanted)))
        assert (sizes[:4], sum(sizes), search.is_partial) == ([0] * 4, 100, False)
        monkeypatch.setattr(history, "_MOST_KEPT", 20)
        sizes = list(page_sizes(search := Search(store, wanted)))
        assert (0 < sum(sizes) < 100, search.is_partial) == (True, True)


def test_the_export_names_teams_tokens_and_the_owners_of_links(api, admin, shared_site):
    team = new_team(admin, api)
    api.store("named", space=team["id"])
    link = api.post("shares", json={"path": "named"}, params={"space": team["id"]}).json()
    with shared_site.client() as visitor:
        visitor.get(f"links/{link['url'].rpartition('/')[2]}/download").raise_for_status()
    token = api.post("tokens", json={"label": "laptop"}).json()["token"]
    with shared_site.client(token) as laptop:
        laptop.post("copy", json={"from": "named", "to": "mine", "from_space": team["id"]})
    plant(shared_site, [Event(now(), "item.copy", "ok", "old", team["id"], "a", "b", None)])
    plant(shared_site, [Event(now(), "item.copy", "ok", "old", detail=f"from space {team['id']}")])
    assert columns(events(admin, account="old"), "space_name", "detail") == [
        (team["name"], None),
        (None, f"from space {team['name']}"),
    ]
    admin.delete(f"teams/{team['id']}/members/{api.name}").raise_for_status()
    admin.delete(f"teams/{team['id']}", params={"delete_files": True}).raise_for_status()

    sheet = admin.get("audit/export").content.decode("utf-8-sig")
    lines = list(csv.DictReader(io.StringIO(sheet, newline="")))[::-1]
    name, shown = f"'{team['name']}", ("action", "space_name", "link_owner")
    ours = [each for each in lines if each["space"] == f"'{team['id']}" and each["method"]]
    assert columns(ours, *shown) == [
        ("team.create", name, ""),
        ("member.set", name, ""),
        ("file.write", name, ""),
        ("share.create", name, ""),
        ("link.read", name, f"'{api.name}"),
        ("member.remove", name, ""),
        ("team.delete", name, ""),
    ]
    copies = [each for each in lines if each["from_space_name"] == name]
    assert columns(copies, "credential_name", "detail") == [
        ("'laptop", f"'from space {team['name']}")
    ]


def test_each_change_is_one_event_and_an_idle_poll_is_none(api, admin):
    cursor = api.get("changes").json()["cursor"]
    api.get("changes", params={"cursor": cursor, "wait": 0.3}).raise_for_status()
    api.put("folders/d")
    first = api.store("d/f")
    etag = api.store("d/f", b"new")["etag"]
    api.get_file("d/f", headers={"If-None-Match": etag})
    api.head("archives/d")
    api.patch("files/d/f", json={"modified_at": "2020-01-01T00:00:00Z"})
    version = {"version": first["etag"].strip('"')}
    api.post("versions/d/f", json=version).raise_for_status()
    api.delete("versions/d/f", params={"version": etag.strip('"')}).raise_for_status()
    api.delete("files/d/f")
    api.delete("folders/d")
    api.delete("trash")
    api.get("changes", params={"cursor": cursor})
    assert columns(events(admin, account=api.name), "action", "path") == [
        ("folder.create", "d"),
        *[("file.write", "d/f")] * 2,
        ("file.check", "d/f"),
        ("folder.check", "d"),
        ("file.change", "d/f"),
        ("version.restore", "d/f"),
        ("version.delete", "d/f"),
        ("file.delete", "d/f"),
        ("folder.delete", "d"),
        ("trash.purge", "d"),
        ("trash.purge", "d/f"),
        ("trash.empty", None),
        ("change.list", None),
    ]


def test_a_refused_request_is_recorded_with_its_path(api, admin, shared_site):
    path = f"refused/{api.name}"
    token = api.post("tokens", json={"rights": "read"}).raise_for_status().json()["token"]
    with shared_site.client(token) as reader, shared_site.client() as anonymous:
        anonymous.get_file(path)
        reader.put_file(path)
        reader.delete(f"files/{path}")
        reader.move("a", path)
        reader.post("shares", json={"path": path, "password": PASSWORD})
    api.get_file(path, params={"space": "none"})
    api.post("copy", json={"from": "a", "to": path, "from_space": "none"})
    found = [each for each in events(admin, path=path) if path in (each["path"], each["to"])]
    assert columns(found, "action", "status") == [
        ("file.read", 401),
        ("file.write", 403),
        ("file.delete", 403),
        ("item.move", 403),
        ("share.create", 403),
        ("file.read", 404),
        ("item.copy", 404),
    ]


def test_a_download_that_is_given_up_shows_how_far_it_came(api, admin):
    api.store("f", bytes(24 << 20))
    with api.raw("GET files/f") as connection:
        assert connection.status() == 200
    [event] = eventually(lambda: events(admin, account=api.name, action="file.read"))
    assert (event["outcome"], event["sent"] < 24 << 20) == ("broken", True)


def test_links_are_recorded_by_id_and_never_by_secret(api, admin, shared_site):
    api.store(f"{api.name}/f")
    link = api.post("shares", json={"path": api.name, "max_downloads": 1}).json()
    drop = api.post("shares", json={"path": api.name, "kind": "drop"}).json()
    secret, drop_secret = (each["url"].rpartition("/")[2] for each in (link, drop))
    with shared_site.client() as stranger:
        stranger.get(f"links/{secret}/download/f").raise_for_status()
        stranger.cookies.clear()
        assert stranger.get(f"links/{secret}/download/f").status_code == 410
        stranger.put(f"links/{drop_secret}/files/f", content=b"new").raise_for_status()
        by_tus(stranger, f"links/{drop_secret}/uploads", "big")
        stranger.get(f"links/wrong{secret}/download/{api.name}")
    api.delete(f"shares/{link['id']}")

    found = [
        each for each in events(admin, path=api.name, action="link") if api.name in each["path"]
    ]
    assert columns(found, "action", "outcome", "path", "link_id") == [
        ("link.read", "ok", f"{api.name}/f", link["id"]),
        ("link.read", "denied", f"{api.name}/f", link["id"]),
        ("link.write", "ok", f"{api.name}/f (2)", drop["id"]),
        *[("link.upload", "ok", f"{api.name}/big", drop["id"])] * 2,
        ("link.write", "ok", f"{api.name}/big", drop["id"]),
        ("link.upload", "ok", f"{api.name}/big", drop["id"]),
        ("link.read", "denied", api.name, None),
    ]
    managed = events(admin, account=api.name, action="share")
    assert [each["link_id"] for each in managed] == [link["id"], drop["id"], link["id"]]
    everything = json.dumps(found + managed)
    assert (secret in everything, drop_secret in everything) == (False, False)


def test_sign_ins_and_administration_are_recorded_without_their_secrets(api, shared_site):
    with shared_site.client() as browser:
        sign_in(browser, api.name.upper(), "a wrong password")
    with session_of(shared_site, api.name) as browser:
        token = browser.post("tokens").json()
        browser.delete("session")
    with shared_site.new_client(admin=True) as admin:
        admin.patch(
            f"accounts/{api.name}", json={"quota": 5, "password": PASSWORD, "keep_tokens": True}
        )
        team = admin.post("teams", json={"name": f"crew {api.name}"}).json()
        admin.put(f"teams/{team['id']}/members/{api.name}", json={"role": "write"})
        api.store("f", space=team["name"])
        admin.delete(f"teams/{team['id']}", params={"delete_files": True}).raise_for_status()

        assert columns(events(admin, account=api.name), "action", "outcome", "detail", "space") == [
            ("session.begin", "denied", "wrong_password", None),
            ("session.begin", "ok", None, None),
            ("token.create", "ok", f"token {token['id']}", None),
            ("session.end", "ok", None, None),
            ("file.write", "ok", None, team["id"]),
        ]
        assert columns(events(admin, account=admin.name), "action", "detail") == [
            ("account.change", f"{api.name}: quota 5, password, keep_tokens true"),
            ("team.create", f'name "crew {api.name}"'),
            ("member.set", f'{api.name} in {team["id"]}: role "write"'),
            ("team.delete", team["id"]),
            ("audit.read", f"account {api.name}"),
        ]


def test_only_administrators_see_the_log(api):
    for route in ("audit", "audit/export"):
        assert problem(api.get(route)) == (403, "forbidden")


def test_an_exported_name_stays_text(api, admin):
    names = ["=1+1", "+1", "-1", "@A1", "007", "1e5", "MARCH1", "2-3", 'a,"b"', "я", "'", " =1"]
    for name in names:
        api.get_file(name)
    odd = ["\t=1", "\r=1", "a;=1", "a\n@b", "\ud800"]
    for name in odd:
        body = json.dumps({"from": name, "to": "x"})
        api.post("move", content=body, headers={"Content-Type": "application/json"})

    exact = admin.get("audit/export", params={"account": api.name, "format": "jsonl"})
    assert exact.headers["content-type"] == "application/x-ndjson"
    listed = [json.loads(line) for line in exact.text.splitlines()][::-1]
    assert [event["path"] for event in listed][:16] == names + odd[:4]
    assert [list(event) for event in listed] == [list(e) for e in events(admin, account=api.name)]

    sheet = admin.get("audit/export", params={"account": api.name}).content.decode("utf-8-sig")
    lines = list(csv.DictReader(io.StringIO(sheet, newline="")))[::-1]
    guarded = ["\t'=1", "\r'=1", "a;'=1", "a\n'@b"]
    assert [line["path"] for line in lines][:16] == [f"'{name}" for name in names + guarded]
    assert columns(lines[:1], "account", "status", "to") == [(f"'{api.name}", "404", "")]


def test_overlapping_rows_are_paged_and_exported_in_order(api, admin, shared_site, monkeypatch):
    draw, start = random.Random(6), now() - 3 * DAY
    batches = [
        [
            Event(
                start + (row + draw.randrange(9)) * SECOND,
                "file.read",
                "ok",
                api.name,
                None,
                f"{row}/{n}",
            )
            for n in range(4)
        ]
        for row in range(100)
    ]
    plant(shared_site, *batches)
    found = events(admin, account=api.name, limit=37)
    assert sorted(each["path"] for each in found) == sorted(e.path for b in batches for e in b)
    assert [each["time"] for each in found] == sorted(each["time"] for each in found)
    exported = admin.get("audit/export", params={"account": api.name, "format": "jsonl"})
    paths = [json.loads(line)["path"] for line in exported.text.splitlines()]
    assert paths[::-1] == [each["path"] for each in found]

    monkeypatch.setattr(audit_routes, "_PAGE_SECONDS", 0)
    with shared_site.open_store() as store:
        search = Search(store, Filter(account=api.name))
        short, at = audit_routes._page(search, Position(start + DAY), 1000)
    assert 0 < len(short) < 400
    rest = events(admin, account=api.name, cursor=f"{at.time}-{at.row_id.hex()}-{at.place}")[::-1]
    assert [each.path for each in short] + [each["path"] for each in rest] == paths


def test_a_damaged_row_shows_and_hides_no_other(admin, shared_site):
    start = now() - 10 * DAY
    _, bad = plant(shared_site, *([Event(start + n, "file.read", "ok", "x")] for n in (0, 1)))
    with shared_site.open_store() as store:
        spoil = update(audit).where(audit.c.id == bad.id).values(sealed_detail=b"junk")
        store.catalogue.write_now(lambda db: db.execute(spoil).rowcount)
        found = events(admin, account="x", until=as_datetime(start + 2).isoformat())
        store.catalogue.write_now(
            lambda db: db.execute(audit.delete().where(audit.c.id == bad.id)).rowcount
        )
    assert [each["action"] for each in found] == ["file.read", "audit.damaged"]


def test_shutdown_writes_what_waits_sealed_and_old_rows_are_pruned(site):
    with site.start().new_client(admin=True) as admin:
        admin.store("canary-path")
        sign_in(admin, "canary-login")
        site.stop()
        with site.open_store() as store:
            stored = store.catalogue.read_now(lambda db: db.execute(select(audit)).all())
            kept = [event for row in stored for event in rows.events_in(store.vault.ring, row)]
        assert {"file.write", "session.begin"} == {event.action for event in kept}
        assert not any(b"canary" in row.sealed_detail for row in stored)
        assert "canary" not in site.output()

    with site.open_store() as store:
        store.settings = store.settings.model_copy(update={"audit_days": 2})
        plant(site, *([Event(now() - age * DAY, "old", "ok")] for age in [1] + [3] * 150))
        assert asyncio.run(rows.prune(store)) == {"rows": 150}

        site.start(audit_days="1s")
        eventually(lambda: not store.catalogue.read_now(lambda db: db.execute(select(audit)).all()))


def test_a_command_is_recorded(api, admin, shared_site):
    with shared_site.open_store() as store:
        rows.record_command(store, "account.rescue", api.name)
    assert ("COMMAND", api.name) in columns(events(admin, action="account"), "method", "detail")


def request(route="/api/v1/files/{path}", method="GET", status=200, **notes):
    scope = {"method": method, "path_params": {}, "client": None}
    return Exchange("id", method, scope, route, status, whole=True, notes=notes)


def written_since(store, moment):
    query = select(audit).where(audit.c.first_at >= moment).order_by(audit.c.last_at)
    stored = store.catalogue.read_now(lambda db: db.execute(query).all())
    return [event for row in stored for event in rows.events_in(store.vault.ring, row)]


def test_events_wait_for_the_catalogue_up_to_a_bound(api, shared_site, monkeypatch, caplog):
    monkeypatch.setattr(recorder, "_MOST_WEIGHT", 10 * Event(0, "", "ok").weight)
    began, log = now(), recorder.Recorder()

    async def outage(store):
        write = store.catalogue.write

        async def with_its_reply_lost(transaction):
            await write(transaction)
            raise UnavailableError("The catalogue is gone.")

        with monkeypatch.context() as patch:
            patch.setattr(store.catalogue, "write", with_its_reply_lost)
            for _ in range(15):
                audit_trail.record(log, request(account=api.name))
                await log.write(store)
            assert (log.written, log.waiting, log.dropped["backlog"]) == (0, 11, 4)
        await log.close(store)

    with shared_site.open_store() as store:
        asyncio.run(outage(store))
        kept = written_since(store, began)
    assert [event.account for event in kept].count(api.name) == 11
    assert "4 file.read: the log could not be written" in [event.detail for event in kept]
    assert caplog.text.count("can't be written") == 1
    assert "4 events were left out" in caplog.text


@pytest.mark.sqlite
def test_the_log_leaves_the_last_of_the_disk_alone(shared_site, monkeypatch):
    log = recorder.Recorder()
    audit_trail.record(log, request(account="ann"))

    async def filling(store):
        with monkeypatch.context() as patch:
            patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=4 << 20))
            await log.write(store)
        assert (log.written, log.waiting) == (0, 1)
        await log.write(store)
        assert (log.written, log.waiting) == (1, 0)

    with shared_site.open_store() as store:
        asyncio.run(filling(store))


@pytest.mark.once
def test_a_flood_of_anonymous_requests_is_rate_limited_and_hides_nothing_else(monkeypatch):
    monkeypatch.setattr(rate_limit, "time", SimpleNamespace(monotonic=lambda: 0))
    monkeypatch.setattr(rate_limit, "_LINK", rate_limit.Bucket(5, 1))
    log, link = recorder.Recorder(), "/api/v1/links/{secret}"
    for _ in range(2500):
        audit_trail.record(log, request(status=401, path="x" * 60_000))
        audit_trail.record(log, request(link, link_id=b"flooded"))
    assert (log.waiting, log.dropped["ration"]) == (2005, 2995)
    audit_trail.record(log, request("/api/v1/session", "POST", 401, typed_name="ann"))
    audit_trail.record(log, request(link, link_id=b"another"))
    audit_trail.record(log, request(account="ann"))
    assert log.waiting == 2008
