"""Keeps a browser's repeated listings out of the audit log.

An open folder is listed again after each change in it. So that others' work doesn't fill the log
with that, each worker records a session's same look from one address once in a while. A token's are
all recorded.
"""

import time
from collections import OrderedDict

from app.api.audit_trail import note
from app.api.auth import Caller
from app.http.middleware import current

_QUIET_SECONDS = 600
_MOST_KEPT = 10_000

_recorded_at: OrderedDict[tuple[bytes, int], float] = OrderedDict()


def record_once(caller: Caller, *subject: object) -> None:
    """Call it once the request has succeeded. `subject` says what was looked at."""
    if caller.credential.kind != "session":
        return
    key, now = (caller.credential.id, hash((current.get().address, subject))), time.monotonic()
    if key in _recorded_at and now - _recorded_at[key] < _QUIET_SECONDS:
        note(is_routine=True)
        return
    _recorded_at[key] = now
    _recorded_at.move_to_end(key)
    if len(_recorded_at) > _MOST_KEPT:
        _recorded_at.popitem(last=False)
