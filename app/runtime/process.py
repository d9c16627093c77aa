"""How the serving process treats its memory."""

import contextlib
import ctypes
import platform
import resource
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def forbid_core_dumps() -> None:
    """A core dump would put keys and plaintext on a disk."""
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def prepare() -> None:
    forbid_core_dumps()
    # A request changes threads a dozen times, and beside a busy thread waits this long each time.
    sys.setswitchinterval(0.001)

    # A download holds its socket, its manifest and its blob open.
    with contextlib.suppress(ValueError, OSError):
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 65536 if hard == resource.RLIM_INFINITY else min(hard, 65536)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))

    # By default glibc maps and unmaps each batch's buffer, and the page faults cost more than the
    # cipher. It also keeps a heap for each thread, each growing to its own peak.
    if _GLIBC is not None:
        keep_heap_small(False)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 32 << 20)
        _GLIBC.mallopt(_M_ARENA_MAX, 2)


def keep_heap_small(wanted: bool) -> None:
    """Whether a frame that finds no room in the heap gets a mapping of its own, which is slower.

    Hundreds of transfers, each holding a frame, would otherwise leave the heap half holes.
    """
    if _GLIBC is not None:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 60 << 10 if wanted else 16 << 20)
