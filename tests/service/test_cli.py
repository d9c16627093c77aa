"""The `strongroom` command."""

import json
import logging
import socket

import pytest

from app.runtime import logs
from tests.site import PASSWORD


def test_user_add_sets_up_a_store_and_token_create_prints_only_the_token(site):
    add = ("user", "add", "ann", "--password-stdin", "--admin", "--quota", "2GiB")
    added = site.run(*add, stdin=f"{PASSWORD}\r\n")
    assert added.returncode == 0
    assert str(site.key) in added.stderr
    site.start(cipher="chacha20-poly1305")
    assert "/setup" not in site.output()

    [token] = site.run("token", "create", "ann").stdout.splitlines()
    with site.client(token) as api:
        wanted = {"name": "ann", "is_admin": True, "totp": False, "used": 0, "quota": 2 << 30}
        assert wanted.items() <= api.get("account").json().items()
        assert api.post("session", json={"name": "ann", "password": PASSWORD}).status_code == 201
        assert api.store("f")["cipher"] == "chacha20-poly1305"

    for result, message in (
        (site.run(*add, stdin=PASSWORD), "already"),
        (site.run("token", "create", "bob"), "no account bob"),
        (site.run("serve", "--port", site.port), "Can't listen"),
    ):
        assert (result.returncode, result.stdout) == (1, "")
        assert message in result.stderr


@pytest.mark.parametrize(
    ("command", "settings", "message"),
    [
        ("user add ann --password-stdin --quota 1,000", {}, "--quota"),
        ("user add ann --password-stdin --quota -1", {}, "--quota"),
        ("user add a/b --password-stdin", {}, "name"),
        ("token create ann", {}, "no store"),
        ("serve --cipher rot13", {}, "--cipher: Unknown cipher"),
        ("serve --cipher 3des", {"allow_legacy_ciphers": "no"}, "legacy"),
        ("serve --public-url example.org", {}, "--public-url"),
        ("serve", {"max_file_size": "big"}, "STRONGROOM_MAX_FILE_SIZE"),
        ("bench --device abacus", {}, "no device abacus"),
        ("bench --cipher rot13", {}, "Unknown cipher"),
    ],
)
@pytest.mark.once
def test_bad_input_gets_one_clear_line_and_makes_nothing(site, command, settings, message):
    result = site.run(*command.split(), stdin=PASSWORD, **settings)
    assert (result.returncode, result.stdout) == (1, "")
    [line] = result.stderr.splitlines()
    assert message in line
    assert not site.data.exists()
    assert not site.key.exists()


@pytest.mark.once
def test_bench_prints_json(site):
    result = site.run("bench", "--device", "reference", "--cipher", "seal", "--json", "--seconds=0")
    [row] = json.loads(result.stdout)
    assert (row["device"], row["cipher"], row["legacy"]) == ("reference", "seal", True)
    assert row["mb_per_s"] > 0
    assert row["open_mb_per_s"] > 0


@pytest.mark.once
def test_a_logged_exception_does_not_quote_its_data():
    name = "".join(reversed("txt.terces"))
    try:
        {}[name]
    except KeyError as error:
        record = logging.makeLogRecord({"exc_info": (KeyError, error, error.__traceback__)})
    text = logs.DiscreetFormatter().format(record)
    assert "KeyError" in text
    assert "test_cli.py" in text
    assert name not in text


@pytest.mark.once
def test_devices_sends_no_token_for_this_machine_through_a_proxy(shared_site, api, monkeypatch):
    with socket.socket() as proxy:  # It refuses all connections.
        proxy.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        asked = shared_site.succeed("devices", "--url", shared_site.url, token=api.token)
    assert ": ready" in asked.stdout
