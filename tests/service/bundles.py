"""What the tests of bundles share."""

import json


def body_of(files, **changes):
    """`changes` are to the last entry."""
    index = [{"path": path, "size": len(content)} for path, content in files.items()]
    index[-1] |= changes
    return b"".join([json.dumps(index).encode(), b"\n", *files.values()])
