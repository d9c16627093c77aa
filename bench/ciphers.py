"""`strongroom bench` beside the OpenSSL in the `cryptography` wheel, and Crypto++."""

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
from typing import NamedTuple

from cryptography.hazmat.decrepit.ciphers.algorithms import TripleDES
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESCCM, AESGCM, ChaCha20Poly1305

from bench.report import MissingPeerError, Row, compare, in_turns

_CALL = 64 * 1024
_PEER_SECONDS = 0.5

_Calls = tuple[Callable[[], object], Callable[[], object]]
"""One call that encrypts 64 KiB, and one that decrypts it."""


class _Speeds(NamedTuple):
    sealing: float
    opening: float


def run(rounds: int) -> Iterator[Row]:
    key = os.urandom(32)
    cbc = Cipher(algorithms.AES(key), modes.CBC(bytes(16)))
    ecb = Cipher(TripleDES(key[:24]), modes.ECB())
    peers = {
        "aes-256-gcm": ("OpenSSL", _aead_calls(AESGCM(key)), _Speeds(0.8, 0.8)),
        "chacha20-poly1305": ("OpenSSL", _aead_calls(ChaCha20Poly1305(key)), _Speeds(0.8, 0.8)),
        "aes-128-ccm": ("OpenSSL", _aead_calls(AESCCM(key[:16])), _Speeds(1.2, 1.2)),
        "aes-256-cbc": ("OpenSSL, no tag", _mode_calls(cbc), _Speeds(1.5, 0.7)),
        "3des": ("OpenSSL, no tag", _mode_calls(ecb), _Speeds(20, 20)),
    }
    for cipher, (peer, calls, targets) in peers.items():
        runs = {"ours": partial(_ours, cipher, [0]), "peer": partial(_speeds_of, calls)}
        with on_cores([0]):
            speeds = in_turns(runs, rounds)
        for index, direction in enumerate(_Speeds._fields):
            ours, theirs = ([each[index] for each in speeds[who]] for who in runs)
            yield compare(f"`{cipher}`, {direction}", ours, peer, theirs, targets[index])
    yield _seal(rounds)
    yield from _two_cores(rounds)


def _seal(rounds: int) -> Row:
    with tempfile.TemporaryDirectory() as folder, on_cores([0]):
        peer = partial(_cryptopp_seal, _build_cryptopp(Path(folder)))
        speeds = in_turns({"ours": partial(_sealing, "seal", [0]), "peer": peer}, rounds)
    return compare("`seal`, sealing", speeds["ours"], "Crypto++, no tag", speeds["peer"], 1.5)


def _two_cores(rounds: int) -> Iterator[Row]:
    """Virtual cores differ in speed and may share a real one, so two controls run too."""
    first, second = (partial(_sealing, "3des", [core]) for core in (0, 1))

    def both_at_once() -> float:
        with ThreadPoolExecutor(2) as pool:
            return sum(pool.map(lambda measure: measure(), (first, second)))

    runs: dict[str, Callable[[], float]] = {
        "one": lambda: (first() + second()) / 2,
        "two": partial(_sealing, "3des", [0, 1]),
        "apart": both_at_once,
    }
    speeds = in_turns(runs, rounds)
    yield compare("`3des`, two cores", speeds["two"], "One core", speeds["one"], 1.7)
    yield compare("The same", speeds["two"], "Two one-core processes", speeds["apart"], None)


@contextmanager
def on_cores(cores: list[int]) -> Iterator[None]:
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


def _ours(cipher: str, cores: list[int]) -> _Speeds:
    command = f"-m app bench --device cpu --cipher {cipher} --threads {len(cores)} --json"
    with on_cores(cores):
        [speed] = json.loads(subprocess.check_output([sys.executable, *command.split()]))
    return _Speeds(speed["mb_per_s"], speed["open_mb_per_s"])


def _sealing(cipher: str, cores: list[int]) -> float:
    return _ours(cipher, cores).sealing


def _aead_calls(aead: AESGCM | AESCCM | ChaCha20Poly1305) -> _Calls:
    nonce, plaintext = bytes(12), os.urandom(_CALL)
    sealed = aead.encrypt(nonce, plaintext, None)
    return (
        partial(aead.encrypt_into, nonce, plaintext, None, bytearray(len(sealed))),
        partial(aead.decrypt_into, nonce, sealed, None, bytearray(_CALL)),
    )


def _mode_calls(cipher: Cipher[modes.CBC] | Cipher[modes.ECB]) -> _Calls:
    data, out = os.urandom(_CALL), bytearray(_CALL + 16)
    return (
        partial(cipher.encryptor().update_into, data, out),
        partial(cipher.decryptor().update_into, data, out),
    )


def _speeds_of(calls: _Calls) -> _Speeds:
    """The peer's best case: one key, and buffers that stay in the cache."""
    return _Speeds(*map(_speed_of, calls))


def _speed_of(call: Callable[[], object]) -> float:
    began, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - began) < _PEER_SECONDS:
        for _ in range(16):
            call()
        count += 16
    return count * _CALL / elapsed / 1e6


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
