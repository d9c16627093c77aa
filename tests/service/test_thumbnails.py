"""Thumbnails over HTTP: their rights, their place in the store, and their life."""

import asyncio
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

from app.db import versions
from app.runtime.clock import SECOND
from app.thumbnails import service
from app.thumbnails.decoders import UnreadableError
from tests import pictures
from tests.pictures import is_upright, opened
from tests.service.links import LOCKED, USED_UP, Link, in_parallel, visitor
from tests.site import flip_byte, problem, version_id
from tests.support import eventually

NONE = (404, "no_thumbnail")
LARGE = pictures.photo(size=(3000, 2000))


def thumbnail(api, path, **params):
    return api.get(f"thumbnails/{path}", params=params)


def width(reply):
    return opened(reply.raise_for_status().content).width


def stored_for(site, file):
    return [each for each in site.objects("thumbnails") if version_id(file).hex() in str(each)]


def test_a_thumbnail_is_made_once_and_kept_sealed(api, shared_site):
    file = api.store("a.jpg", pictures.photo(orientation=6))
    first, *others = in_parallel(4, lambda: thumbnail(api, "a.jpg", size=256))
    assert is_upright(first.content)
    assert {reply.content for reply in others} == {first.content}
    assert first.headers["content-type"] == "image/jpeg"
    assert first.headers["cache-control"] == "private, no-cache"
    [kept] = stored_for(shared_site, file)
    sealed = kept.read_bytes()
    assert not any(first.content[at : at + 16] in sealed for at in range(0, 900, 16))
    assert (thumbnail(api, "a.jpg").content, kept.read_bytes()) == (first.content, sealed)
    again = api.get("thumbnails/a.jpg", headers={"if-none-match": first.headers["etag"]})
    assert again.status_code == 304
    assert api.used() == file["size"]

    flip_byte(kept, 50)
    assert thumbnail(api, "a.jpg").content == first.content
    kept.write_bytes(sealed[:5])
    assert thumbnail(api, "a.jpg").content == first.content
    other = api.store("b.jpg", pictures.photo(size=(200, 100)))
    assert width(thumbnail(api, "b.jpg")) == 200
    kept.write_bytes(stored_for(shared_site, other)[0].read_bytes())
    assert thumbnail(api, "a.jpg").content == first.content


@pytest.mark.once
def test_sizes_are_rounded_down_and_bounded(api):
    api.store("a.jpg", LARGE)
    assert [width(thumbnail(api, "a.jpg", size=size)) for size in (32, 300, 2048)] == [
        32,
        256,
        2048,
    ]
    for size in (0, -1, 31, 2049, "big"):
        assert problem(thumbnail(api, "a.jpg", size=size)) == (400, "invalid_request")


def test_what_has_no_thumbnail_is_tried_only_once(api, shared_site):
    api.store("d/a.txt", pictures.photo())
    api.store("empty.jpg", b"")
    assert [problem(thumbnail(api, path)) for path in ("d/a.txt", "empty.jpg")] == [NONE] * 2
    assert [problem(thumbnail(api, path)) for path in ("d", "no.jpg")] == [(404, "not_found")] * 2

    file = api.store("photo.pdf", pictures.photo())
    assert problem(thumbnail(api, "photo.pdf")) == NONE
    [failure] = stored_for(shared_site, file)
    before = failure.read_bytes()
    assert problem(thumbnail(api, "photo.pdf", size=64)) == NONE
    assert failure.read_bytes() == before
    api.move("photo.pdf", "photo.jpg").raise_for_status()
    assert is_upright(thumbnail(api, "photo.jpg").content)


@pytest.mark.once
def test_a_failure_is_soon_tried_again_and_then_ever_more_rarely(api, shared_site, monkeypatch):
    def decode(job, read):
        tried.append(seconds)
        raise UnreadableError

    async def ask():
        nonlocal seconds
        for seconds in (0, 59, 60, 3659, 3660, 90_059, 90_060, 2_682_059, 2_682_060, 5_274_060):  # noqa: B007
            with pytest.raises(service.NoThumbnailError):
                await thumbnails.make(file, 256, b"actor")

    stored, tried, seconds = api.store("a.jpg", pictures.photo()), [], 0
    monkeypatch.setattr(service, "now", lambda: seconds * SECOND)
    with shared_site.open_store() as store, closing(service.Thumbnails(store)) as thumbnails:
        query = versions.VERSIONS.where(versions.is_known_as(version_id(stored)))
        version = versions.from_row(store.catalogue.read_now(lambda db: db.execute(query).one()))
        file = SimpleNamespace(name="a.jpg", size=stored["size"], version=version)
        monkeypatch.setattr(thumbnails._decoders, "decode", decode)
        asyncio.run(ask())
    assert tried == [0, 60, 3660, 90_060, 2_682_060, 5_274_060]
    assert is_upright(thumbnail(api, "a.jpg").content)


