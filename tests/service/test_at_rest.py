"""What lies on the disk: nothing readable, all of it specified, and damage never served."""

import base64
import sqlite3
from contextlib import closing, suppress

import httpx
import pytest

import offload
from app.vault.envelope import EnvelopeError, Envelopes
from app.vault.manifest import Manifest
from offload.format import frame_offset
from tests import independent_reader
from tests.site import PASSWORD, flip_byte, problem
from tests.support import EPOCH, F, eventually, noise

NAME, CONTENT = "CanaryName7Q", b"CanaryContent4Z."


def spellings(marker):
    yield from (marker, marker.lower(), marker.hex().encode(), marker.decode().encode("utf-16-le"))
    for shift in range(3):
        yield base64.b64encode(bytes(shift) + marker)[4:-4]


def leaks(site, *secrets):
    """Look in the data folder, the temporary folder, the log, and the server's open files."""
    paths = list(site.folder.rglob("*"))
    if site.process:
        paths += site.folder.joinpath(f"/proc/{site.process.pid}/fd").glob("*")
    markers = [each for secret in secrets for each in spellings(secret)]
    found = []
    for path in paths:
        with suppress(FileNotFoundError):
            data = bytes(path) + (path.read_bytes() if path.is_file() else b"")
            found += [(path, marker) for marker in markers if marker in data]
    return found


@pytest.mark.folder
def test_canary(site):
    with site.start().new_client() as api:
        secrets = [NAME.encode(), CONTENT, api.token.encode(), PASSWORD.encode()]
        large = CONTENT * (1 << 19)
        form = (
            f'--B\r\nContent-Disposition: form-data; name="f"; filename="{NAME}"\r\n\r\n'.encode()
            + large
            + b"\r\n--B--"
        )
        for line, body in ((f"PUT files/{NAME}/{NAME}", large), (f"POST folders/{NAME}2", form)):
            headers = (
                f"Content-Length: {len(body)}",
                "Content-Type: multipart/form-data; boundary=B",
            )
            with api.raw(line, *headers, body=body[:-9]) as connection:
                eventually(lambda: any(p.stat().st_size > 2 << 20 for p in site.objects("tmp")))
                assert leaks(site, *secrets) == []
                connection.sendall(body[-9:])
                assert connection.status() == 201

        for cipher in offload.CIPHERS:
            api.store(f"{NAME}/small", CONTENT, cipher=cipher)
            stored = api.store(f"{NAME}/{NAME}{cipher}", CONTENT * 9000, cipher=cipher)
        assert api.fetch(f"{NAME}/{NAME}") == large
        api.get(f"folders/{NAME}", params={"cursor": NAME})
        api.move(f"{NAME}/small", f"{NAME}/{NAME}moved").raise_for_status()
        api.delete(f"files/{NAME}/{NAME}moved").raise_for_status()

        flip_byte(site.blob_of(stored), 200)
        refusals = [
            api.get_file(stored["path"]),
            api.get(f"{NAME}/{NAME}"),
            api.get_file(f"{NAME}/none{NAME}"),
            api.put_file(f"{NAME}/{NAME}/{NAME}"),
            api.put_file(NAME * 30, params={"cipher": NAME}),
            api.post("move", json={"from": NAME, NAME: NAME}),
            api.post("session", json={"name": PASSWORD, "password": NAME}),
        ]
        assert all(reply.is_error for reply in refusals)
        session = api.post("session", json={"name": api.name, "password": PASSWORD})
        secrets.append(session.cookies["strongroom_session"].encode())

    assert leaks(site, *secrets) == []
    site.stop()
    assert "PUT /api/v1/files/{path} 201" in site.output()
    assert leaks(site, *secrets) == []
    (site.temp / "planted").write_bytes(base64.b64encode(b"x" + CONTENT * 2))
    assert leaks(site, *secrets), "the search itself must be able to find something"


@pytest.mark.folder
def test_a_reader_written_from_the_specification_opens_the_store(site):
    with site.start().new_client() as api:
        files = {
            f"{cipher}/я {size}": noise(size, cipher)
            for cipher in offload.CIPHERS
            for size in (0, 17, F, F + 1, EPOCH + 21)
        }
        api.store("aes-256-gcm/я 17", b"an older version")
        for path, content in files.items():
            api.store(path, content, cipher=path.partition("/")[0])
        api.store("before", b"moved")
        api.move("before", "a/after")
        api.store("gone", b"trashed")
        api.delete("files/gone")
    site.stop()

    store = independent_reader.Store(site.data, site.key)
    assert store.files_of(api.name) == files | {"a/after": b"moved"}
    assert store.trash_of(api.name) == ["gone"]
    (site.data / "catalogue.sqlite3").unlink()
    assert store.files_by_upload_path() == files | {"before": b"moved", "gone": b"trashed"}


def test_a_small_file_costs_one_object(api, shared_site):
    for size, objects in ((0, 1), (F, 1), (F + 1, 2)):
        before = shared_site.objects()
        api.store(f"{size}", bytes(size))
        assert len(shared_site.objects() - before) == objects


def rewrite_manifest(site, stored, change):
    with site.open_store() as store:
        manifest = store.vault.manifest(bytes.fromhex(stored["etag"].strip('"')))
        [blob] = manifest.contents.blobs
        contents = manifest.contents.model_copy(update={"blobs": (change(blob),)})
        store.vault.put_manifest(Manifest(manifest.id, contents, manifest.tail))


