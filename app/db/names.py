"""Names and paths as the catalogue holds them: padded, sealed and bound to their node."""

import logging
from typing import Literal

from app.vault.envelope import EnvelopeError, Packed
from app.vault.keyring import KeyRing

log = logging.getLogger(__name__)

_PADDED_TO = 32


def seal(
    ring: KeyRing, purpose: Literal["name", "path", "spelling"], node_id: bytes, text: str
) -> bytes:
    data = text.encode()
    return ring.envelopes.seal(purpose, node_id, data + bytes(-len(data) % _PADDED_TO))


def unseal(ring: KeyRing, purpose: Literal["name", "path"], node_id: bytes, sealed: bytes) -> str:
    """A damaged name is replaced by `damaged-name-ID`, so the rest of its folder still lists."""
    try:
        return ring.envelopes.open(purpose, node_id, sealed).rstrip(b"\0").decode()
    except EnvelopeError:
        return _damaged(purpose, node_id)


def unseal_many(ring: KeyRing, packed: Packed) -> list[str]:
    opened = ring.envelopes.open_texts("name", packed)
    row = -1
    for _ in range(opened.count("")):
        row = opened.index("", row + 1)
        opened[row] = _damaged("name", packed.record_ids[row * 16 : (row + 1) * 16])
    return opened


def is_damaged(name: str, node_id: bytes) -> bool:
    return name.startswith("damaged-name-") and name.endswith(node_id.hex())


def _damaged(purpose: str, node_id: bytes) -> str:
    log.error("The sealed %s of node %s is damaged.", purpose, node_id.hex())
    return f"damaged-name-{node_id.hex()}"
