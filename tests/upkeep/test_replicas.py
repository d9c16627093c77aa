"""Two servers on one PostgreSQL and one S3 store."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.store import snapshots
from tests import parts
from tests.service.signing_in import sign_in
from tests.site import Site
from tests.support import F, eventually, noise
from tests.upkeep.support import PIECE, TUS, append, begin_upload, files_of, wake_clean_up

pytestmark = pytest.mark.once


def start_pair(folder, **settings):
    """At the same moment, on empty backends."""
    settings |= parts.postgres().settings() | parts.s3().settings()
    one, two = Site(folder / "one", **settings), Site(folder / "two", **settings)
    two.key = one.key
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(Site.start, (one, two)))


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    one, two = start_pair(tmp_path_factory.mktemp("replicas"), login_failures_per_account=4)
    with one, two:
        yield one, two


def clients(pair, **more):
    first = pair[0].new_client(**more)
    return first, pair[1].client(first.token)


def test_one_of_them_made_the_store(pair):
    assert sorted(site.output().count("Made a new store") for site in pair) == [0, 1]
    assert len(pair[0].objects("rings")) == 2


def test_sessions_and_login_limits_are_shared(pair):
    name = pair[0].new_client().name
    here, there = (site.client() for site in pair)
    csrf = sign_in(here, name).raise_for_status().json()["csrf_token"]
    there.cookies = here.cookies
    there.delete("session", headers={"X-CSRF-Token": csrf}).raise_for_status()
    assert here.get("account").status_code == 401
    replies = [sign_in(client, name, "wrong").status_code for client in (here, there) * 3]
    assert replies == [401] * 4 + [429] * 2


def test_a_quota_and_a_links_count_hold_against_both_at_once(pair):
    both = clients(pair, quota=5 * F)
    with ThreadPoolExecutor(8) as pool:
        stored = list(pool.map(lambda n: both[n % 2].put_file(str(n), bytes(F)), range(16)))
        assert sorted(reply.status_code for reply in stored) == [201] * 5 + [507] * 11
        terms = {"path": both[0].names()[0], "max_downloads": 3}
        link = both[0].post("shares", json=terms).json()["download_url"].partition("/api/v1/")[2]
        fetched = pool.map(lambda n: pair[n % 2].client().get(link).status_code, range(10))
        assert sorted(fetched) == [200] * 3 + [410] * 7


def test_a_download_from_one_outlasts_a_purge_by_the_other(pair):
    (here, there), content = clients(pair), noise(40 << 20)
    manifest, probe = (
        pair[0].manifest_of(here.store(n, d)) for n, d in (("f", content), ("g", b""))
    )
    with there.raw("GET files/f") as download:
        assert download.status() == 200
        here.delete("files/f")
        here.delete("files/g")
        here.delete("trash")
        eventually(lambda: not probe.exists())
        assert manifest.exists()
        assert download.body() == content
    wake_clean_up(here)
    eventually(lambda: not manifest.exists())


def test_one_is_killed_in_mid_upload_and_the_other_goes_on(pair):
    (here, there), content = clients(pair), os.urandom(50 << 20)
    here.store("old", b"old")
    upload = begin_upload(here, "resumed", len(content))
    headers = [f"{name}: {value}" for name, value in (PIECE | {"Upload-Offset": 0}).items()]
    length = f"Content-Length: {len(content)}"

    def offset():
        return int(there.head(upload, headers=TUS).headers["upload-offset"])

    with (
        here.raw("PUT files/old", length, body=content[: 20 << 20]),
        here.raw(f"PATCH {upload}", length, *headers, body=content[: 40 << 20]),
    ):
        eventually(offset)
        pair[0].stop(kill=True)
    assert there.names() == ["old"]
    append(there, upload, offset(), content[offset() :]).raise_for_status()
    pair[0].start()
    assert files_of(here) == {"old": b"old", "resumed": content}
    assert here.used() == len(content) + 3
    pair[1].succeed("scrub")


def test_both_take_up_a_new_root_key(pair):
    here, there = clients(pair)
    here.store("before")
    pair[0].succeed(
        "key", "rotate", "--deep", "--new-key-file", new := pair[0].key.with_name("new")
    )
    pair[0].key = pair[1].key = new
    there.store("after")
    assert files_of(here) == files_of(there) == {"before": b"x", "after": b"x"}


def test_a_job_runs_on_one_of_them(tmp_path):
    one, two = start_pair(tmp_path, snapshot_hours=3 / 3600)
    with one, two:
        eventually(lambda: len(snapshots.names(one.object_store)) >= 2, 90)
        with one.open_store() as store:
            later, first = (
                snapshots.check(store.vault, n) for n in snapshots.names(store.vault.objects)[-2:]
            )
    assert later.taken_at - first.taken_at > 3_000_000
