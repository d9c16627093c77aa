"""What drives store is sealed, and outlives the store's upkeep."""

import pytest

from tests import parts
from tests.dav.support import Dav, entries, lockinfo
from tests.dav.test_saving import SAVES, play
from tests.site import Site
from tests.upkeep.support import lose_catalogue

SECRET = '<x:note xmlns:x="urn:x">unmistakable</x:note>'
ASKED = 'x:note xmlns:x="urn:x"'


@pytest.mark.once
def test_properties_and_owners_are_sealed_and_survive_a_new_root_key(site):
    with site.start().new_client() as api, Dav(site, api) as dav:
        dav.put("f")
        entries(dav.patch("f", SECRET))
        dav.send("LOCK", "f", lockinfo(owner="<d:owner>unmistakable</d:owner>")).raise_for_status()
        site.succeed("key", "rotate", "--deep")
        site.succeed("scrub")
        assert (dav.value("f", ASKED), "unmistakable" in dav.value("f", "d:lockdiscovery")) == (
            "unmistakable",
            True,
        )
        site.stop()
    files = [path for path in site.folder.rglob("*") if path.is_file()]
    assert [path for path in files if b"unmistakable" in path.read_bytes()] == []


def test_a_rebuild_brings_back_properties_times_and_saves(site):
    with site.start().new_client() as api, Dav(site, api) as dav:
        dav.mkcol("d")
        entries(dav.patch("d", SECRET))
        file_id = api.store("doc.txt", b"first")["id"]
        site.succeed("snapshot")
        dav.put("f")
        entries(dav.patch("f", f"{SECRET}<d:lastmodified>1000</d:lastmodified>"))
        dav.copy("f", "copy")
        etag = play(dav, SAVES["Word"], b"second")
        lose_catalogue(site)
        site.succeed("rebuild")
        site.start()
        assert dav.value("d", ASKED) == dav.value("f", ASKED) == "unmistakable"
        assert dav.value("copy", ASKED) == "unmistakable"
        assert dav.item("f")["modified_at"] == "1970-01-01T00:16:40Z"
        assert (dav.item("doc.txt")["id"], dav.item("doc.txt")["etag"]) == (file_id, etag)
        assert dav.history("doc.txt") == [b"second", b"first"]


@pytest.mark.once
def test_replicas_share_locks_and_the_steps_of_a_save(tmp_path):
    settings = parts.postgres().settings() | parts.s3().settings()
    with Site(tmp_path / "one", **settings) as one, Site(tmp_path / "two", **settings) as two:
        two.key = one.key
        api = one.start().new_client()
        with api, Dav(one, api) as here, Dav(two.start(), api, token=here.token) as there:
            file_id, token = api.store("doc", b"first")["id"], here.lock("doc")
            assert there.status("PUT", "doc") == 423
            assert there.move("doc", "old", if_=f"({token})") == 201
            here.put("doc", b"second")
            there.delete("old")
            assert (here.item("doc")["id"], here.trash()) == (file_id, [])
