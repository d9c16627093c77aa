"""The snapshots on disk."""

import json
from pathlib import Path

from tests.surface import comparing

SNAPSHOTS = Path(__file__).parent / "snapshots"


def recorded(name, folder=SNAPSHOTS):
    return json.loads((folder / f"{name}.json").read_text())


def record(surfaces, folder=SNAPSHOTS):
    """Rewrite every snapshot. If that would hide a break, write none and give the breaks."""
    found = [
        f"{name}: {each}"
        for name, surface in surfaces.items()
        for each in comparing.breaks(recorded(name, folder), surface)
    ]
    if not found:
        for name, surface in surfaces.items():
            (folder / f"{name}.json").write_text(comparing.as_text(surface))
    return found
