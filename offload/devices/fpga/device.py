"""A board as a device: each frame is one job.

The host makes and compares length headers, compares tags, and computes Poly1305. All other cipher
work is the board's.
"""

import hmac
import struct
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from cryptography.hazmat.primitives.poly1305 import Poly1305

from offload.devices.contract import Batch, Frame, MergingDevice, Output
from offload.devices.fpga.board import Worker
from offload.devices.fpga.builds import VIRTUAL_CLOCK_HZ
from offload.devices.fpga.jobs import Job
from offload.errors import DamagedFrameError, DeviceError
from offload.format import EPOCH_FRAMES, FRAME_SIZE, LENGTH_HEADER, TAG_SIZE, Buffer, stored_size
from offload.suites import SUITES, Suite

_CHACHA = SUITES["chacha20-poly1305"]
_CHACHA_BLOCK = 64


class _Part(NamedTuple):
    """A frame to be sealed or opened. Only one to be opened has a tag."""

    frame: Frame
    header: bytes
    body: bytes
    tag: bytes = b""


class FpgaDevice(MergingDevice):
    kind = "fpga"
    suites: tuple[str, ...] = ()
    depth = 2
    merges_up_to = FRAME_SIZE
    slow = True
    grace = 60

    def __init__(self, name: str, board: Worker) -> None:
        self.name = name
        self.detail = board.address
        self._board = board

    def connect(self) -> None:
        greeting = self._board.greet()
        self.simulated = greeting.clock_hz == VIRTUAL_CLOCK_HZ
        what = (
            "a simulated board" if self.simulated else f"a board at {greeting.clock_hz / 1e6:g} MHz"
        )
        self.suites, self.detail = greeting.suites, f"{what} on {self._board.address}"

    def poll(self) -> None:
        # After an unplug, a port that stays open keeps the board from getting its name back.
        if self._board.greet().suites != self.suites:
            raise DeviceError("it has another bitstream now")

    def close(self) -> None:
        self._board.close()

    def run_many(self, batches: Sequence[Batch]) -> list[Output | DamagedFrameError]:
        cut = [list(_parts(batch)) for batch in batches]
        pairs = [(batch, part) for batch, parts in zip(batches, cut, strict=True) for part in parts]
        jobs = [_frame_job(*pair) for pair in pairs]
        if batches[0].suite.padded_to > 1:
            ivs = self._board.run([_iv_job(*pair) for pair in pairs])
            jobs = [replace(job, nonce=iv) for job, iv in zip(jobs, ivs, strict=True)]
        results = iter(self._do(jobs))
        return [
            _join(batch, parts, [next(results) for _ in parts])
            for batch, parts in zip(batches, cut, strict=True)
        ]

    def bare(self, suite: Suite, key: bytes, nonce: bytes, data: Buffer, aad: bytes = b"") -> bytes:
        if suite.name == "seal" and int.from_bytes(nonce) + (len(data) - 1) // 4096 >= 2**32:
            raise ValueError("SEAL's index would pass 2^32 - 1")
        key *= suite.key_size // len(key)
        return self._do([Job(suite.number, key, nonce, bytes(data), aad)])[0]

    def _do(self, jobs: list[Job]) -> list[bytes]:
        if jobs[0].unit != _CHACHA.number:
            return self._board.run(jobs)
        # The keystream's block 0 begins with Poly1305's key.
        padded = [replace(job, data=bytes(_CHACHA_BLOCK) + job.data, aad=b"") for job in jobs]
        return list(map(_with_poly1305, jobs, self._board.run(padded)))


def _parts(batch: Batch) -> Iterator[_Part]:
    source, start = b"".join(batch.pieces), 0
    for frame in batch.frames():
        if batch.direction == "seal":
            end = start + frame.length
            padding = bytes(-frame.length % batch.suite.padded_to)
            yield _Part(frame, LENGTH_HEADER.pack(*frame), source[start:end] + padding)
        else:
            end = start + stored_size(batch.suite, frame.length)
            body, tag = start + LENGTH_HEADER.size, end - TAG_SIZE
            yield _Part(frame, source[start:body], source[body:tag], source[tag:end])
        start = end


def _frame_job(batch: Batch, part: _Part) -> Job:
    suite, nonce = batch.suite, part.frame.number.to_bytes(12)
    key, opening = batch.keys[: suite.key_size], batch.direction == "open"
    job = Job(suite.number, key, nonce, part.body, part.header, opening)
    if suite.nonce_size == len(nonce):
        return job
    if step := suite.bytes_per_count:
        count = part.frame.number % EPOCH_FRAMES * FRAME_SIZE // step
        job = replace(job, nonce=count.to_bytes(suite.nonce_size))
    return replace(job, gmac=(batch.keys[32:64], nonce))


def _iv_job(batch: Batch, part: _Part) -> Job:
    """One block of CBC from a zero IV is the block cipher itself."""
    key = batch.keys[64 : 64 + batch.suite.key_size]
    return Job(batch.suite.number, key, b"", part.frame.number.to_bytes(12) + bytes(4))


def _with_poly1305(job: Job, result: bytes) -> bytes:
    key, data = result[:32], result[_CHACHA_BLOCK:]
    sections = (job.aad, job.data if job.decrypt else data)
    message = b"".join(section + bytes(-len(section) % 16) for section in sections)
    return data + Poly1305.generate_tag(key, message + struct.pack("<QQ", *map(len, sections)))


def _join(batch: Batch, parts: list[_Part], results: list[bytes]) -> Output | DamagedFrameError:
    plaintext: list[bytes] = []
    if batch.direction == "seal":
        plaintext = [part.body[: part.frame.length] for part in parts]
        data = b"".join(part.header + result for part, result in zip(parts, results, strict=True))
    else:
        for part, result in zip(parts, results, strict=True):
            genuine = hmac.compare_digest(part.tag, result[-TAG_SIZE:])
            if not genuine or part.header != LENGTH_HEADER.pack(*part.frame):
                return DamagedFrameError(part.frame.number)
            plaintext.append(result[: part.frame.length])
        data = b"".join(plaintext)
    return Output(data, zlib.crc32(b"".join(plaintext)) if batch.checksum else 0)
