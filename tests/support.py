"""Small helpers that all the tests share."""

import asyncio
import base64
import hashlib
import os
import random
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

F = 64 * 1024
EPOCH = 64 * F


def noise(size, seed=0):
    return random.Random(f"{seed}/{size}").randbytes(size)


def long(*values, **more):
    """A test's variant that only `make test-long` runs."""
    return pytest.param(*values, marks=pytest.mark.long, **more)


def unavailable(what):
    """Skip outside CI. In CI, whatever a test needs must be there."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing")


def program(*names):
    fetched = Path(__file__).parent.parent / "build" / "parts" / "bin"
    folders = [fetched, os.environ["PATH"], "/usr/sbin", *Path("/usr/lib/postgresql").glob("*/bin")]
    for name in names:
        if found := shutil.which(name, path=":".join(map(str, folders))):
            return found
    return unavailable(f"The program {names[0]}")


def node_package(name):
    folder = Path(__file__).parent / "node" / "node_modules" / name
    return folder if folder.is_dir() else unavailable(f"The package {name} (it needs npm)")


def native_extension():
    try:
        from offload import _native
    except ImportError:
        unavailable("The native extension (install Rust, then run make again)")
    return _native


def run(coroutine):
    with ThreadPoolExecutor(1) as pool:  # The browser tests keep a loop on the main thread.
        return pool.submit(asyncio.run, coroutine).result()


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def digest(content, algorithm="sha-256"):
    value = hashlib.new(algorithm.replace("-", ""), content).digest()
    return f"{algorithm}=:{base64.b64encode(value).decode()}:"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
