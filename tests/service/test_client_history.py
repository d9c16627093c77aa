"""The client's `trash`, `versions` and `rewind`."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from app.client import typed_times
from app.client.errors import ClientError
from tests.service import client_support
from tests.service.client_support import MIB, read_tree
from tests.support import noise
from tests.upkeep.support import files_of

pytestmark = pytest.mark.once

bare, run = client_support.bare_command, client_support.signed_in_command


def test_the_trash_is_listed_and_restored_from(run, api):
    for content in (b"first", b"second"):
        api.store("d/f", content)
        run("rm", "d/f")
    api.store("dd/inner")
    run("rm", "-r", "dd")
    assert [line.split()[-1] for line in run("trash", "list").lines] == ["dd/", "d/f", "d/f"]
    _, first = run("trash", "list", "d", "--json").json

    assert run("trash", "restore", "/d/f", "--json").statuses() == {"d/f": "restored"}
    assert "--to" in run("trash", "restore", first["id"], code=1).err
    assert "restore that folder" in run("trash", "restore", "dd/inner", code=4).err
    run("trash", "restore", first["id"], "dd", "--to", "old", code=2)
    run("trash", "restore", first["id"], "dd", "--to", "old/")
    assert files_of(api) == {"d/f": b"second", "old/f": b"first", "old/dd/inner": b"x"}


def test_the_trash_is_emptied_only_on_purpose(run, api):
    for name in ("older", "newer"):
        api.store(name)
        run("rm", name)
    _, older = run("trash", "list", "--json").json
    writer = api.post("tokens", json={"rights": "write"}).json()["token"]
    assert "Delete 2 items (2 bytes) for good?" in run("trash", "empty", code=2).err
    assert "full token" in run("trash", "empty", "-y", "--token", writer, code=3).err
    assert run("trash", "empty", "-n").lines == ["Would delete newer", "Would delete older"]
    assert run("trash", "empty", "-y", "--before", "1d", "--json").json == []
    deleted = run("trash", "empty", "-y", "--before", older["deleted_at"], "--json")
    assert deleted.statuses() == {"older": "deleted"}
    assert [item["path"] for item in api.get("trash").json()["items"]] == ["newer"]
    run("trash", "empty", "--yes")
    assert (run("trash", "list").lines, api.used()) == ([], 0)


def test_versions(run, api):
    contents = [noise(MIB + 1), b"second", b"third"]
    first, _, third = (api.store("d/f", content)["etag"].strip('"') for content in contents)
    lines = run("versions", "list", "d/f").lines
    assert [line.split()[0] for line in lines[::2]] == [third, first]
    assert [line.endswith("(current)") for line in lines] == [True, False, False]
    assert run("versions", "fetch", "d/f", "previous", "-").out == b"second"
    run("versions", "fetch", "d/f", first[:8].upper(), "old/")
    assert read_tree() == {"old/f": contents[0]}

    Path("mine").write_bytes(b"mine")
    assert "--force" in run("versions", "fetch", "d/f", first, "mine", code=1).err
    assert Path("mine").read_bytes() == b"mine"
    run("versions", "restore", "d/f", first)
    assert (api.fetch("d/f"), len(run("versions", "list", "d/f", "--json").json)) == (
        contents[0],
        3,
    )
    run("versions", "restore", "d/f", "1", code=2)
    for missing in (("restore", "d/f", "0" * 32), ("list", "d"), ("list", "/")):
        run("versions", *missing, code=4)


def test_a_rewind_is_previewed_done_and_undone(run, api):
    api.store("d/kept", b"good")
    api.store("d/lost", b"good")
    then, good = datetime.now(UTC).isoformat(), files_of(api)
    api.store("d/kept", b"bad")
    api.store("d/ransom", b"bad")
    api.delete("files/d/lost")
    bad = files_of(api)

    preview = run("rewind", "d", "--to", then, "-n").lines
    assert sorted(preview) == [
        "Would remove d/ransom",
        "Would restore d/lost",
        "Would revert d/kept",
    ]
    assert files_of(api) == bad
    undo_to = run("rewind", "d", "--to", then).err.split()[-1]
    assert files_of(api) == good
    latest = run("rewind", "d", "--list").lines[0]
    assert f"{api.name} (a rewind)" in latest
    assert run("rewind", "d", "--to", undo_to, "--json").json["failed"] == 0
    assert files_of(api) == bad

    api.delete("trash")
    assert "d/lost: It was deleted for good" in run("rewind", "/", "--to", then, code=1).err
    for wrong in ((), ("--to", "2999-01-01"), ("--to", "soon")):
        run("rewind", "d", *wrong, code=2)


def test_times_as_they_are_typed():
    for text in ("2h", " 2 H\r", "2 hours ago", "120min"):
        before = datetime.now(UTC)
        assert before <= typed_times.back(text, "--to") + timedelta(hours=2) <= datetime.now(UTC)
    assert typed_times.back("2020-05-17t09:30z", "--to") == datetime(2020, 5, 17, 9, 30, tzinfo=UTC)
    assert typed_times.back("2020-05-17", "--to") == datetime(2020, 5, 17).astimezone()
    for text in ("3M", "3", "3 months", "17.5.2020", f"{10**20}d"):
        with pytest.raises(ClientError, match="--to: Write a span"):
            typed_times.back(text, "--to")
