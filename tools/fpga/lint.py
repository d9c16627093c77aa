"""Verilator's lint, on every core in its variants, every build, both boards and the co-design."""

import itertools
import os
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from offload.devices.fpga.builds import BUILDS, DEFAULT_BAUD, suite_mask
from tools.fpga import firmware
from tools.fpga.boards import BOARDS
from tools.fpga.programs import RTL, Design, find
from tools.fpga.reports import FlowError

_EITHER = (0, 1)
_AES = {"KEY_BITS": (128, 256), "BLOCK_RAM": _EITHER}
VARIANTS: dict[str, dict[str, tuple[int, ...]]] = {
    "aes_core": {**_AES, "DECRYPT": _EITHER, "UNROLLED": _EITHER},
    "aes_axi": {**_AES, "DECRYPT": _EITHER},
    # BLOCK_RAM only passes through the modes to aes_core.
    "aes_gcm": {"KEY_BITS": (128, 256), "UNROLLED": _EITHER},
    "aes_ccm": {"KEY_BITS": (128, 256), "UNROLLED": _EITHER, "FRAMES": (1, 8)},
    "aes_cbc": {"KEY_BITS": (128, 256), "UNROLLED": _EITHER, "FRAMES": (1, 8), "DECRYPT": _EITHER},
    "chacha20": {},
    "des3_ctr": {"UNROLLED": _EITHER},
    "seal": {"ENGINES": (1, 3)},
    "strongroom": {"SUITES": tuple(suite_mask(suites) for suites in BUILDS.values())},
}


def designs() -> Iterator[Design]:
    for module, choices in VARIANTS.items():
        for picks in itertools.product(*map(enumerate, choices.values())):
            # With many parameters, half of the combinations still show any two of them all ways.
            if len(picks) < 3 or sum(index for index, _ in picks) % 2 == 0:
                values = (value for _, value in picks)
                yield Design(RTL / f"{module}.v", dict(zip(choices, values, strict=True)))
    for board in BOARDS.values():
        yield board.design("default", DEFAULT_BAUD)
    for instructions in sorted(set(firmware.INSTRUCTIONS.values())):
        yield firmware.processor(instructions, 1, Path("build/codesign"))


def complaint(design: Design) -> str:
    command = [find("verilator"), "--lint-only", "-Wall", "--top-module", design.top.stem]
    for folder in (RTL, RTL.with_name("boards"), design.top.with_name("lint")):
        command += ["-y", str(folder)]
    command += [f"-G{name}={value}" for name, value in design.parameters.items()]
    if design.also:
        command += ["--timescale", "1ns/1ps", str(design.top.with_name("picorv32.vlt"))]
        command += map(str, design.also)
    result = subprocess.run([*command, design.top], capture_output=True, text=True)
    return f"In {design}:\n{result.stderr}" if result.returncode else ""


def lint() -> None:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(complaint, designs()))
    if failed := [result for result in results if result]:
        raise FlowError(f"{''.join(failed)}{len(failed)} of {len(results)} designs fail lint.")
    print(f"All {len(results)} designs pass Verilator's lint.")
