"""Ids of files, accounts and everything else: 16 random bytes."""

import os


def new_id() -> bytes:
    return os.urandom(16)


def next_to(other: bytes, fresh: bytes) -> bytes:
    """An id that sorts beside another, and still has 96 bits of its own.

    Rows that are committed together then share the pages of an index, so the commit writes fewer.
    """
    return other[:4] + fresh[4:]
