"""Virtual boards, and a cable to them that can be made to misbehave."""

import atexit
import os
import select
import signal
import subprocess
import sys
import termios
import threading
import tty
from functools import cache

from offload.devices.fpga import boards_at
from offload.devices.fpga.builds import DEFAULT_BAUD
from tests.support import program


class VirtualBoard:
    def __init__(self, build="default", launcher=(sys.executable, "-m", "app")):
        program("verilator")
        command = [*launcher, "virtual-board", "--build", build]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.port = self.process.stdout.readline().decode().strip()
        assert self.port, self.process.stderr.read().decode()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def press_reset(self):
        self.process.send_signal(signal.SIGUSR1)

    def stop(self):
        """Give what it printed."""
        self.process.kill()
        return "" if self.process.stderr.closed else self.process.communicate()[1].decode()


@cache
def board_device(build):
    board = VirtualBoard(build)
    atexit.register(board.stop)
    [device] = boards_at([board.port], DEFAULT_BAUD)
    device.connect()
    return device


def unchanged(data):
    return data


class Cable:
    """A port at `path` that leads to a board. `up` and `down` may change what passes."""

    def __init__(self, board, path):
        self.board, self.path, self.port = board, path, str(path)
        self.up = self.down = unchanged
        self.plug_in()

    def plug_in(self):
        self._near, self._host = os.openpty()
        tty.setraw(self._host)
        self._far = os.open(self.board.port, os.O_RDWR | os.O_NOCTTY)
        self.path.symlink_to(os.ttyname(self._host))
        self._plugged = True
        self._thread = threading.Thread(target=self._carry, daemon=True)
        self._thread.start()

    def unplug(self):
        if self._plugged:
            self._plugged = False
            self._thread.join()
            self.path.unlink()
            for end in (self._near, self._host, self._far):
                os.close(end)

    def host_speed(self):
        return termios.tcgetattr(self._host)[4]

    def _carry(self):
        waiting = {self._near: b"", self._far: b""}
        for end in waiting:
            os.set_blocking(end, False)
        while self._plugged:
            full = [end for end in waiting if waiting[end]]
            readable, writable, _ = select.select(list(waiting), full, [], 0.02)
            if self._near in readable:
                waiting[self._far] += self.up(os.read(self._near, 4096))
            if self._far in readable:
                waiting[self._near] += self.down(os.read(self._far, 4096))
            for end in writable:
                waiting[end] = waiting[end][os.write(end, waiting[end]) :]


class Once:
    """Applies `change(before, after)` at one place in a stream."""

    def __init__(self, offset, change):
        self.offset, self.change, self.done = offset, change, False

    def __call__(self, data):
        offset, self.offset = self.offset, self.offset - len(data)
        if not 0 <= offset < len(data):
            return data
        self.done = True
        return self.change(data[:offset], data[offset:])


def heard_at(ratio):
    """What a UART makes of bytes that were sent `ratio` times faster than it listens."""

    def hear(data):
        line = [bit for byte in data for bit in (0, *(byte >> n & 1 for n in range(8)), 1)]
        heard, at = bytearray(), 0
        while 0 in line[at:]:
            start = line.index(0, at)
            places = [int(start + (n + 0.5) * ratio) for n in range(10)]
            bits = [line[place] if place < len(line) else 1 for place in places]
            heard.append(sum(bit << n for n, bit in enumerate(bits[1:9])))
            at = places[-1] + 1
        return bytes(heard)

    return hear
