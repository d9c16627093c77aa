"""Fills in `Item.checksums`, for an actor that may see them."""

from collections.abc import Sequence

from app.content import checksums
from app.db import names
from app.fs.context import Context
from app.fs.item import Item, Version


def unseal(context: Context, items: Sequence[Item]) -> None:
    """Take them from the versions' rows. This waits for nothing, so a transaction may call it."""
    for item, version in _lacking(context, items):
        item.checksums = checksums.unseal(context.store.vault.ring, version)


async def add(context: Context, items: Sequence[Item]) -> None:
    """Like `unseal`, but where a row has no checksums they are read from the manifest."""
    unseal(context, items)
    if lacking := _lacking(context, items):
        found = await checksums.from_manifests(context.store, [each for _, each in lacking])
        for item, version in lacking:
            item.checksums = found.get(version.id)


def _lacking(context: Context, items: Sequence[Item]) -> list[tuple[Item, Version]]:
    """An item with a damaged name may be another's, misplaced here, so it gets no checksums."""
    if not context.actor.sees_checksums:
        return []
    return [
        (item, item.version)
        for item in items
        if item.version and not item.checksums and not names.is_damaged(item.name, item.id)
    ]
