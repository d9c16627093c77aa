"""Checks a newly plugged board step by step, and says what is wrong with it."""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from offload.devices.contract import Batch
from offload.devices.fpga.board import Board, NoAnswerError
from offload.devices.fpga.device import FpgaDevice
from offload.devices.fpga.pattern import run_pattern
from offload.devices.reference import ReferenceDevice
from offload.errors import DamagedFrameError, DeviceError
from offload.format import EPOCH_KEYS_SIZE, FRAME_SIZE
from offload.scheduler import selftest
from offload.suites import SUITES

_USUAL_BAUDS = (3_000_000, 2_000_000, 1_000_000, 921_600, 115_200, 4_000_000, 6_000_000, 12_000_000)
_BLOCKS, _ERROR_EVERY = 4096, 1000


class Finding(NamedTuple):
    step: str
    passed: bool
    detail: str


def examine(address: str, baud: int) -> Iterator[Finding]:
    board = Board(address, baud)
    device = FpgaDevice("fpga", board)
    try:
        yield (greeting := _try(address, "greeting", partial(_greet, device, board)))
        if not greeting.passed:
            return
        # The clean run comes second, so that a sound board is left showing that it passed.
        yield _try(address, "error insertion", partial(_pattern, board, _ERROR_EVERY))
        yield _try(address, "pattern", partial(_pattern, board, 0))
        for name in device.suites:
            yield _try(address, name, partial(_suite, device, name))
        yield _try(address, "link", partial(_link, device, board))
    finally:
        board.close()


def _try(address: str, step: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(step, True, check())
    except (DeviceError, DamagedFrameError) as error:
        return Finding(step, False, str(error).removeprefix(f"{address}: "))


def _greet(device: FpgaDevice, board: Board) -> str:
    try:
        device.connect()
    except NoAnswerError:
        for baud in _USUAL_BAUDS:
            if baud != board.baud and _answers_at(board.address, baud):
                raise DeviceError(
                    f"the board answers at {baud:,} baud, not {board.baud:,}. "
                    f"Give --fpga-baud {baud}"
                ) from None
        raise
    if not device.suites:
        raise DeviceError("its bitstream has no suite that this release knows")
    return device.detail


def _answers_at(address: str, baud: int) -> bool:
    board = Board(address, baud, patience=0.1)
    try:
        board.greet()
    except DeviceError:
        return False
    finally:
        board.close()
    return True


def _pattern(board: Board, error_every: int) -> str:
    report = run_pattern(board, _BLOCKS, error_every)
    inserted = _BLOCKS // error_every if error_every else 0
    if not report.ciphertext_right:
        raise DeviceError("its AES gave wrong ciphertext. Did the bitstream meet timing?")
    outcome = f"{report.errors} of {_BLOCKS:,} blocks came back wrong, with {inserted} spoilt"
    if report.errors != inserted:
        raise DeviceError(outcome)
    return outcome


def _suite(device: FpgaDevice, name: str) -> str:
    selftest.check_known_answers(device, [name])
    selftest.check_random_batches(device, name, ReferenceDevice().run)
    return "known answers and random frames are right"


def _link(device: FpgaDevice, board: Board) -> str:
    size, suite = 2 * FRAME_SIZE, SUITES[device.suites[0]]
    began = time.perf_counter()
    device.run(Batch("seal", suite, os.urandom(EPOCH_KEYS_SIZE), 0, size, True, [os.urandom(size)]))
    speed = f"{size / (time.perf_counter() - began) / 1000:,.0f} kB/s each way"
    if board.retries:
        raise DeviceError(
            f"{speed}, with {board.retries} sessions begun again. "
            "Try another cable, or a build with a lower baud rate"
        )
    return f"{speed}, with no retry"
