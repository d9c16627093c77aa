"""A bad line, or a board that is reset, silent or away: a retry or an error, and no wrong byte."""

import contextlib
import fcntl
import os
import random
import signal
import socket
import struct
import termios
import threading

import pytest

from offload import DeviceError
from offload.devices.fpga.board import Board
from offload.devices.fpga.builds import DEFAULT_BAUD
from offload.devices.fpga.device import FpgaDevice
from offload.devices.fpga.jobs import Job
from offload.devices.fpga.terminals import mark_as_board, refuse_others_terminals
from offload.suites import SUITES
from tests.batches import expected, to_seal
from tests.fpga.boards import Once, VirtualBoard, heard_at
from tests.support import eventually

GCM = SUITES["aes-256-gcm"]
SIZE = 3000

DAMAGE = {
    "flipped": lambda before, after: before + bytes([after[0] ^ 0x04]) + after[1:],
    "dropped": lambda before, after: before + after[1:],
    "stray": lambda before, after: before + b"\xa5" + after,
}


@pytest.fixture
def connect():
    with contextlib.ExitStack() as stack:

        def connect(port, patience=1):
            device = FpgaDevice("fpga", Board(port, DEFAULT_BAUD, patience))
            stack.callback(device.close)
            device.connect()
            return device

        yield connect


def check_seals(device, size=SIZE):
    assert device.run(to_seal(GCM, size)).data == expected(GCM, size)


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("direction", ["up", "down"])
@pytest.mark.parametrize("offset", [5, 1500, 3000], ids=["greeting", "middle", "end"])
def test_a_damaged_line_costs_a_retry(connect, cable, caplog, damage, direction, offset):
    device = connect(cable.port)
    setattr(cable, direction, fault := Once(offset, DAMAGE[damage]))
    check_seals(device)
    assert fault.done
    assert f"Trying board {cable.port} again: " in caplog.text


@pytest.mark.long
def test_damage_anywhere_in_a_session(connect, cable):
    device, chance = connect(cable.port, patience=0.2), random.Random(1)
    for offset in range(150):
        for direction in ("up", "down"):
            setattr(cable, direction, Once(offset, chance.choice(list(DAMAGE.values()))))
            check_seals(device, 50)
            setattr(cable, direction, bytes)


def test_a_retry_keeps_the_jobs_that_were_finished(connect, cable):
    device, carried = connect(cable.port), bytearray()
    fault = Once(10_000, DAMAGE["flipped"])
    cable.up = lambda data: carried.extend(data) or fault(data)
    outputs = device.run_many([to_seal(GCM, SIZE, first) for first in range(4)])
    assert [each.data for each in outputs] == [expected(GCM, SIZE, first) for first in range(4)]
    assert fault.done
    assert len(carried) < 7 * SIZE


def test_a_line_that_stays_bad_ends_in_an_error(connect, cable):
    device = connect(cable.port)
    cable.up = lambda data: data.replace(b"\xa5\x02\x01", b"\xa5\x02\x07")
    with pytest.raises(DeviceError, match="received a damaged packet"):
        check_seals(device)
    cable.up = bytes
    check_seals(device)


def test_a_reset_in_mid_frame_costs_a_retry(connect, cable, virtual, caplog):
    device = connect(cable.port, patience=4)  # A greeting that comes too late takes its news along.
    cable.down = Once(1000, lambda before, after: virtual.press_reset() or before + after)
    check_seals(device, 30_000)
    assert f"Board {cable.port} has been reset." in caplog.text


def test_a_silent_board_is_given_up_and_can_come_back(connect, virtual):
    device = connect(virtual.port, patience=0.7)
    virtual.process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(DeviceError, match="the board is silent"):
            check_seals(device)
    finally:
        virtual.process.send_signal(signal.SIGCONT)
    check_seals(device)


