"""Handing a leaver's files, links and shared folders over to an heir."""

import contextlib
from types import SimpleNamespace

import pytest

from app.access import revocations
from app.accounts import records
from app.fs import hand_over
from tests.service.links import Link
from tests.service.signing_in import rebuild
from tests.service.tus import BYTES, b64
from tests.site import problem


@contextlib.contextmanager
def staff(site):
    with (
        site.new_client(admin=True) as admin,
        site.new_client() as leaver,
        site.new_client() as heir,
        site.new_client() as colleague,
    ):
        people = {"admin": admin, "leaver": leaver, "heir": heir, "colleague": colleague}
        yield SimpleNamespace(**people, top=f"From {leaver.name}")


@pytest.fixture
def office(shared_site):
    with staff(shared_site) as people:
        yield people


def order(office, to=None):
    form = {"to": to or office.heir.name}
    return office.admin.post(f"accounts/{office.leaver.name}/hand-over", json=form)


def disable(office):
    office.admin.patch(f"accounts/{office.leaver.name}", json={"disabled": True}).raise_for_status()


def team_of(office, **roles):
    team = office.admin.post("teams", json={"name": f"Team of {office.leaver.name}"}).json()["id"]
    for who, role in roles.items():
        office.admin.put(f"teams/{team}/members/{getattr(office, who).name}", json={"role": role})
    return team


def begin_drop(link, name):
    """Send one byte of two, and give a function that sends the other."""
    headers = BYTES | {"Upload-Length": "2", "Upload-Metadata": f"path {b64(name)}"}
    begun = link.request("POST", "/uploads", headers=headers, content=b"a").raise_for_status()
    below = "/uploads/" + begun.headers["location"].rpartition("/")[2]
    rest = {"headers": BYTES | {"Upload-Offset": "1"}, "content": b"b"}
    return lambda: link.request("PATCH", below, **rest).raise_for_status()


def trash_of(client):
    return {each["path"]: each["id"] for each in client.get("trash").json()["items"]}


def test_nothing_is_lost_and_every_link_goes_on_working(office):
    leaver, heir, top = office.leaver, office.heir, office.top
    team = team_of(office, leaver="write", heir="write")
    first = leaver.store("jobs/a.jpg", b"first")["etag"].strip('"')
    for path in ("jobs/a.jpg", "jobs/old.jpg", "inbox/x", "gone/b", "note"):
        leaver.store(path, path.encode())
    leaver.store("plan", b"plan", space=team)
    leaver.delete("files/jobs/old.jpg")
    leaver.delete("folders/gone")
    heir.store(top, b"the heir's own")
    jobs, whole, in_team = Link(leaver, "jobs"), Link(leaver, ""), Link(leaver, "plan", team)
    drops = [Link(leaver, path, kind="drop", max_bytes=9) for path in ("inbox", "")]
    finishes = [begin_drop(link, "late") for link in drops]
    share = {"path": "jobs", "account": office.colleague.name}
    grant = leaver.post("grants", json=share).raise_for_status().json()["id"]
    used = leaver.used() + heir.used()
    disable(office)

    top, counts = f"{top} (2)", {"files": 3, "trashed": 2, "links": 5, "grants": 1}
    assert order(office, f" {heir.name.upper()} ").json() == {"folder": top} | counts
    assert order(office).json() == {"folder": top} | dict.fromkeys(counts, 0)
    assert (leaver.get("account").status_code, heir.used()) == (401, used)
    office.admin.delete(f"accounts/{leaver.name}").raise_for_status()

    assert heir.fetch(f"{top}/jobs/a.jpg", version=first) == b"first"
    assert jobs.get("/download/a.jpg").content == b"jobs/a.jpg"
    assert in_team.get("/download").content == b"plan"
    assert [each["name"] for each in whole.get("/folders").json()["items"]] == [
        "inbox",
        "jobs",
        "note",
    ]
    assert office.colleague.fetch("a.jpg", space=grant) == b"jobs/a.jpg"
    for finish in finishes:
        finish()
    assert [heir.fetch(f"{top}/{path}") for path in ("inbox/late", "late")] == [b"ab"] * 2
    for item_id in trash_of(heir).values():
        heir.post(f"trash/{item_id}/restore").raise_for_status()
    assert [heir.fetch(f"{top}/{path}") for path in ("jobs/old.jpg", "gone/b")] == [
        b"jobs/old.jpg",
        b"gone/b",
    ]
    assert heir.delete(f"shares/{jobs.id}").is_success


