"""Checks every sealed record of a catalogue, and the MAC of every item's place."""

from collections.abc import Iterator
from functools import partial

from app.db import placement
from app.db.catalogue import Catalogue
from app.maintenance.progress import Progress
from app.maintenance.sealed_columns import SEALED
from app.vault.envelope import EnvelopeError
from app.vault.vault import Vault


def problems(catalogue: Catalogue, vault: Vault) -> Iterator[str]:
    """Yield a message for each damaged record. The messages hold ids and no names."""
    for sealed in SEALED:
        for row in (row for page in sealed.pages(catalogue) for row in page):
            try:
                envelope = row._mapping[sealed.column] or b""
                vault.ring.envelopes.open(sealed.purpose, sealed.record_id(row), envelope)
            except EnvelopeError:
                yield sealed.about_damage(row)
    after = b""
    while rows := catalogue.read_now(partial(placement.page, after)):
        for node_id, _ in placement.wrong_macs(vault.ring, rows):
            yield placement.MisplacedError(node_id).detail
        after = rows[-1].id


def report(catalogue: Catalogue, vault: Vault, progress: Progress) -> int:
    """Report each damaged record, and return their number."""
    count = 0
    for problem in problems(catalogue, vault):
        progress.found(f"damaged: {problem}")
        count += 1
    return count
