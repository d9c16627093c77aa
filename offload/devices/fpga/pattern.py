"""Runs a board's own self-test, and checks its report."""

import os
import struct
from typing import NamedTuple

from Crypto.Cipher import AES

from offload.devices.fpga.board import Worker
from offload.devices.fpga.jobs import SELF_TEST, Job

_WORD = 2**64 - 1


class Report(NamedTuple):
    errors: int
    clocks: int
    ciphertext_right: bool


def run_pattern(board: Worker, blocks: int, error_every: int = 0) -> Report:
    key, seed = os.urandom(16), os.urandom(16)
    [report] = board.run([Job(SELF_TEST, key + seed, struct.pack(">II", blocks, error_every))])
    signed, clocks, errors = struct.unpack("<QII", report)
    return Report(errors, clocks, signed == signature(key, seed, blocks))


def signature(key: bytes, seed: bytes, blocks: int) -> int:
    """On the board a block is a number, whose low byte is the first that AES sees."""
    cipher, block, total = AES.new(key, AES.MODE_ECB), int.from_bytes(seed), 0
    for _ in range(blocks):
        low, high = struct.unpack("<QQ", cipher.encrypt(block.to_bytes(16, "little")))
        total = (total << 1 & _WORD | total >> 63) ^ low ^ high
        block = block << 1 ^ (block >> 127) * (1 << 128 | 0x87)
    return total
