"""What a real Vault does over the years: elections, tokens that expire, and rotated keys."""

import httpx
import pytest

from app.runtime.settings import Settings
from app.vault import rings, transit
from app.vault.keyring import Header
from tests import parts
from tests.site import PASSWORD
from tests.support import eventually
from tests.upkeep.s3_front import Mock

pytestmark = pytest.mark.once


def limited_token(settings, **options):
    """A token with the policy of the manual."""
    vault, key = parts.vault(), settings["vault_key"].rpartition("/")[2]
    rules = (
        f'path "transit/{verb}/{key}" {{ capabilities = ["update"] }}'
        for verb in ("encrypt", "decrypt")
    )
    vault.post(f"sys/policies/acl/{key}", policy="\n".join(rules))
    return vault.post("auth/token/create", policies=[key], **options).json()["auth"]["client_token"]


def test_a_standby_is_waited_for_and_followed():
    settings, refusals = parts.vault().settings(), [503, 412]

    def as_standby(request):
        if refusals:
            return refusals.pop(), {}, b'{"errors": ["active cluster node not found"]}'
        return 307, {"Location": parts.vault().url + request.path}, b""

    with Mock(as_standby) as standby:
        through = Settings(**settings | {"vault_url": standby.url}, backend_timeout=10)
        assert transit.decrypt(through, transit.encrypt(through, "aGk=")) == "aGk="
    circle = Mock(lambda request: (307, {"Location": request.path}, b""))
    with circle, pytest.raises(transit.VaultError, match="api_addr"):
        transit.encrypt(Settings(**settings | {"vault_url": circle.url}), "aGk=")


def test_the_token_never_follows_a_redirect_out_of_tls(monkeypatch):
    asked = []

    def request(method, url, **_):
        asked.append(url.scheme)
        return httpx.Response(307, headers={"Location": "http://127.0.0.1:1/v1/x"})

    monkeypatch.setattr(httpx, "request", request)
    with pytest.raises(transit.VaultError, match="unsafe"):
        transit.encrypt(Settings(vault_url="https://127.0.0.1:1", vault_token="t"), "aGk=")
    assert asked == ["https"]


def test_a_server_renews_its_token_and_rewraps_its_key(site):
    vault = parts.vault()
    settings = vault.settings()
    token = limited_token(settings, period="1h")
    site.key.parent.mkdir()
    (file := site.key.with_name("token")).write_text(f"{token} \r\n\r\n")
    site.settings |= settings | {"vault_token": "", "vault_token_file": file}
    site.succeed("user", "add", "ann", "--password-stdin", stdin=PASSWORD)
    exported, key = (
        site.succeed("key", "export").stdout,
        f"transit/keys/{settings['vault_key'][8:]}",
    )
    site.succeed("backup", backup := site.folder / "backup")
    vault.post(f"{key}/rotate")

    def versions(objects):
        headers = Header.of_each(rings.copies(objects))
        return [transit.key_version(header.master["wrapped"]) for header in headers]

    site.start()
    eventually(lambda: versions(site.object_store) == ["vault:v2"] * 2)
    assert "last_renewal" in vault.post("auth/token/lookup", token=token).json()["data"]
    site.succeed("backup", backup)
    vault.post(f"{key}/config", min_decryption_version=2)
    assert site.succeed("key", "export").stdout == exported
    assert site.succeed("key", "export", data=backup).stdout == exported


@pytest.mark.long
def test_a_token_outlives_its_period_while_a_server_runs(site):
    settings = parts.vault().settings()
    token = limited_token(settings, period="10s")
    site.settings |= settings | {"vault_token": token}
    site.start()

    def is_past_its_period():
        found = parts.vault().post("auth/token/lookup", token=token).json()["data"]
        return found.get("last_renewal_time", 0) > found["creation_time"] + 10

    eventually(is_past_its_period, 60)
    site.succeed("user", "list")


def test_a_token_that_must_end_is_warned_of(site):
    settings = parts.vault().settings()
    site.start(**settings | {"vault_token": limited_token(settings, ttl="1h", renewable=False)})
    eventually(lambda: "can't be renewed further" in site.output())