@pytest.mark.parametrize("ratio", [1 / 3, 2])
def test_a_wrong_baud_rate_is_suggested(connect, cable, ratio):
    cable.up, cable.down = heard_at(ratio), heard_at(1 / ratio)
    with pytest.raises(DeviceError, match=r"no greeting came at 3,000,000 baud.*that rate\?"):
        connect(cable.port, patience=0.1)


def test_an_unplugged_board_works_again_when_it_is_back(connect, cable):
    device = connect(cable.port)
    cable.unplug()
    with pytest.raises(DeviceError, match="Was the board unplugged"):
        check_seals(device)
    with pytest.raises(DeviceError, match="no such port"):
        check_seals(device)
    cable.plug_in()
    check_seals(device)


def test_a_port_has_one_owner(connect, virtual):
    owner = connect(virtual.port)
    with pytest.raises(DeviceError, match="another process holds the port"):
        connect(virtual.port)
    check_seals(owner)
    owner.close()
    check_seals(connect(virtual.port))


def test_closing_cuts_a_call_short_and_wipes_the_board(connect, cable):
    device, carried, errors = connect(cable.port, patience=5), bytearray(), []
    cable.down = lambda data: carried.extend(data) or data

    def seal():
        with pytest.raises(DeviceError, match="being closed") as caught:
            check_seals(device, 1 << 20)
        errors.append(caught)

    thread = threading.Thread(target=seal)
    thread.start()
    eventually(lambda: len(carried) > 1000)
    device.close()
    thread.join()
    assert errors
    assert carried[-11:].startswith(b"\xa5\x83")


def test_a_suite_that_the_bitstream_lacks_is_named(connect, virtual):
    with pytest.raises(DeviceError, match="has no aes-128-ccm"):
        connect(virtual.port).run(to_seal(SUITES["aes-128-ccm"], 10))


def test_the_board_refuses_a_malformed_job(virtual):
    job = Job(7, b"k", b"n", b"data", aad=b"with no tag to cover it")
    with pytest.raises(DeviceError, match="refused a job"):
        Board(virtual.port, DEFAULT_BAUD).run([job])


def test_what_is_not_a_board_is_left_alone(connect, tmp_path):
    (tmp_path / "notes").write_text("mine")
    window, terminal = os.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    for port, reason in [
        (str(tmp_path / "notes"), "not a serial port"),
        (os.ttyname(terminal), "somebody's terminal"),
        ("nonsense://x", "can't be opened"),
        ("loop://", "bytes made no packet"),
    ]:
        with pytest.raises(DeviceError, match=reason):
            connect(port, patience=0.1)
    os.set_blocking(window, False)
    with pytest.raises(BlockingIOError):
        os.read(window, 1)
    assert (tmp_path / "notes").read_text() == "mine"
    for end in (window, terminal):
        os.close(end)


def test_a_stopped_virtual_boards_number_is_not_followed_to_its_next_owner():
    board, terminal = os.openpty()
    refuse_others_terminals(port := os.ttyname(terminal), again=False)
    with pytest.raises(DeviceError, match="another program's pseudo-terminal"):
        refuse_others_terminals(port, again=True)
    mark_as_board(terminal)
    refuse_others_terminals(port, again=True)
    for end in (board, terminal):
        os.close(end)


def test_a_board_behind_a_url(connect):
    def carry(source, sink):
        with contextlib.suppress(OSError):
            while data := os.read(source, 4096):
                os.write(sink, data)

    with socket.create_server(("127.0.0.1", 0)) as server, VirtualBoard() as board:
        far = os.open(board.port, os.O_RDWR | os.O_NOCTTY)

        def serve():
            with server.accept()[0] as near:
                back = threading.Thread(target=carry, args=(far, near.fileno()))
                back.start()
                carry(near.fileno(), far)
                back.join()

        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        device = connect(f"socket://127.0.0.1:{server.getsockname()[1]}", patience=2)
        check_seals(device, 20_000)
        device.close()
    thread.join()
    os.close(far)