@pytest.mark.once
def test_what_stands_in_the_way_is_named_before_anything_moves(office):
    admin, leaver, heir = office.admin, office.leaver, office.heir
    team = team_of(office, leaver="write", heir="read")
    for path in ("a", "a", "gone"):
        leaver.store(path, b"12345")
    leaver.delete("files/gone")
    Link(leaver, "", team)
    assert problem(order(office, leaver.name)) == (400, "invalid_request")
    own = admin.post(f"accounts/{admin.name}/hand-over", json={"to": heir.name})
    assert problem(own) == (409, "conflict")
    assert problem(order(office, "nobody")) == (404, "not_found")
    assert f"Team of {leaver.name}" in order(office).json()["detail"]
    admin.put(f"teams/{team}/members/{heir.name}", json={"role": "write"})
    admin.patch(f"accounts/{heir.name}", json={"quota": 14})
    assert "quota" in order(office).json()["detail"]
    admin.patch(f"accounts/{heir.name}", json={"quota": 15})
    own_rule, heirs_rule = (
        f"storage/{each.get('spaces').json()['items'][0]['id']}/retention"
        for each in (leaver, heir)
    )
    admin.put(own_rule, json={"trash_days": 30}).raise_for_status()
    for shorter in ({"trash_days": 29}, {"version_days": 900}, {"max_old_versions": 0}):
        admin.put(heirs_rule, json=shorter).raise_for_status()
        assert "retention" in order(office).json()["detail"]
    admin.put(heirs_rule, json={"trash_days": 30})
    admin.patch(f"accounts/{heir.name}", json={"disabled": True})
    assert "disabled" in order(office).json()["detail"]
    assert leaver.names() == ["a"]
    admin.patch(f"accounts/{heir.name}", json={"disabled": False})
    assert order(office).json()["files"] == 1
    assert problem(leaver.put_file("late")) == (401, "unauthenticated")
    event = admin.get("audit", params={"action": "account.handover"}).json()["items"][0]
    assert event["detail"].startswith(f"{leaver.name} to {heir.name}: 1 files")


def test_one_that_is_cut_short_goes_on_and_a_rebuild_keeps_it(site, monkeypatch):
    with staff(site.start()) as office:
        leaver, heir, top = office.leaver, office.heir, office.top
        paths = [f"{folder}/{name}" for folder in ("big", "big/in", "linked") for name in "abc"]
        for path in (*paths, "early", "late"):
            leaver.store(path, path.encode())
        leaver.put("folders/big/empty")
        leaver.delete("files/early")
        linked, whole = Link(leaver, "linked"), Link(leaver, "")
        share = {"path": "linked", "account": office.colleague.name}
        grant = leaver.post("grants", json=share).json()["id"]
        site.succeed("snapshot")
        paths.append("big/new/d")
        leaver.store("big/new/d", b"big/new/d")
        leaver.store("linked/a", b"linked/a")
        disable(office)

        monkeypatch.setattr(hand_over, "_MOST_FILES", 2)
        with site.open_store() as store:
            ring = store.vault.ring
            one, other = (
                store.catalogue.read_now(lambda db, name=each.name: records.named(db, ring, name))
                for each in (leaver, heir)
            )
            terms = hand_over.Terms(one.id, one.home_id, other.id, other.home_id, top, 255, one.id)
            for _ in range(4):
                revocations.commit_now(store, lambda db: hand_over.step(db, ring, terms))
        assert len(linked.get("/folders").json()["items"]) == 3
        site.stop(kill=True)
        site.start()
        assert 0 < order(office).json()["files"] < len(paths)
        office.admin.delete(f"accounts/{leaver.name}").raise_for_status()

        def check():
            assert heir.names() == [top]
            assert sorted(heir.names(f"{top}/big")) == ["a", "b", "c", "empty", "in", "new"]
            assert [heir.fetch(f"{top}/{path}").decode() for path in paths] == paths
            assert heir.get(f"items/{top}").json()["size"] == len("".join(paths) + "late")
            assert list(trash_of(heir)) == [f"{top}/early"]
            assert len(heir.get(f"versions/{top}/linked/a").json()["items"]) == 2
            assert linked.get("/download/b").content == b"linked/b"
            assert whole.get("/download/big/new/d").content == b"big/new/d"
            assert office.colleague.fetch("c", space=grant) == b"linked/c"
            site.succeed("scrub")

        check()
        rebuild(site)
        check()
        accounts = {each["name"]: each for each in office.admin.get("accounts").json()["items"]}
        assert (accounts[leaver.name]["disabled"], accounts[leaver.name]["used"]) == (True, 0)
