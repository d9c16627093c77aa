"""Drop links: a stranger uploads within a limit, and sees nothing."""

import asyncio
import base64
from urllib.parse import quote

import pytest
from sqlalchemy import func, select, update

from app.db.schema import drops, shares
from app.links import drop_mail
from app.links.actors import MOST_FILES
from tests.mailbox import Mailbox
from tests.service.links import GONE, LOCKED, Link, change, in_parallel, visitor
from tests.site import PASSWORD, problem
from tests.support import F, free_port, noise, run

TOO_LARGE = (413, "limit_exceeded")
TUS = {"tus-resumable": "1.0.0"}


class Drop(Link):
    def __init__(self, api, **terms):
        api.put("folders/inbox").raise_for_status()
        super().__init__(api, "inbox", kind="drop", **terms)

    def put(self, name, content=b"x", **more):
        return self.request("PUT", f"/files/{quote(name)}", content=content, **more)

    def begin(self, length, **metadata):
        pairs = (
            f"{key} {base64.b64encode(text.encode()).decode()}" for key, text in metadata.items()
        )
        size = {"upload-defer-length": "1"} if length is None else {"upload-length": str(length)}
        headers = TUS | size | {"upload-metadata": ",".join(pairs)}
        return self.request("POST", "/uploads", headers=headers)

    def on_upload(self, method, begun, headers=None, **more):
        upload_id = begun.raise_for_status().headers["location"].rpartition("/")[2]
        return self.request(method, f"/uploads/{upload_id}", headers=TUS | (headers or {}), **more)

    def append(self, begun, offset, content):
        headers = {"upload-offset": str(offset), "content-type": "application/offset+octet-stream"}
        return self.on_upload("PATCH", begun, headers, content=content)

    def left(self):
        return self.get().json()["bytes_left"]


def test_files_arrive_exactly_and_are_counted(api):
    drop = Drop(api)
    names = ["a#b", "a&b", "a+b", "a b", "9%h"]
    files = dict(zip(names, map(noise, [0, F - 1, F, F + 1, 3 * F]), strict=True))
    for name, content in files.items():
        reply = drop.put(name, content)
        assert (reply.status_code, reply.json()) == (201, {"size": len(content)})
    assert {name: api.fetch(f"inbox/{name}") for name in api.names("inbox")} == files
    counted = drop.listed()
    assert (counted["received_files"], counted["received_bytes"]) == (5, 6 * F)
    assert (counted["download_url"], drop.left(), api.used()) == (None, 2**30 - 6 * F, 6 * F)


def test_a_stranger_sees_nothing(api):
    api.store("inbox/there", b"private")
    drop = Drop(api, max_bytes=100)
    assert drop.get().json() == {
        "kind": "drop",
        "type": "folder",
        "name": None,
        "size": None,
        "expires_at": None,
        "downloads_left": None,
        "bytes_left": 100,
    }
    for below in ("/folders/", "/download", "/download/there"):
        assert problem(drop.get(below)) == GONE

    def all_that_shows(reply):
        return reply.status_code, reply.content, list(reply.headers)

    assert all_that_shows(drop.put("there")) == all_that_shows(drop.put("new"))
    wishes = {"headers": {"if-none-match": "*"}}
    assert all_that_shows(drop.put("there", **wishes)) == all_that_shows(drop.put("new2", **wishes))
    assert drop.begin(0, path="there", overwrite="false").status_code == 201
    assert all_that_shows(drop.put("there/x")) == all_that_shows(drop.put("absent/x"))
    assert api.fetch("inbox/there") == b"private"


@pytest.mark.parametrize(
    ("name", "second"),
    [
        ("a.txt", "a (2).txt"),
        ("a.tar.gz", "a (2).tar.gz"),
        (".profile", ".profile (2)"),
        ("я" * 125 + "a.txt", "я" * 123 + " (2).txt"),
        ("a." + "x" * 253, "a." + "x" * 249 + " (2)"),
    ],
    ids=range(5),
)
def test_a_clash_gets_another_name(api, name, second):
    drop = Drop(api)
    api.put(f"folders/inbox/{quote(name)}").raise_for_status()
    drop.put(name, b"dropped").raise_for_status()
    assert api.fetch(f"inbox/{second}") == b"dropped"


def test_parallel_uploads_replace_nothing_and_stay_within_the_limit(api):
    drop = Drop(api, max_bytes=35)
    statuses = in_parallel(8, lambda: drop.put("a", b"0123456789").status_code)
    assert sorted(statuses) == [201] * 3 + [413] * 5
    assert (sorted(api.names("inbox")), api.used()) == (["a", "a (2)", "a (3)"], 30)


