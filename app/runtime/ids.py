"""Ids of files, accounts and everything else: 16 random bytes."""

import os
from itertools import chain, repeat


def new_id() -> bytes:
    return os.urandom(16)


def next_to(other: bytes, fresh: bytes) -> bytes:
    """An id that sorts beside another, and still has 96 bits of its own.

    Rows that are committed together then share the pages of an index, so the commit writes fewer.
    """
    return other[:4] + fresh[4:]


def clustered_id() -> bytes:
    """An id beside the last few, so that their manifests also share a folder, and its sync.

    Only two bytes are shared, since people name a version by the start of its id.
    """
    return next(_neighbours)[:2] + new_id()[2:]


_neighbours = chain.from_iterable(map(repeat, iter(new_id, None), repeat(256)))
