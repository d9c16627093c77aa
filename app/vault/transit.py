"""The requests to HashiCorp Vault: its transit engine, and the token's renewal."""

import time
from typing import Any

import httpx

from app.runtime.errors import StartError
from app.runtime.settings import Settings, secret_from
from app.vault import network

_TRIES = 5
_PASSING = (412, 429, 500, 502, 503, 504)
"""A standby that lags, a rate limit, and an election."""
_MOST_REDIRECTS = 3
_REMEDIES = {
    "Vault is sealed": "Unseal it.",
    "permission denied": "The token may have expired, or its policy may lack `update` there.",
    "too old": "Lower the key's min_decryption_version, or use an exported key.",
}


class VaultError(StartError):
    pass


def encrypt(settings: Settings, plaintext: str) -> str:
    return _transit(settings, "encrypt", {"plaintext": plaintext}, "ciphertext")


def decrypt(settings: Settings, ciphertext: object) -> str:
    return _transit(settings, "decrypt", {"ciphertext": ciphertext}, "plaintext")


def key_version(ciphertext: object) -> str:
    """A ciphertext begins with the version of the transit key, as in `vault:v2:`."""
    return str(ciphertext).rpartition(":")[0]


def token_life(settings: Settings) -> tuple[int, bool]:
    """The seconds that the token has left, or 0 if it never expires, and whether it can renew."""
    data = _ask(settings, "GET", "auth/token/lookup-self", None, "look up its token").get("data")
    return int((data or {}).get("ttl") or 0), bool((data or {}).get("renewable"))


def renew_token(settings: Settings) -> int:
    """Give the seconds that the token has left now."""
    auth = _ask(settings, "POST", "auth/token/renew-self", {}, "renew its token").get("auth")
    return int((auth or {}).get("lease_duration") or 0)


def _transit(settings: Settings, verb: str, body: dict[str, Any], wanted: str) -> str:
    mount, _, key = settings.vault_key.strip("/").rpartition("/")
    what = f"{verb} with the key {settings.vault_key}"
    reply = _ask(settings, "POST", f"{mount or 'transit'}/{verb}/{key}", body, what)
    try:
        return str(reply["data"][wanted])
    except (KeyError, TypeError):
        raise _failure(settings, what, "the reply is not Vault's") from None


def _ask(settings: Settings, method: str, path: str, body: object, what: str) -> dict[str, Any]:
    """The token's file is read each time, since Vault's agent may have put a new token there."""
    token = (secret_from(settings.vault_token, settings.vault_token_file) or "").strip()
    if not settings.vault_url or not token or not token.isascii() or not token.isprintable():
        raise StartError("Vault needs STRONGROOM_VAULT_URL and STRONGROOM_VAULT_TOKEN.")
    problem, began = "", time.monotonic()
    for attempt in range(_TRIES):
        if time.monotonic() - began > settings.backend_timeout:
            break
        time.sleep(attempt * settings.backend_timeout / 50)
        try:
            reply = _send(settings, method, path, body, token)
            if reply.is_success:
                return dict(reply.json())
            problem = f"{reply.status_code} {_errors(reply)}"
            if reply.status_code not in _PASSING or "Vault is sealed" in problem:
                break
        except httpx.HTTPError as error:
            problem = str(error) or "it doesn't answer"
        except (ValueError, TypeError, httpx.InvalidURL):
            problem = "the reply is not Vault's"
            break
    raise _failure(settings, what, problem)


def _send(settings: Settings, method: str, path: str, body: object, token: str) -> httpx.Response:
    """Follow a standby's redirect to the active server, but never from HTTPS to plain HTTP."""
    url = httpx.URL(f"{settings.vault_url}/v1/{path}")
    for _ in range(_MOST_REDIRECTS + 1):
        reply = httpx.request(
            method,
            url,
            json=body,
            headers={"X-Vault-Token": token},
            timeout=settings.backend_timeout,
            proxy=network.proxy_for(str(url)),
            verify=httpx.create_ssl_context(),
            trust_env=False,
        )
        if reply.status_code not in (307, 308) or "location" not in reply.headers:
            break
        was_encrypted, url = url.scheme == "https", url.join(reply.headers["location"])
        if was_encrypted and url.scheme != "https":
            break
    return reply


def _errors(reply: httpx.Response) -> str:
    if reply.is_redirect:
        return "a redirect that is unsafe, or goes round. Check Vault's api_addr"
    try:
        return " ".join(" ".join(reply.json()["errors"]).split())
    except (ValueError, KeyError, TypeError):
        return "the reply is not Vault's"


def _failure(settings: Settings, what: str, problem: str) -> VaultError:
    remedy = next((f" {each}" for cause, each in _REMEDIES.items() if cause in problem), "")
    return VaultError(
        f"Vault at {settings.vault_url} did not {what}: {problem}.{remedy} Nothing was changed."
    )