def test_the_limit_holds_with_and_without_a_length(api):
    drop = Drop(api, max_bytes=10)
    with api.raw(
        f"PUT links/{drop.secret}/files/a", "Content-Length: 11", "Expect: 100-continue"
    ) as early:
        assert early.status() == 413
    assert problem(drop.put("a", iter([b"123456", b"78901"]))) == TOO_LARGE
    assert problem(drop.begin(11, path="a")) == TOO_LARGE
    assert problem(drop.append(drop.begin(None, path="a"), 0, bytes(11))) == TOO_LARGE
    assert (api.names("inbox"), drop.left()) == ([], 10)
    assert drop.put("a", bytes(10)).status_code == 201
    assert problem(drop.put("b")) == TOO_LARGE


def test_unfinished_uploads_count_until_they_end(api):
    drop = Drop(api, max_bytes=10)
    cancelled = drop.begin(7, path="a")
    assert problem(drop.put("b", bytes(4))) == problem(drop.begin(4, path="b")) == TOO_LARGE
    drop.on_upload("DELETE", cancelled).raise_for_status()

    begun = drop.begin(10, path="a")
    drop.append(begun, 0, b"01234").raise_for_status()
    assert (drop.on_upload("HEAD", begun).headers["upload-offset"], drop.left()) == ("5", 0)
    assert problem(Drop(api).on_upload("DELETE", begun)) == GONE
    api.store("inbox/a", b"the owner's")
    api.move("inbox", "moved/inbox").raise_for_status()
    drop.append(begun, 5, b"56789").raise_for_status()
    assert api.fetch("moved/inbox/a") == b"the owner's"
    assert api.fetch("moved/inbox/a (2)") == b"0123456789"
    assert (drop.listed()["received_bytes"], drop.left()) == (10, 0)


def test_empty_files_cannot_flood_the_folder(api, shared_site):
    drop = Drop(api)
    mine = shares.c.id == bytes.fromhex(drop.id)
    change(shared_site, update(shares).where(mine).values(received_files=MOST_FILES - 1))
    assert drop.put("a", b"").status_code == 201
    assert problem(drop.put("b", b"")) == problem(drop.begin(0, path="b")) == TOO_LARGE


def test_the_owners_quota_holds_and_stays_private(shared_site):
    with shared_site.new_client(quota=4321) as api:
        drop = Drop(api)
        for reply in (
            drop.put("a", bytes(5000)),
            drop.put("a", iter([bytes(5000)])),
            drop.begin(5000, path="a"),
            drop.append(drop.begin(None, path="a"), 0, bytes(5000)),
        ):
            assert problem(reply) == (507, "quota_exceeded")
            assert "4321" not in reply.text
        assert (drop.left(), api.used()) == (2**30, 0)


def test_revoking_ends_the_uploads_under_way(api):
    drop = Drop(api)
    begun = drop.begin(10, path="a")
    drop.append(begun, 0, b"01234").raise_for_status()
    line = f"PUT links/{drop.secret}/files/b"
    with api.raw(line, "Content-Length: 2", "Expect: 100-continue") as slow:
        assert slow.status() == 100
        api.delete(f"shares/{drop.id}").raise_for_status()
        slow.sendall(b"xx")
        assert slow.status() == 404
    assert problem(drop.append(begun, 5, b"56789")) == GONE
    assert (api.names("inbox"), api.used()) == ([], 0)


def test_a_stranger_chooses_no_cipher_or_device(api):
    drop = Drop(api)
    for wish in ({"cipher": "3des"}, {"device": "cpu"}):
        assert problem(drop.begin(1, path="a", **wish)) == (400, "invalid_request")


def test_a_password_guards_every_way_in(api):
    drop = Drop(api, password="secret")
    assert problem(drop.put("a")) == problem(drop.begin(1, path="a")) == LOCKED
    assert drop.put("a", auth=("", "secret")).status_code == 201
    with visitor() as client:
        client.post(f"{drop.address}/unlock", json={"password": "secret"}).raise_for_status()
        assert client.put(f"{drop.address}/files/b", content=b"x").status_code == 201


def test_a_read_only_token_cannot_get_a_way_to_write(api, shared_site):
    drop, link = Drop(api), Link(api, "inbox")
    token = api.post("tokens", json={"read_only": True}).json()["token"]
    with shared_site.client(token) as reader:
        for listing in (reader.get("shares"), reader.get("shares?path=inbox")):
            assert [each["url"] for each in listing.json()["items"]] == [link.made["url"], None]
            assert drop.secret not in listing.text
        assert problem(reader.post("shares", json={"path": "inbox"})) == (403, "forbidden")