@pytest.mark.once
def test_slow_files_delay_nobody_else_even_if_they_are_scrolled_past(monkeypatch):
    def make(version, job):
        begun.append(version.id)
        assert version.id == "quick" or may_end.wait(30)
        return b"made"

    def start(name, actor_id):
        file = SimpleNamespace(name="a.pdf", size=1, version=SimpleNamespace(id=name))
        return asyncio.create_task(thumbnails.make(file, 256, actor_id))

    async def browse():
        left = []
        for number in [0, 0, 0, *range(1, 9)]:
            left.append(start(number, b"one"))
            await asyncio.sleep(0.01)
            left[-1].cancel()
        assert await start("quick", b"another") == b"made"
        may_end.set()
        await asyncio.wait(left)

    begun, may_end = [], threading.Event()
    with closing(service.Thumbnails(None)) as thumbnails:
        monkeypatch.setattr(thumbnails, "_make", make)
        asyncio.run(browse())
    assert sorted(begun, key=str) == [*range(service._FOR_EACH_ACTOR), "quick"]


def test_thumbnails_follow_their_versions_life(api, shared_site):
    old = api.store("a.jpg", LARGE)
    kept = thumbnail(api, "a.jpg", version=old["etag"])
    assert kept.headers["cache-control"] == "private, max-age=604800, immutable"
    new = api.store("a.jpg", pictures.photo(size=(100, 50)))
    assert width(thumbnail(api, "a.jpg")) == 100
    assert width(thumbnail(api, "a.jpg", version=version_id(old).hex())) == 256
    api.store("b.jpg", LARGE)
    assert problem(thumbnail(api, "b.jpg", version=old["etag"])) == (404, "not_found")

    api.delete("files/a.jpg").raise_for_status()
    assert problem(thumbnail(api, "a.jpg", version=new["etag"])) == (404, "not_found")
    assert [len(stored_for(shared_site, each)) for each in (old, new)] == [1, 1]
    api.delete("trash").raise_for_status()
    eventually(lambda: not stored_for(shared_site, old) + stored_for(shared_site, new))


def test_upkeep_knows_thumbnails(site):
    with site.start().new_client() as api:
        file = api.store("a.jpg", LARGE)
        first = thumbnail(api, "a.jpg").raise_for_status().content
        [kept] = stored_for(site, file)
        sealed = kept.read_bytes()
        site.object_store.put(f"thumbnails/00/{'0' * 32}/256", sealed)
        site.succeed("key", "rotate", "--deep")
        assert "0 unknown" in site.succeed("scrub").stderr
        assert site.objects("thumbnails") == {kept}
        assert (thumbnail(api, "a.jpg").content, kept.read_bytes()) == (first, sealed)

        site.succeed("backup", site.folder / "backup")
        assert not list((site.folder / "backup").rglob("thumbnails"))
        site.succeed("reencrypt")
        assert thumbnail(api, "a.jpg", version=file["etag"]).content == first
        api.delete("trash").raise_for_status()  # This wakes the clean-up.
        eventually(lambda: not kept.exists())
        assert len(site.objects("thumbnails")) == 1


@pytest.mark.once
def test_a_link_gives_thumbnails_for_free_and_small_ones_under_a_limit(api):
    api.store("d/a.jpg", LARGE)
    api.store("outside.jpg", LARGE)
    free = Link(api, "d")
    assert width(free.get("/thumbnail/a.jpg?size=2048")) == 2048
    assert free.get("/thumbnail/outside.jpg").status_code == 404
    assert free.listed()["downloads"] == 0
    assert Link(api, "d", kind="drop").get("/thumbnail/a.jpg").status_code == 404

    link = Link(api, "d/a.jpg", max_downloads=1, password="open sesame")
    assert problem(link.get("/thumbnail")) == LOCKED
    with visitor(auth=("", "open sesame")) as client:
        large = f"{link.address}/thumbnail?size=2048"
        assert (width(client.get(large)), link.listed()["downloads"]) == (512, 0)
        client.get(link.download).raise_for_status()
        assert width(client.get(large)) == 2048
        assert problem(link.get("/thumbnail", auth=("", "open sesame"))) == USED_UP
        api.store("d/a.jpg", pictures.photo())
        assert problem(client.get(large)) == USED_UP


@pytest.mark.once
def test_only_a_large_preview_is_an_event(api, shared_site):
    api.store("a.jpg", pictures.photo())
    link = Link(api, "a.jpg")
    for size in (256, 1024, 2048):
        thumbnail(api, "a.jpg", size=size).raise_for_status()
        link.get(f"/thumbnail?size={size}").raise_for_status()

    def reads():
        found = admin.get("audit", params={"path": "a.jpg"}).json()["items"]
        mine = [each for each in found if api.name in (each["account"], each["link_owner"])]
        return [(each["action"], each["detail"]) for each in mine if "read" in each["action"]]

    with shared_site.new_client(admin=True) as admin:
        eventually(lambda: len(reads()) >= 2)
        assert reads() == [("link.read", f"preview, link of {api.name}"), ("file.read", "preview")]