def wrong_crc(blob):
    return blob.model_copy(update={"crc32": blob.crc32 ^ 1})


def append(path):
    path.write_bytes(path.read_bytes() + b"\0")


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])


# Each is given the site, the file to damage, and another file of the same content.
AT_THE_START = {
    "blob header": lambda site, f, _: flip_byte(site.blob_of(f), 20),
    "first frame": lambda site, f, _: flip_byte(site.blob_of(f), 200),
    "blob missing": lambda site, f, _: site.blob_of(f).unlink(),
    "blob empty": lambda site, f, _: cut(site.blob_of(f), 0),
    "blob of another": lambda site, f, g: site.blob_of(g).replace(site.blob_of(f)),
    "manifest changed": lambda site, f, _: flip_byte(site.manifest_of(f), -30),
    "manifest empty": lambda site, f, _: cut(site.manifest_of(f), 0),
    "manifest missing": lambda site, f, _: site.manifest_of(f).unlink(),
    "manifest of another": lambda site, f, g: site.manifest_of(g).replace(site.manifest_of(f)),
}
FURTHER_ON = {
    "middle frame": lambda site, f: flip_byte(site.blob_of(f), frame_offset(30) + 99),
    "last tag": lambda site, f: flip_byte(site.blob_of(f), -1),
    "cut at a frame": lambda site, f: cut(site.blob_of(f), frame_offset(40)),
    "appended to": lambda site, f: append(site.blob_of(f)),
    "wrong bytes under valid tags": lambda site, f: rewrite_manifest(site, f, wrong_crc),
}


@pytest.mark.parametrize("damage", AT_THE_START)
def test_damage_at_the_start_is_an_error_and_the_file_can_be_deleted(api, shared_site, damage):
    stored = api.store("f", noise(3 * F))
    AT_THE_START[damage](shared_site, stored, api.store("g", noise(3 * F)))
    assert problem(api.get_file("f")) == (500, "data_damaged")
    assert api.head("files/f").status_code == 500
    assert api.delete("files/f").status_code == api.delete("trash").status_code == 204
    assert api.used() == 3 * F


@pytest.mark.parametrize("damage", FURTHER_ON)
def test_damage_further_on_breaks_the_download_short(api, shared_site, damage):
    content, received = noise(50 * F + 5), bytearray()
    stored = api.store("f", content)
    FURTHER_ON[damage](shared_site, stored)
    with api.stream("GET", "files/f") as reply, pytest.raises(httpx.RemoteProtocolError):  # noqa: PT012
        for piece in reply.iter_raw():
            received += piece
    assert 0 < len(received) <= 50 * F
    assert content.startswith(received)
    eventually(lambda: stored["etag"].strip('"') in shared_site.output())


@pytest.mark.sqlite
def test_a_row_cannot_point_at_another_files_manifest(api, shared_site):
    mine, other = api.store("f", b"1"), api.store("g", b"2")
    ids = (bytes.fromhex(other["etag"].strip('"')), bytes.fromhex(mine["id"]))
    with closing(sqlite3.connect(shared_site.data / "catalogue.sqlite3")) as db, db:
        db.execute("UPDATE nodes SET version_id = ? WHERE id = ?", ids)
    assert problem(api.get_file("f")) == (500, "data_damaged")


@pytest.mark.sqlite
def test_a_damaged_name_hides_no_other(api, shared_site):
    damaged = api.store("f")["id"]
    api.store("g")
    with closing(sqlite3.connect(shared_site.data / "catalogue.sqlite3")) as db, db:
        db.execute("UPDATE nodes SET sealed_name = x'01' WHERE id = ?", (bytes.fromhex(damaged),))
    assert (api.names(), api.fetch("f")) == ([f"damaged-name-{damaged}", "g"], b"x")


def test_no_envelope_stands_in_for_another():
    keys = {1: noise(32), 2: noise(32, seed=1)}
    sealed = Envelopes(b"store", {1: keys[1]}).seal("name", b"record", b"text")
    assert Envelopes(b"store", keys).open("name", b"record", sealed) == b"text"
    for store, purpose, record in (
        (b"other", "name", b"record"),
        (b"store", "path", b"record"),
        (b"store", "name", b"other"),
    ):
        with pytest.raises(EnvelopeError):
            Envelopes(store, keys).open(purpose, record, sealed)
    for at in range(len(sealed)):
        changed = sealed[:at] + bytes([sealed[at] ^ 3]) + sealed[at + 1 :]
        with pytest.raises(EnvelopeError):
            Envelopes(b"store", keys).open("name", b"record", changed)


def test_a_rewritten_manifest_keeps_unknown_fields():
    text = (
        b'{"file_id":"00","space_id":"01","path":"a","created_at":"2026-01-01T00:00:00Z",'
        b'"file_key":"02","later":{"a":[1,null]},'
        b'"blobs":[{"id":"03","header":"04","length":0,"crc32":0,"newer":"x"}]}'
    )
    rewritten = Manifest.decode(b"", len(text).to_bytes(4) + text + b"tail").changed(
        file_id=b"\xff"
    )
    for kept in (b'"later":{"a":[1,null]}', b'"newer":"x"', b'"file_id":"ff"', b"}tail"):
        assert kept in rewritten.encode()