def test_folders_are_kept_and_the_owners_own_are_never_entered(api):
    api.store("inbox/Approved/a", b"private")
    api.store("inbox/Shoot", b"a file")
    drop = Drop(api)
    begun = drop.begin(1, path="Approved/raw/b")
    in_parallel(3, lambda: drop.put("Approved/a").raise_for_status())
    for path in ("Approved/a/c", "Shoot/d"):
        drop.put(path).raise_for_status()
    drop.append(begun, 0, b"x").raise_for_status()
    Drop(api).put("Approved/e").raise_for_status()
    held = {name: set(api.names(f"inbox/{name}")) for name in set(api.names("inbox")) - {"Shoot"}}
    assert held == {
        "Approved": {"a"},
        "Approved (2)": {"a", "a (2)", "a (3)", "a (4)", "raw"},
        "Approved (3)": {"e"},
        "Shoot (2)": {"d"},
    }
    assert api.fetch("inbox/Approved (2)/a (4)/c") == api.fetch("inbox/Approved (2)/raw/b") == b"x"
    for path in ("../out", "d/" * 20 + "f"):
        assert problem(drop.begin(1, path=path)) == (400, "invalid_name")


def notices(api):
    found = api.get("drop-notices").raise_for_status().json()["items"]
    return [(each["sender"], each["path"], each["files"], each["size"]) for each in found]


def test_a_sender_gets_a_folder_and_the_owner_a_notice(api, shared_site):
    drop = Drop(api)
    drop.put("a", params={"sender": " Zoe\u0308\u202e \n AC/DC "}).raise_for_status()
    begun = drop.begin(2, path="d/b", sender="Zoë AC-DC")
    drop.put("c", params={"sender": " "}).raise_for_status()
    drop.append(begun, 0, b"xx").raise_for_status()
    assert set(api.names("inbox/Zoë AC-DC")) == {"a", "d"}
    assert notices(api) == [("Zoë AC-DC", "inbox/Zoë AC-DC", 2, 3), (None, "inbox", 1, 1)]
    with shared_site.new_client() as other:
        assert notices(other) == []

    api.delete(f"shares/{drop.id}/notice", params={"sender": "Zoë AC-DC"}).raise_for_status()
    assert notices(api) == [(None, "inbox", 1, 1)]
    api.delete(f"shares/{drop.id}/notice").raise_for_status()
    drop.put("e", params={"sender": "Zoë AC-DC"}).raise_for_status()
    assert notices(api) == [("Zoë AC-DC", "inbox/Zoë AC-DC", 1, 1)]
    for sender in ("..", "x" * 61):
        assert problem(drop.put("a", params={"sender": sender})) == (400, "invalid_name")
    named = TUS | {"upload-length": "0", "upload-metadata": "path YQ==,sender YQ=="}
    assert problem(api.post("uploads", headers=named)) == (400, "invalid_request")


def test_the_owner_is_mailed_once_the_senders_pause(site):
    def after(minutes):
        """Let the time pass, and give how many rows have been mailed."""
        earlier = {each: drops.c[each] - minutes * 60_000_000 for each in ("last_at", "mailed_at")}
        change(site, update(drops).values(earlier))

        async def send():
            await drop_mail.send_due(store)
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

        with site.open_store() as store:
            run(send())
            return store.catalogue.read_now(
                lambda db: db.scalar(select(func.count(drops.c.mailed_at)))
            )

    with Mailbox() as box:
        site.port = free_port()
        site.settings |= box.settings()
        with site.start().new_client() as api:
            email = {"email": "owner@example.org", "password": PASSWORD}
            api.put("account/email", json=email).raise_for_status()
            drop = Drop(api)
            for name, sender in ("hidden1", "Zoë"), ("hidden2", "Zoë"), ("hidden3", ""):
                drop.put(name, params={"sender": sender}).raise_for_status()
            assert [after(0), after(2)] == [0, 2]
            mail = box.next()
            assert (mail["To"], mail["Subject"]) == (
                email["email"],
                "3 files came through your drop link",
            )
            assert mail.get_content().splitlines()[:2] == [
                "“Zoë” sent 2 files.",
                "Someone sent a file.",
            ]
            assert not any(name in mail.get_content() for name in ("hidden", "inbox"))

            drop.put("later").raise_for_status()
            assert [after(2), after(15)] == [2, 3]
            assert box.next()["Subject"] == "A file came through your drop link"


def test_the_owner_cancels_what_was_left_unfinished(api):
    drop = Drop(api, max_bytes=10)
    drop.put("whole").raise_for_status()
    begun = drop.begin(9, path="half")
    drop.append(begun, 0, b"1234").raise_for_status()
    listed = drop.listed()
    assert (listed["unfinished_uploads"], listed["unfinished_bytes"], drop.left()) == (1, 9, 0)
    api.delete(f"shares/{drop.id}/uploads").raise_for_status()
    assert (drop.listed()["unfinished_uploads"], drop.left(), api.used()) == (0, 9, 1)
    assert problem(drop.append(begun, 4, b"56789")) == GONE
