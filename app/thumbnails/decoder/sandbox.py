"""Confines a decoder before it gets its picture.

On Linux a seccomp filter leaves it the calls for memory, threads, time and its one socket. It can
then open no file and no connection, start no program, and reach no other process. So everything
that it needs must have been imported before.
"""

import contextlib
import ctypes
import errno
import os
import resource
import signal
import sys
from pathlib import Path

from app.thumbnails import protocol

_ALLOWED = """
    read readv recvfrom write writev sendto close
    brk mmap mmap2 mprotect mremap munmap madvise
    futex futex_time64 set_robust_list rseq sched_yield sched_getaffinity getpid gettid
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall
    clock_gettime clock_gettime64 clock_nanosleep nanosleep gettimeofday time getrandom
    exit exit_group
""".split()  # noqa: SIM905

# From seccomp.h, linux/sched.h and linux/prctl.h.
_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
_MASKED_EQUAL = 7
_CLONE_THREAD = 0x10000
_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE = 1, 4

_LIMITS = {
    resource.RLIMIT_CORE: 0,
    resource.RLIMIT_CPU: protocol.MOST_CPU_SECONDS,
    resource.RLIMIT_NOFILE: 0,
}
_NICENESS = 5


class _Comparison(ctypes.Structure):
    _fields_ = (
        ("argument", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("mask", ctypes.c_uint64),
        ("value", ctypes.c_uint64),
    )


def enter(channel: int) -> None:
    """Close every descriptor but this one and standard error, and give up all else."""
    os.closerange(0, 2)
    os.closerange(3, channel)
    os.closerange(channel + 1, os.sysconf("SC_OPEN_MAX"))
    os.nice(_NICENESS)
    if sys.platform != "linux":
        _limit(_LIMITS)
        return
    seccomp, libc = ctypes.CDLL("libseccomp.so.2"), ctypes.CDLL(None)
    with contextlib.suppress(OSError):  # Short of memory, the kernel then ends a decoder first.
        Path("/proc/self/oom_score_adj").write_text("1000")
    libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    libc.prctl(_PR_SET_DUMPABLE, ctypes.c_ulong(0))  # A dump to a pipe ignores RLIMIT_CORE.
    _limit(_LIMITS | {resource.RLIMIT_AS: protocol.MOST_MEMORY})
    _filter_calls(seccomp)


def _limit(limits: dict[int, int]) -> None:
    for which, most in limits.items():
        hard = resource.getrlimit(which)[1]
        allowed = most if hard == resource.RLIM_INFINITY else min(most, hard)
        resource.setrlimit(which, (allowed, allowed))


def _filter_calls(seccomp: ctypes.CDLL) -> None:
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(_FAIL_WITH | errno.EPERM))

    def add(action: int, name: str, *conditions: _Comparison) -> None:
        number = seccomp.seccomp_syscall_resolve_name(name.encode())
        array = (_Comparison * len(conditions))(*conditions)
        _check(seccomp.seccomp_rule_add_array(rules, action, number, len(conditions), array))

    for name in _ALLOWED:
        add(_ALLOW, name)
    add(_ALLOW, "clone", _Comparison(0, _MASKED_EQUAL, _CLONE_THREAD, _CLONE_THREAD))
    add(_FAIL_WITH | errno.ENOSYS, "clone3")  # A filter can't see its flags. libc then uses clone.
    _check(seccomp.seccomp_load(rules))


def _check(result: int) -> None:
    if result < 0:
        raise OSError(-result, f"seccomp: {os.strerror(-result)}")
