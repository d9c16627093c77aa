"""The client's logins, teams and links, and its manners on a terminal."""

import json
import os
import pty
import re
import stat
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta

import httpx
import pyotp
import pytest

from app.client import addresses
from app.client.errors import Exit
from tests.service import client_support
from tests.service.client_support import MIB, ROOT, made_up_server, read_tree, write_tree
from tests.site import PASSWORD
from tests.support import noise

pytestmark = pytest.mark.once  # The client can't tell one backend from another.

bare, run = client_support.bare_command, client_support.signed_in_command


@pytest.fixture
def log_in(bare, api, shared_site):
    def log_in(*more, password=PASSWORD, code=0):
        order = ("login", shared_site.url, "--name", api.name, "--password-stdin", *more)
        return bare(*order, stdin=f"{password}\n".encode(), code=code)

    return log_in


def labels(api):
    return [token["label"] for token in api.get("tokens").json()["items"] if token["label"]]


def with_totp(api):
    made = api.post("account/totp", json={"password": PASSWORD}).raise_for_status().json()
    totp = pyotp.TOTP(made["secret"])
    reply = api.post("account/totp/confirm", json={"code": totp.now()}).raise_for_status()
    return totp, reply.json()["recovery_codes"]


def on_a_terminal(*arguments, answers=()):
    """Run the real command, and type each answer once its question shows."""
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    command = [sys.executable, "-m", "app", *arguments]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(command, env=environment, start_new_session=True, **streams) as process:
        os.close(theirs)
        shown, answers = b"", list(answers)
        with open(ours, "r+b", buffering=0) as terminal:  # noqa: PTH123
            try:
                while more := terminal.read(65536):
                    shown += more
                    if answers and answers[0][0].encode() in shown and shown.endswith(b" "):
                        terminal.write(f"{answers.pop(0)[1]}\n".encode())
            except OSError:
                pass  # How Linux says that the other end has closed.
    return process.returncode, shown.decode()


def test_login_keeps_one_private_token_and_no_session(bare, log_in, api, tmp_path):
    assert "strongroom login" in bare("ls", code=3).err
    log_in(password="wrong", code=3)
    assert read_tree(tmp_path / "config") == {}
    log_in()
    log_in()
    [label] = labels(api)
    assert label.startswith("Command line on ")
    assert api.get("sessions").json()["items"] == []
    saved = tmp_path / "config" / "strongroom" / "login.json"
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert PASSWORD not in saved.read_text()
    api.store("f")
    assert bare("ls").lines == ["f"]

    bare("logout")
    assert (labels(api), saved.exists()) == ([], False)
    bare("ls", code=3)
    bare("logout")


def test_logout_fails_while_a_token_still_works(bare, log_in, api, tmp_path, monkeypatch):
    log_in()
    saved = tmp_path / "config" / "strongroom" / "login.json"
    with made_up_server(lambda *_: (200, {}, b"<html>")) as (portal, _):
        saved.write_text(json.dumps(json.loads(saved.read_text()) | {"url": portal}))
        assert "not revoked" in bare("logout", code=5).err
    monkeypatch.setenv("STRONGROOM_TOKEN", api.token)
    assert "STRONGROOM_TOKEN still works" in bare("logout", code=1).err


def test_every_command_works_with_the_write_token_of_login(bare, log_in, api):
    log_in()
    [saved] = [token for token in api.get("tokens").json()["items"] if token["label"]]
    assert saved["rights"] == "write"
    for content in (b"first", noise(MIB + 1)):
        write_tree({"d/f": content})
        bare("put", "d")
    bare("put", "d", "--recheck")
    bare("mv", "d", "e")
    bare("get", "e")
    assert read_tree("e") == read_tree("d")
    [link] = bare("share", "e").lines
    assert link in bare("share", "--list").lines[0]
    bare("share", "--revoke", link)
    bare("rm", "-r", "e")
    assert bare("ls").lines == []
    bare("logout")
    assert labels(api) == []


def test_login_with_a_code(log_in, api):
    totp, _ = with_totp(api)
    assert "--code" in log_in(code=3).err
    log_in("--code", "abcdef", code=3)
    log_in("--code", totp.at(int(time.time()) + 30))


def test_a_saved_token_goes_to_no_other_url(bare, log_in, shared_site):
    log_in()
    with made_up_server(lambda *_: (200, {}, b"<html>")) as (other, requests):
        assert "Not logged in to" in bare("ls", "--url", other, code=3).err
        bare("ls", "--url", f"{shared_site.url}/other", code=3)
        assert requests == []
        assert "as Strongroom" in bare("ls", "--url", other, "--token", "t", code=5).err
        with made_up_server(lambda *_: (307, {"location": other}, b"")) as (moved, _):
            assert "redirects to" in bare("ls", "--url", moved, "--token", "t", code=5).err
        assert len(requests) == 1
    bare("ls", "--url", other, "--token", "t", code=5)
    bare("ls", "--url", shared_site.url.removeprefix("http://") + "/")
    assert "strongroom login" in bare("ls", "--token", "wrong", code=3).err
    for url in ("ftp://127.0.0.1", "http://a:b@127.0.0.1", "http://", "http://127.0.0.1:x"):
        bare("ls", "--url", url, "--token", "t", code=2)


