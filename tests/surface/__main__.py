"""`python -m tests.surface` records what has been added to the public surface."""

import sys

from tests.surface import describing, recording

_ADVICE = (
    "Nothing was written, since these would break what is released. Undo them. If one concerns "
    "only what no release has had, delete its lines from tests/surface/snapshots and try again."
)

if found := recording.record(describing.surfaces()):
    sys.exit("\n".join([*found, "", _ADVICE]))
print("The snapshots are up to date.")
