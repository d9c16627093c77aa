"""`python -m tests.surface` records what the user docs show of the public surface."""

import sys

from tests.surface import describing, documenting, recording

_ADVICE = (
    "Nothing was written, since these would break what is released. Undo them, or name each "
    "in an item under Upgrading in CHANGELOG.md. If one concerns only what no release has had, "
    "delete its lines from tests/surface/snapshots."
)

if found := recording.record(
    describing.surfaces(), documenting.user_docs(), documenting.changelog()
):
    sys.exit("\n".join([*found, "", _ADVICE]))
print("The snapshots are up to date.")
