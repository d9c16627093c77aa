"""`strongroom bench` beside `cryptography`, OpenSSL and Crypto++."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from bench.report import MissingPeerError, Row, compare, in_turns

_CALL = 64 * 1024


def run(rounds: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        peers: dict[str, tuple[str, Callable[[], float], float]] = {
            "aes-256-gcm": ("`cryptography`", _cryptography_gcm, 1.25),
            "3des": ("OpenSSL", openssl_3des, 10),
            "seal": (
                "Crypto++, no tag",
                partial(_cryptopp_seal, _build_cryptopp(Path(folder))),
                1.5,
            ),
        }
        for cipher, (peer, measure, target) in peers.items():
            with _on_cores([0]):
                speeds = in_turns(
                    {"ours": partial(_ours, cipher, [0]), "peer": partial(measure)}, rounds
                )
            yield compare(f"`{cipher}`, one core", speeds["ours"], peer, speeds["peer"], target)
    yield from _two_cores(rounds)


def _two_cores(rounds: int) -> Iterator[Row]:
    """Virtual cores differ in speed and may share a real one, so two controls run too."""
    first, second = (partial(_ours, "3des", [core]) for core in (0, 1))

    def both_at_once() -> float:
        with ThreadPoolExecutor(2) as pool:
            return sum(pool.map(lambda measure: measure(), (first, second)))

    runs: dict[str, Callable[[], float]] = {
        "one": lambda: (first() + second()) / 2,
        "two": partial(_ours, "3des", [0, 1]),
        "apart": both_at_once,
    }
    speeds = in_turns(runs, rounds)
    yield compare("`3des`, two cores", speeds["two"], "One core", speeds["one"], 1.7)
    yield compare("The same", speeds["two"], "Two one-core processes", speeds["apart"], None)


@contextmanager
def _on_cores(cores: list[int]) -> Iterator[None]:
    """Confine this thread and its children, where the system can."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [sorted(before)[core] for core in cores])
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def _ours(cipher: str, cores: list[int]) -> float:
    command = f"-m app bench --device cpu --cipher {cipher} --threads {len(cores)} --json"
    with _on_cores(cores):
        [speed] = json.loads(subprocess.check_output([sys.executable, *command.split()]))
    return float(speed["mb_per_s"])


def _cryptography_gcm() -> float:
    """Its best case: one key, and one 64 KiB buffer that stays in the cache."""
    cipher, data = AESGCM(os.urandom(32)), os.urandom(_CALL)
    began, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - began) < 1:
        for call in range(calls, calls + 64):
            cipher.encrypt(call.to_bytes(12), data, None)
        calls += 64
    return calls * _CALL / elapsed / 1e6


def openssl_3des() -> float:
    if not shutil.which("openssl"):
        raise MissingPeerError("Install openssl.")
    command = f"openssl speed -mr -elapsed -seconds 1 -bytes {_CALL} -evp des-ede3"
    output = subprocess.check_output(command.split(), stderr=subprocess.DEVNULL, text=True)
    [line] = [line for line in output.splitlines() if line.startswith("+F:")]
    return float(line.split(":")[-1]) / 1e6


def _build_cryptopp(folder: Path) -> Path:
    source, program = Path(__file__).with_name("cryptopp_seal.cpp"), folder / "cryptopp_seal"
    try:
        subprocess.run(["c++", "-O2", source, "-o", program, "-lcryptopp"], check=True)
    except (OSError, subprocess.CalledProcessError):
        raise MissingPeerError("Install a C++ compiler and Crypto++ (libcrypto++-dev).") from None
    return program


def _cryptopp_seal(program: Path) -> float:
    return float(subprocess.check_output([program, "1"]))
