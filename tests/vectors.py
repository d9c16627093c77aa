"""Reads the published vectors of the package cryptography_vectors."""

import re
from functools import cache

import cryptography_vectors


@cache
def records(name, last_field):
    """Read a NIST response file. A field holds until it is given again."""
    found, fields = [], {}
    with cryptography_vectors.open_vector_file(f"ciphers/{name}", "r") as file:
        for line in file:
            if line.startswith("[DECRYPT]"):
                break
            if match := re.fullmatch(r"(\w+) = ?(\w*)\s*", line):
                fields[match[1].lower()] = match[2]
                if match[1] == last_field:
                    found.append(dict(fields))
    return found


def unhex(record, *names):
    return [bytes.fromhex(record[name]) for name in names]
