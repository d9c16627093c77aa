"""The virtual board: a build's RTL, compiled by Verilator, behind a pseudo-terminal."""

import hashlib
import os
import platform
import shutil
import subprocess
import tempfile
import tty
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from offload.devices.fpga.builds import BUILDS, DEFAULT_BAUD, VIRTUAL_CLOCK_HZ, suite_mask
from offload.devices.fpga.terminals import mark_as_board
from offload.errors import DeviceUnavailableError

_NEEDS = (
    "The virtual board needs Verilator 5, make and a C++ compiler. "
    "On Debian or Ubuntu: apt install verilator build-essential. On macOS: brew install verilator."
)
_FOR_SPEED = "-O3 --noassert -fno-localize --x-assign fast --x-initial fast -MAKEFLAGS OPT_FAST=-O2"


def source_folder() -> Path:
    """A wheel holds the sources inside the package; a checkout holds them beside it."""
    package = Path(__file__).parent
    packaged = package / "hdl"
    return packaged if packaged.is_dir() else package.parents[2] / "hdl"


def simulator(build: str, on_compile: Callable[[], None] = lambda: None) -> Path:
    """The program that simulates the build. It is compiled once, and kept in the user's cache."""
    sources = source_folder()
    options = [
        f"-GSUITES={suite_mask(BUILDS[build])}",
        f"-GCLOCK_HZ={VIRTUAL_CLOCK_HZ}",
        f"-GBAUD={DEFAULT_BAUD}",
        *("-CFLAGS", f"-DCLOCKS_PER_BIT={VIRTUAL_CLOCK_HZ // DEFAULT_BAUD}"),
        *_FOR_SPEED.split(),
        "-Wno-fatal",  # Another version of Verilator may have warnings of its own.
    ]
    digest = hashlib.sha256(repr((options, platform.machine())).encode())
    for path in sorted([*sources.glob("rtl/*.v*"), *sources.glob("sim/*.cpp")]):
        digest.update(path.read_bytes())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "strongroom"
    program = cache / f"board-{build}-{digest.hexdigest()[:16]}"
    if not program.exists():
        if not shutil.which("verilator"):
            raise DeviceUnavailableError(_NEEDS)
        on_compile()
        try:
            _compile(sources, options, program)
        except OSError as error:
            raise DeviceUnavailableError(
                f"Can't keep the virtual board in {cache}: {error.strerror}. "
                "XDG_CACHE_HOME chooses another place."
            ) from None
    return program


def become_board(program: Path, announce: Callable[[str], None]) -> NoReturn:
    """Replace this process with the simulator, so that its signals are the board's."""
    board_end, host_end = os.openpty()
    tty.setraw(host_end)
    mark_as_board(host_end)
    # The simulator keeps the host's end open too, so that hosts may come and go.
    for end in (board_end, host_end):
        os.set_inheritable(end, True)
    announce(os.ttyname(host_end))
    os.execv(program, ["strongroom-virtual-board", str(board_end)])


def _compile(sources: Path, options: list[str], program: Path) -> None:
    program.parent.mkdir(parents=True, exist_ok=True)
    # Compile a copy, since Verilator's makefiles can't have a space in a path.
    with tempfile.TemporaryDirectory() as folder:
        for part in ("rtl", "sim"):
            shutil.copytree(sources / part, Path(folder, part))
        command = ["verilator", "--cc", "--exe", "--build", "-j", "0", "-o", "board", *options]
        command += ["-y", "rtl", "rtl/strongroom.v", f"{folder}/sim/virtual_board.cpp"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise DeviceUnavailableError(f"{done.stderr[-2000:]}\nCompiling failed. {_NEEDS}")
        staged = program.with_suffix(f".{os.getpid()}")
        shutil.copy(Path(folder, "obj_dir", "board"), staged)
        staged.replace(program)
