"""Keeps the threads that run mostly Python on one core. It does nothing outside Linux.

Only one of them can run at a time anyway. On two cores they hand the interpreter's lock and their
caches to and fro at every system call, which doubles the cost of a small request. Threads that do
ciphers and bulk reads and writes run on all cores.
"""

import contextlib
import os
import random
import socket
import sys
from itertools import product

_PLACES = 4
"""The most workers that may claim one core."""

_home: set[int] = set()
_all: set[int] = set()
_claims: list[socket.socket] = []


def choose() -> None:
    """Claim the core with the fewest workers on this machine. If all are full, pin nothing."""
    if sys.platform == "linux" and len(cores := os.sched_getaffinity(0)) > 1:
        claim = socket.socket(socket.AF_UNIX)
        for place, core in product(range(_PLACES), random.sample(sorted(cores), len(cores))):
            with contextlib.suppress(OSError):
                # An abstract socket makes no file, and its name is freed with the process.
                claim.bind(f"\0strongroom-core-{core}-{place}")
                _claims.append(claim)
                _home.add(core)
                _all.update(cores)
                return
        claim.close()


def pin() -> None:
    """Pin the calling thread, and those that it starts, to the claimed core.

    Under SCHED_BATCH, a thread that is woken doesn't preempt the running one.
    """
    if sys.platform == "linux":
        _set(_home, os.SCHED_BATCH)


def unpin(pid: int = 0) -> None:
    """Let the calling thread, or a process that has just been started, run on any core."""
    if sys.platform == "linux":
        _set(_all, os.SCHED_OTHER, pid)


def _set(cores: set[int], policy: int, pid: int = 0) -> None:
    if sys.platform == "linux" and cores:
        with contextlib.suppress(OSError):  # The cores may have been taken away.
            os.sched_setaffinity(pid, cores)
            if os.sched_getscheduler(pid) in (os.SCHED_OTHER, os.SCHED_BATCH):
                os.sched_setscheduler(pid, policy, os.sched_param(0))
