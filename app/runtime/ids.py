"""Ids of files, accounts and everything else: 16 random bytes."""

import os


def new_id() -> bytes:
    return os.urandom(16)
