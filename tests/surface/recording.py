"""The snapshots on disk."""

import json
from pathlib import Path

from tests.surface import comparing, documenting

SNAPSHOTS = Path(__file__).parent / "snapshots"


def recorded(name, folder=SNAPSHOTS):
    return json.loads((folder / f"{name}.json").read_text())


def record(surfaces, docs, changelog, folder=SNAPSHOTS):
    """Rewrite every snapshot. If that would hide a break, write none and give the breaks.

    What is recorded stays so while it exists, even if the docs stop showing it.
    """
    found = [
        f"{name}: {each}"
        for name, surface in surfaces.items()
        for each in documenting.unnamed(
            comparing.breaks(recorded(name, folder), surface), changelog
        )
    ]
    if not found:
        for name, surface in surfaces.items():
            kept = {thing: surface[thing] for thing in recorded(name, folder) if thing in surface}
            text = comparing.as_text(kept | documenting.shown(surface, docs))
            (folder / f"{name}.json").write_text(text)
    return found