@pytest.mark.parametrize(
    ("text", "url", "warns"),
    [
        ("files.example.org/a/", "https://files.example.org/a", False),
        ("HTTP://Files.example.org", "http://files.example.org", True),
        ("http://127.0.0.1.example.org", "http://127.0.0.1.example.org", True),
        ("localhost:8000", "http://localhost:8000", False),
        ("http://[::1]:8000/", "http://[::1]:8000", False),
    ],
)
def test_plain_http_to_another_machine_gets_a_warning(text, url, warns, capsys):
    assert addresses.normal(text) == url
    addresses.warn_if_exposed(url)
    assert ("unencrypted" in capsys.readouterr().err) == warns


def test_a_team_folder(run, api, shared_site):
    team = f"team of {api.name}"
    write_tree({"d/small": b"x", "d/large": noise(MIB + 1)})
    with shared_site.new_client(admin=True) as admin:
        made = admin.post("teams", json={"name": team}).raise_for_status().json()
        run("put", "d", "--space", team, code=4)
        member = f"teams/{made['id']}/members/{api.name}"
        admin.put(member, json={"role": "write"}).raise_for_status()
        run("put", "d", "--space", team)
        run("put", "d", "--space", team)
        run("mv", "d", "e", "--space", team)
        [link] = run("share", "e", "--space", team).lines
        run("share", "--revoke", link, "--space", team)
        admin.put(member, json={"role": "read"}).raise_for_status()
    assert api.names() == []
    run("get", "e", "--space", team)
    assert read_tree("e") == read_tree("d")
    run("rm", "-r", "e", "--space", team, code=3)


def test_a_link_is_made_listed_and_revoked(run, api):
    api.store("a#b", b"shared")
    api.store("other")
    terms = ("--expires", "7d", "--max-downloads", 2, "--password-stdin", "--json")
    share = run("share", "a#b", *terms, stdin=b"open sesame\n").json
    left = datetime.fromisoformat(share["expires_at"]) - datetime.now(UTC)
    assert timedelta(days=6, hours=23) < left <= timedelta(days=7)
    with httpx.Client(trust_env=False) as stranger:
        assert stranger.get(share["download_url"]).status_code == 401
        assert stranger.get(share["download_url"], auth=("", "open sesame")).content == b"shared"
    [url] = run("share", "other", "--expires", "2999-05-17").lines

    [line] = run("share", "--list", "a#b").lines
    assert line.startswith(f"{share['id']}  {share['url']}  a#b  (downloads: 1 of 2, password, ")
    assert "until 2999-05-17 23:59" in run("share", "--list").out.decode()
    run("share", "--revoke", share["id"])
    run("share", "--revoke", url)
    assert run("share", "--list", "--json").json == []
    run("share", "--revoke", url, code=4)
    run("share", "missing", code=4)


def test_a_drop_link(run, api):
    api.put("folders/inbox")
    share = run("share", "inbox", "--drop", "--max-bytes", "2KiB", "--json").json
    assert (share["kind"], share["max_bytes"]) == ("drop", 2048)
    assert (
        run("share", "inbox", "--drop", "--max-bytes", "1,5 gb", "--json").json["max_bytes"] == 15e8
    )
    assert "could mean" in run("share", "inbox", "--drop", "--max-bytes", "1,500 GB", code=2).err


def test_unclear_terms_make_no_link(run, api):
    api.store("f")
    for expiry in ("7", "", "soon", "2001-01-01", "0d", "9" * 30 + "d", "2031-02-30"):
        assert "--expires" in run("share", "f", "--expires", expiry, code=2).err
    orders = ("", "f --revoke x", "--list --drop", "f --max-bytes 1", "/ --drop --max-bytes big")
    for order in (*orders, "/ --drop --max-downloads 1", "f --password-stdin"):
        run("share", *order.split(), code=2)
    assert api.get("shares").json()["items"] == []


def test_a_terminal_gets_questions_and_bars(bare, api, shared_site):
    _, recovery_codes = with_totp(api)
    answers = [("Name", api.name), ("Password", PASSWORD), ("Code", recovery_codes[0])]
    code, shown = on_a_terminal("login", shared_site.url, answers=answers)
    assert (code, PASSWORD in shown) == (0, False), shown

    write_tree({"d/[red]big": noise(9 * MIB), "d/small": b""})
    code, shown = on_a_terminal("put", "d")
    assert code == 0, shown
    assert re.search(r"\[red\]big .*/9\.4 MB", shown)
    assert "2 of 2 files" in shown


def test_the_help_loads_neither_the_client_nor_the_server():
    script = "import json, sys, app.cli.main; print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT))
    assert {"httpx", "fastapi", "sqlalchemy"}.isdisjoint(loaded)


def test_the_manual_lists_every_exit_code():
    listed = re.findall(r"^\| (\d+) \|", (ROOT / "docs/using/client.md").read_text(), re.MULTILINE)
    assert list(map(int, listed)) == [0, *Exit, 130]
