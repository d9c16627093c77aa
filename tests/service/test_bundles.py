"""Small files, many to a request: the routes, and the client's use of them."""

import base64
import hashlib
from pathlib import Path

import pytest

from app.client import bundles
from app.client.remote import Remote
from tests.service import client_support
from tests.service.bundles import body_of
from tests.service.client_support import read_tree, write_tree
from tests.site import flip_byte, problem
from tests.support import F, digest, eventually, noise

bare, run = client_support.bare_command, client_support.signed_in_command
relay = client_support.relay_to_shared_site

FILES = {"empty": b"", 'a b/я"\\.txt': b"text\n", "a b/deep/full": noise(F)}


def store(api, files, **changes):
    return api.post("bundles", content=body_of(files, **changes))


def fetch(api, stored):
    items = [{"path": each["path"], "etag": each["etag"]} for each in stored]
    return api.post("bundles/fetch", json={"items": items})


def test_files_go_up_and_come_back_in_their_order(api):
    sha256 = base64.b64encode(hashlib.sha256(noise(F)).digest()).decode()
    reply = store(api, FILES, modified_at="2020-01-02T03:04:05Z", sha256=sha256)
    stored = reply.raise_for_status().json()["items"]
    assert {each["path"]: api.fetch(each["path"]) for each in stored} == FILES
    last = api.get("items/a b/deep/full").json()
    assert (last["modified_at"], last["digests"]) == ("2020-01-02T03:04:05Z", {"sha-256": sha256})
    assert fetch(api, stored[::-1] * 20).content == b"".join(reversed(FILES.values())) * 20
    assert (api.used(), api.get("items/a b").json()["files"]) == (F + 5, 2)


def test_a_body_may_be_cut_anywhere(api):
    files = {"a": b"\n\n", "b": b"[]"}
    pieces = (bytes([each]) for each in body_of(files))
    api.post("bundles", content=pieces, params={"cipher": "seal"}).raise_for_status()
    assert {name: api.fetch(name) for name in api.names()} == files
    assert api.get("items/b").json()["cipher"] == "seal"


def test_one_fault_stores_nothing(shared_site):
    files, body = {"new": b"first", "d/f": b"second"}, body_of({"new": b"x"})
    with shared_site.new_client(quota=F) as api:
        etag, objects = api.store("d/f")["etag"], shared_site.objects("manifests")
        for reply, refusal in [
            (store(api, files, overwrite=False), (412, "precondition_failed")),
            (store(api, files, etag="0" * 32), (412, "precondition_failed")),
            (store(api, files, etag=etag, overwrite=False), (400, "invalid_request")),
            (store(api, files, sha256="AA=="), (400, "digest_mismatch")),
            (store(api, files, size=5), (400, "invalid_request")),
            (store(api, files, size=7), (400, "invalid_request")),
            (store(api, files, size=F + 1), (400, "invalid_request")),
            (store(api, files, mode=1), (400, "invalid_request")),
            (store(api, files, path="new"), (400, "invalid_request")),
            (store(api, files, path="new/f"), (409, "conflict")),
            (store(api, files, path="d"), (409, "conflict")),
            (store(api, files, path="../f"), (400, "invalid_name")),
            (store(api, files, path=""), (400, "invalid_name")),
            (store(api, files | {"z": bytes(F - 5)}), (507, "quota_exceeded")),
            (store(api, {str(n): b"" for n in range(201)}), (400, "invalid_request")),
            (api.post("bundles", content=b"[]\n"), (400, "invalid_request")),
            (api.post("bundles", content=b"[{\xff\n"), (400, "invalid_request")),
            (api.post("bundles", content=bytes(5 * F)), (413, "limit_exceeded")),
            (
                api.post("bundles", content=body, headers={"If-Match": "*"}),
                (400, "invalid_request"),
            ),
            (
                api.post("bundles", content=body, headers={"Content-Digest": digest(b"")}),
                (400, "digest_mismatch"),
            ),
        ]:
            assert problem(reply) == refusal, reply.request.read()[:200]
        assert (api.names(), api.used()) == (["d"], 1)
        assert shared_site.objects("manifests") <= objects
        assert store(api, files, etag=etag).status_code == 201


