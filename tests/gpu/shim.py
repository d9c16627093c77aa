"""A card made of shim.cpp. Like a real stream, its streams do nothing until they are waited for."""

import atexit
import shutil
import struct
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from functools import cache, partial
from pathlib import Path

import numpy as np

from offload.devices.gpu import kernels
from offload.errors import DeviceError
from tests.support import program, unavailable

ALLOCATE, FREE, UPLOAD, DOWNLOAD, ZERO, LAUNCH, WAIT = range(7)
SANITIZERS = ("-fsanitize=address,undefined", "-fsanitize-sections=block_shared")


@cache
def build(source, names, sanitized):
    if sys.platform != "linux":
        unavailable("Linux, which the shim needs,")
    folder = Path(tempfile.mkdtemp(prefix="strongroom-shim-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    (folder / "program.cu").write_text(source)
    command = [
        program("g++"),
        "-std=c++17",
        "-fno-strict-aliasing",
        "-Wall",
        "-Wno-unknown-pragmas",
    ]
    command += ["-O1", "-g1", *SANITIZERS, "-fno-sanitize-recover=all"] if sanitized else ["-O2"]
    command += [f"-DKERNEL_NAMES={','.join(names)}", "-I", folder, "-o", folder / "shim"]
    subprocess.run([*command, Path(__file__).with_name("shim.cpp")], check=True)
    return folder / "shim"


def _stop(process, log):
    process.kill()
    process.communicate()
    log.close()


class ShimMemory:
    def __init__(self, ptr, size):
        self.ptr, self.size = ptr, size


class ShimCard:
    model = "CPU shim"

    def __init__(self, source=None, functions=tuple(kernels.KERNELS), sanitized=True):
        self.functions = functions
        names = tuple(each.name for each in functions)
        executable = build(source or kernels.program(), names, sanitized)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [executable],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={"ASAN_OPTIONS": "detect_leaks=0:detect_stack_use_after_return=0"},
        )
        self._lock = threading.Lock()
        self._dropped = []
        weakref.finalize(self, _stop, self._process, self._log)

    def select(self):
        pass

    def load(self):
        pass

    def request(self, *fields, send=b"", receive=0):
        with self._lock:
            try:
                self._process.stdin.write(struct.pack("9Q", *fields, *[0] * (9 - len(fields))))
                self._process.stdin.write(send)
                self._process.stdin.flush()
                if len(reply := self._process.stdout.read(receive)) == receive:
                    return reply
            except BrokenPipeError:
                pass
            self._process.wait()
            self._log.seek(0)
            raise DeviceError(f"the shim stopped: {self._log.read().decode()}")

    def allocate(self, size):
        while self._dropped:
            self.request(FREE, self._dropped.pop())
        memory = ShimMemory(*struct.unpack("Q", self.request(ALLOCATE, 0, size, receive=8)), size)
        weakref.finalize(memory, self._dropped.append, memory.ptr)
        return memory

    def read(self, address, size):
        return self.request(DOWNLOAD, address, size, receive=size)

    def pin(self, size):
        return np.full(size, 0x5A, np.uint8)

    def stream(self):
        return ShimStream(self)


class ShimStream:
    def __init__(self, card):
        self._card = card
        self._queue = []

    def upload(self, address, pinned):
        self._queue.append(partial(self._card.request, UPLOAD, address, pinned.size, send=pinned))

    def download(self, pinned, address):
        def copy():
            pinned.data[:] = self._card.read(address, pinned.size)

        self._queue.append(copy)

    def zero(self, address, size):
        self._queue.append(partial(self._card.request, ZERO, address, size))

    def launch(self, kernel, count, addresses):
        shape = (self._card.functions.index(kernel), count, kernel.tiles, kernel.threads)
        self._queue.append(partial(self._card.request, LAUNCH, *shape, *addresses))

    def wait(self):
        while self._queue:
            self._queue.pop(0)()
        self._card.request(WAIT, receive=1)

    def time(self, enqueue):
        self.wait()
        began = time.perf_counter()
        enqueue()
        self.wait()
        return time.perf_counter() - began
