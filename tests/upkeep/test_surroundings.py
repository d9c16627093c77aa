"""Variables that are meant for other programs, and secrets in settings that are wrong."""

import contextlib
import socket
from types import SimpleNamespace

import pytest

from app.vault import network
from tests import parts
from tests.site import PASSWORD
from tests.support import free_port

pytestmark = pytest.mark.once

ADD_ANN = ("user", "add", "ann", "--password-stdin")


@pytest.fixture
def decoy():
    """Listens on loopback, and answers nobody."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield SimpleNamespace(
            listener=listener, url=f"http://127.0.0.1:{listener.getsockname()[1]}"
        )


def callers(decoy):
    found = []
    with contextlib.suppress(BlockingIOError):
        while True:
            with decoy.listener.accept()[0] as connection:
                found.append(connection.recv(4096))
    return found


@pytest.fixture
def no_proxies(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


def test_the_settings_win(site, monkeypatch, decoy, no_proxies):
    site.settings |= parts.postgres().settings() | parts.s3().settings() | parts.vault().settings()
    site.succeed(*ADD_ANN, stdin=PASSWORD)
    (aws := site.folder / ".aws").mkdir()
    (aws / "config").write_text(f"[default]\nendpoint_url = {decoy.url}\n")
    (aws / "credentials").write_text(
        "[default]\naws_access_key_id = a\naws_secret_access_key = b\n"
    )
    addresses = ["AWS_ENDPOINT", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_METADATA_ENDPOINT"]
    addresses += ["AWS_PROXY_URL", "http_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"]
    ambient = dict.fromkeys([*addresses, "VAULT_ADDR"], decoy.url) | {
        "HOME": str(site.folder),
        "AWS_ACCESS_KEY_ID": "other",
        "AWS_SECRET_ACCESS_KEY": "other",
        "AWS_SESSION_TOKEN": "other",
        "AWS_SKIP_SIGNATURE": "true",
        "AWS_CONDITIONAL_PUT": "disabled",
        "AWS_SERVER_SIDE_ENCRYPTION": "nonsense",
        "PGHOSTADDR": "not an address",
        "PGSERVICE": "missing",
        "PGOPTIONS": "-c search_path=other",
        "PGTARGETSESSIONATTRS": "standby",
        "PGPASSWORD": "other",
    }
    for name, value in ambient.items():
        monkeypatch.setenv(name, value)
    site.succeed("key", "rotate", "--new-vault", backend_timeout=5)
    assert "ann" in site.succeed("user", "list").stdout
    assert callers(decoy) == []


def test_only_https_is_tunnelled_through_a_proxy(site, monkeypatch, decoy, no_proxies):
    monkeypatch.setenv("HTTPS_PROXY", decoy.url)
    url = f"https://127.0.0.1:{free_port()}"
    bucket = {"store_url": "s3://b", "s3_access_key": "a", "s3_secret_key": "hunter2"}
    for settings in (bucket | {"s3_endpoint": url}, {"vault_url": url, "vault_token": "hunter2"}):
        assert site.run(*ADD_ANN, stdin=PASSWORD, backend_timeout=0.3, **settings).returncode == 1
        assert {each.split()[0] for each in callers(decoy)} == {b"CONNECT"}
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert network.proxy_for(url) is None


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://tests:hunter2@{at}/db",
        "postgresql://tests:hunter2@{at}/db?sslmode=nonsense",
        "postgresql://tests@{at}/db?password=hunter2",
        "postgresql://tests:a@hunter2:x@{at}/db",
        "postgresql://tests:a@%2Fhunter2@{at}/db",
        "postgresql://127.0.0.1:1/hunter2@{at}/db",
        "postgresql://127.0.0.1:hunter2/x@{at}/db",
        "postgresql://127.0.0.1:hunter2/db",
        "postgresql://tests:hunter2%zz@{at}/db",
        "postgresql://tests:hunter2%ff@{at}/db",
        "postgresql://tests:hun ter2#?hunter2@{at}/db",
        "postgresql://tests%3Ahunter2@{at}/db",
        "postgresql://tests;hunter2@{at}/db",
        "postgresql://tests:hunter2@[::1/db",
        "postgresql://tests@{at}/db&password=hunter2",
        "postgresql://tests@{at}/db;password=hunter2",
        "postgresql://tests@{at}/db password=hunter2",
        "postgresql://tests@{at}/db?password=a&hunter2",
        "postgresql://tests@{at}/db?sslmode=disable?password=hunter2",
        "postgresql://{at}?password=hunter2@{at}",
        "postgresql:/tests:hunter2@{at}/db",
        "'postgresql://tests:hunter2@{at}/db'",
        "host=127.0.0.1 password=hunter2",
    ],
)
def test_no_message_quotes_the_databases_password(site, url):
    url = url.format(at=f"127.0.0.1:{parts.postgres().port}")
    result = site.run("serve", "--port", "0", database_url=url)
    told = result.stdout + result.stderr
    assert (result.returncode, "hunter2" in told, "Traceback" in told) == (1, False, False), told


def test_a_password_may_hold_any_sign_and_a_url_several_hosts(site):
    server = parts.postgres()
    database = server.settings()["database_url"].rpartition("/")[2]
    server.run(f"CREATE ROLE {database} SUPERUSER LOGIN PASSWORD 'a@/%?#:&=b'")
    at = f"127.0.0.1:{free_port()},127.0.0.1:{server.port}/{database}"
    url = f"postgres://{database}:a%40%2F%25?#:&=b@{at}?sslmode=disable\n"
    site.succeed(*ADD_ANN, stdin=PASSWORD, database_url=url)
    site.succeed(
        "user", "list", database_url=f"postgresql://{at}?user={database}&password=a@/%25?#:%26%3Db"
    )


@pytest.mark.parametrize(
    "wrong",
    [
        {"s3_endpoint": "http://key:hunter2@127.0.0.1"},
        {"store_url": "s3://key:hunter2@bucket"},
        {"vault_url": "http://root:hunter2@127.0.0.1"},
        {"master_key": "hunter2"},
        {"master_passphrase": "hunter2"},
        {"master_key_file": "hunter2" + "A" * 36 + "="},
        {"master_passphrase_file": "hunter2"},
        {"s3_secret_key_file": "abc/hunter2"},
        {"vault_token_file": "hvs.hunter2"},
        {"database_password_file": "hunter2"},
        {"data": "postgresql://ann:hunter2@127.0.0.1/db"},
    ],
)
def test_no_message_quotes_a_misplaced_secret(site, wrong):
    result = site.run("serve", "--port", "0", **wrong)
    told = result.stdout + result.stderr
    assert (result.returncode, "hunter2" in told, "Traceback" in told) == (1, False, False), told


def test_a_commands_traceback_leaves_out_the_errors_text(site):
    script = "import app.cli.main as m; m.cli = lambda **_: int('hunter' + '2'); m.main()"
    site.launcher = [site.launcher[0], "-c", script]
    result = site.run()
    assert (result.returncode, "ValueError" in result.stderr) == (1, True)
    assert "hunter2" not in result.stderr