def test_only_the_named_versions_of_small_files_are_fetched(shared_site, api):
    stored = store(api, {str(n): noise(9, n) for n in range(40)}).json()["items"]
    assert problem(fetch(api, [stored[0] | {"path": "gone"}]))[0] == 404
    assert problem(fetch(api, [stored[0] | {"path": "1"}]))[0] == 412
    assert problem(fetch(api, [api.store("large", noise(F + 1))]))[0] == 413
    flip_byte(shared_site.manifest_of(stored[-1]), -1)
    assert problem(fetch(api, stored[-2:])) == (500, "data_damaged")
    with pytest.raises(Exception, match="without sending complete message body"):
        fetch(api, stored)


@pytest.mark.once
def test_each_file_has_its_audit_events(shared_site, api):
    fetch(api, store(api, FILES).json()["items"]).raise_for_status()
    wanted = {(action, path) for action in ("file.write", "file.read") for path in FILES}
    with shared_site.new_client(admin=True) as admin:

        def recorded():
            events = admin.get("audit", params={"account": api.name}).json()["items"]
            return {(each["action"], each["path"]) for each in events} == wanted

        eventually(recorded)


@pytest.mark.once
def test_the_client_takes_few_requests_for_many_files(run, api, shared_site):
    files = {f"d{n % 3}/f{n}": noise(n, n) for n in range(250)} | {"d0/large": noise(F + 1)}
    write_tree({f"tree/{path}": content for path, content in files.items()})
    mine = api.get("account").json()["id"]
    run("put", "tree", "/")
    run("get", "tree", "back")
    assert read_tree("back") == files
    assert (
        Path("back/d1/f1").stat().st_mtime_ns // 1000
        == Path("tree/d1/f1").stat().st_mtime_ns // 1000
    )
    assert set(run("put", "tree", "/", "--json").statuses().values()) == {"unchanged"}
    assert set(run("get", "tree", "back", "--json").statuses().values()) == {"unchanged"}

    def transfers():
        lines = [line for line in shared_site.output().splitlines() if mine in line]
        return [
            sum(f"/api/v1/{route}" in line for line in lines) for route in ("bundles", "files/")
        ]

    eventually(lambda: transfers() == [4, 2])


@pytest.mark.once
def test_a_bundle_that_fails_costs_only_the_file_at_fault(run, api, shared_site):
    write_tree({"tree/a": b"a", "tree/b": b"b", f"tree/{'n' * 200}/{'я' * 100}": b"c"})
    api.store("tree/b", b"older", modified_at="2001-01-01T00:00:00Z")
    api.put("folders/tree/" + "n" * 200 + "/" + "я" * 100)
    assert sorted(run("put", "tree", "/", "--json", code=1).statuses().values()) == [
        "failed",
        "sent",
        "sent",
    ]
    flip_byte(shared_site.manifest_of(api.get("items/tree/a").json()), -1)
    outcomes = run("get", "tree", "back", "--json", code=1).statuses()
    assert (outcomes["tree/a"], read_tree("back")) == ("failed", {"b": b"b"})


@pytest.mark.once
@pytest.mark.parametrize("way", ["up", "down"])
def test_a_bundle_that_is_cut_off_is_stored_once(run, api, relay, way):
    write_tree(files := {f"f{n}": noise(2000, n) for n in range(50)})
    relay.cut(way, 50_000 if way == "up" else 6000)
    run("put", ".", "/")
    assert relay.is_spent
    assert {name: api.fetch(name) for name in api.names()} == files
    assert api.used() == 100_000


@pytest.mark.once
def test_a_stored_bundle_is_reported_whole_by_a_run_that_is_stopped(run, api, monkeypatch):
    def send_and_stop(remote, *more, send=bundles.send):
        baselines = send(remote, *more)
        remote.stopping.set()
        return baselines

    write_tree({"a": b"1", "b": b"2"})
    monkeypatch.setattr(bundles, "send", send_and_stop)
    assert list(run("put", ".", "/", "--json").statuses().values()) == ["sent", "sent"]


@pytest.mark.once
def test_a_tree_is_compared_with_few_listings(run, api, monkeypatch):
    write_tree(files := {f"t/{n % 3}/é {n % 7}/{n}": b"%d" % n for n in range(42)})
    Path("t/empty").mkdir()
    run("put", "t", "/")
    api.store("t/0/é 0/0", b"theirs")
    api.delete("files/t/1/é 1/1").raise_for_status()
    monkeypatch.delattr(Remote, "children")  # No folder is listed by itself.
    statuses = run("put", "t", "/", "--json", code=1).statuses()
    changes = {"t/0/é 0/0": "failed", "t/1/é 1/1": "sent"}
    assert statuses == dict.fromkeys(files, "unchanged") | changes
