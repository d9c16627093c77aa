"""Tells `strongroom doctor` how its request arrived, so that it can judge the proxy in front.

Only a holder of the store's keys gets an echo, and it shows nothing but that request. Any method
and path will do, since a proxy's rules depend on both.
"""

import asyncio
import contextlib
import hmac
import json
import time

from starlette.types import Scope, Send

from app.http.body import BodyGuard
from app.runtime.errors import StrongroomError
from app.vault.keyring import KeyRing
from offload.records import derive, mac

HEADER = b"x-strongroom-doctor"
PAUSE_HEADER = b"x-strongroom-pause"
"""Asks for a reply in two pieces, with so many tenths of a second between them."""
ETAG = '"doctor"'
MOST_BYTES = 8 << 20
_SHOWN = (b"authorization", b"connection", b"destination", b"host", b"if-match", b"x-forwarded-for")
_PADDING = b" " * 1500
"""Makes the reply worth compressing, and still fits a proxy's smallest buffer."""


def challenge(ring: KeyRing, nonce: str) -> str:
    return f"{nonce}.{_sign(ring, f'request {nonce}')}"


def proof(ring: KeyRing, asked: str) -> str:
    return _sign(ring, f"reply {asked}")


def is_genuine(ring: KeyRing, asked: bytes) -> bool:
    nonce = asked.decode("latin-1").partition(".")[0]
    return hmac.compare_digest(asked, challenge(ring, nonce).encode("latin-1"))


def _sign(ring: KeyRing, text: str) -> str:
    key = derive(ring.name_index_key, ring.store_id, b"strongroom/1 doctor", 32)
    return mac(key, text.encode()).hex()


async def answer(
    ring: KeyRing, scope: Scope, guard: BodyGuard, send: Send, *, is_believed: bool
) -> None:
    """`is_believed` says whether the request came from a trusted proxy."""
    began, headers, guard.streamed = time.monotonic(), guard.headers, True
    with contextlib.suppress(StrongroomError):
        while guard.size <= MOST_BYTES and (await guard.receive()).get("more_body"):
            pass
    seen = {
        "proof": proof(ring, headers[HEADER].decode("latin-1")),
        "method": scope["method"],
        "path": scope["raw_path"].decode("latin-1"),
        "headers": {name.decode(): headers.get(name, b"").decode("latin-1") for name in _SHOWN},
        "client": scope["client"] and scope["client"][0],
        "is_believed": is_believed,
        "received": guard.size,
        "seconds": time.monotonic() - began,
    }
    fields = [(b"content-type", b"text/plain"), (b"etag", ETAG.encode())]
    await send({"type": "http.response.start", "status": 200, "headers": fields})
    await send({"type": "http.response.body", "body": _PADDING, "more_body": True})
    if (pause := headers.get(PAUSE_HEADER, b"")[:2]).isdigit():
        await asyncio.sleep(int(pause) / 10)
    await send({"type": "http.response.body", "body": json.dumps(seen).encode()})
