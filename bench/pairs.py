"""`strongroom pairs` to tmpfs, beside the generator of Medetov et al. and a plain script."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from Crypto.Cipher import AES

from bench.report import Row, compare, in_turns
from bench.transfers import GIB, warm_free_memory

_PUBLISHED = {"aes-128-gcm": (114, 5), "aes-128-ccm": (115, None), "aes-128-cbc": (28, None)}
"""The paper's MB/s, and our target."""
_BLOCKS = 2 * GIB // 16
_STEP = 1 << 16


def run(rounds: int, memory: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir=memory) as folder:
        target = Path(folder, "pairs.npy")
        runs = in_turns(
            {
                "script": partial(_script, target),
                "few": partial(_command, target, "aes-128-gcm", _BLOCKS // 32),
                **{cipher: partial(_command, target, cipher, _BLOCKS) for cipher in _PUBLISHED},
            },
            rounds,
        )
    speeds, peaks = ({name: [r[field] for r in runs[name]] for name in runs} for field in (0, 1))
    for cipher, (published, goal) in _PUBLISHED.items():
        work, paper = f"`pairs` of `{cipher}`, tmpfs", [float(published)] * rounds
        yield compare(work, speeds[cipher], "Medetov et al., as published", paper, goal)
    work = "`pairs` of `aes-128-gcm`"
    yield compare(work, speeds["aes-128-gcm"], "pycryptodome and NumPy", speeds["script"], None)
    work = "`pairs`: memory for 2 GiB"
    yield compare(work, peaks["aes-128-gcm"], "For 64 MiB", peaks["few"], 1.2, "MiB", at_most=True)


def _command(target: Path, cipher: str, count: int) -> tuple[float, float]:
    """MB/s of plaintext, from the command's start to its end, and its peak memory."""
    warm_free_memory(target, 2 * 16 * count)
    words = ["-m", "app", "pairs", str(count), str(target), "--cipher", cipher, "--quiet"]
    began = time.perf_counter()
    pid = os.posix_spawn(sys.executable, [sys.executable, *words], os.environ)
    peak = 0.0
    while not (ended := os.waitpid(pid, os.WNOHANG))[0]:
        # Not from `wait4`, whose peak begins at that of the parent.
        status = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2]
        peak = int(status.split()[0]) / 1024 if status else peak
        time.sleep(0.02)
    seconds = time.perf_counter() - began
    if ended[1] or np.load(target, mmap_mode="r").shape != (count, 2, 16):
        raise RuntimeError("strongroom pairs failed.")
    target.unlink()
    return 16 * count / seconds / 1e6, peak


def _script(target: Path) -> tuple[float, float]:
    """What one would write without us, on a quarter of the blocks."""
    warm_free_memory(target, GIB)
    source, cipher = np.random.default_rng(0), AES.new(bytes(16), AES.MODE_GCM)
    began = time.perf_counter()
    with target.open("wb") as file:
        for _ in range(_BLOCKS // 4 // _STEP):
            plaintext = source.bytes(16 * _STEP)
            sides = [np.frombuffer(side, "V16") for side in (plaintext, cipher.encrypt(plaintext))]
            file.write(np.stack(sides, axis=1).tobytes())
    seconds = time.perf_counter() - began
    target.unlink()
    return 16 * _BLOCKS / 4 / seconds / 1e6, 0
