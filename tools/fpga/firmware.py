"""Compiles the co-design's firmware, and runs it on the soft processor under Icarus."""

import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from tools.fpga.programs import RTL, Design, find
from tools.fpga.reports import FlowError

CODESIGN = RTL.with_name("codesign")
INSTRUCTIONS = {"software": 0, "tables": 0, "subbytes": 1, "wide": 2}
"""Each build has a C file of its name, and this value for the processor's parameter."""
STEPS = {
    "sub_bytes": "SubBytes",
    "shift_rows": "ShiftRows",
    "mix_columns": "MixColumns",
    "look_up": "Tables",
    "add_round_key": "AddRoundKey",
    "encrypt_block": "The rest",
}

_TOOLS = "riscv64-unknown-elf-"
_OPTIONS = "-march=rv32i -mabi=ilp32 -O3 -g -ffreestanding -nostdlib -Wall -Wextra -Werror"
_IN_ORDER = "-fno-schedule-insns -fno-tree-reassoc"
"""Faster in every build: with no pipeline to fill, reordering only spills registers."""
_JOBS_AT, _MEMORY_SIZE = 0x3000, 0x4000


class Run(NamedTuple):
    ciphertexts: list[bytes]
    clocks: dict[str, float]
    """For each block, by step."""


def processor(instructions: int, block_ram: int, folder: Path) -> Design:
    """PicoRV32 is copied from its package into `folder`, whose path needs no quoting."""
    folder.mkdir(parents=True, exist_ok=True)
    core = folder / "picorv32.v"
    shutil.copyfile(str(files("pythondata_cpu_picorv32") / "verilog" / core.name), core)
    parameters = {"INSTRUCTIONS": instructions, "BLOCK_RAM": block_ram}
    return Design(CODESIGN / "processor.v", parameters, (core, CODESIGN / "aes_instructions.v"))


def run(build: str, design: Design, jobs: Sequence[tuple[bytes, bytes]], folder: Path) -> Run:
    """Encrypt each block under its key. A job is the key and then the block."""
    program = _compile(build, folder)
    _load(program, jobs, folder / "memory.hex")
    settings = [f"-Pbench.{name}={value}" for name, value in design.parameters.items()]
    sources = [CODESIGN / "bench.v", *design.sources()]
    _call("iverilog", "-g2005", "-s", "bench", *settings, "-o", folder / "bench", *sources)
    printed = _call("vvp", "-n", "bench", cwd=folder)
    words = [bytes.fromhex(word)[::-1] for word in re.findall(r"word ([0-9a-f]{8})", printed)]
    ciphertexts = [b"".join(words[at : at + 4]) for at in range(0, len(words), 4)]
    by_step = _by_step(program, dict(re.findall(r"clocks (\w+) (\d+)", printed)))
    return Run(ciphertexts, {step: count / len(jobs) for step, count in by_step.items()})


def _compile(build: str, folder: Path) -> Path:
    sources, program = CODESIGN / "firmware", folder / f"{build}.elf"
    parts = [sources / f"{name}.c" for name in ("main", "key", build)]
    options = f"{_OPTIONS} {_IN_ORDER}".split()
    _call(f"{_TOOLS}gcc", *options, "-T", sources / "link.ld", "-o", program, *parts)
    return program


def _load(program: Path, jobs: Sequence[tuple[bytes, bytes]], target: Path) -> None:
    _call(f"{_TOOLS}objcopy", "-O", "binary", program, binary := program.with_suffix(".bin"))
    image = binary.read_bytes().ljust(_JOBS_AT, b"\0") + len(jobs).to_bytes(4, "little")
    image = (image + b"".join(key + block for key, block in jobs)).ljust(_MEMORY_SIZE, b"\0")
    target.write_text(
        "".join(f"{image[at : at + 4][::-1].hex()}\n" for at in range(0, len(image), 4))
    )


def _by_step(program: Path, clocks: dict[str, str]) -> Counter[str]:
    """The debug information says which inlined step each instruction came from."""
    listing = _call(f"{_TOOLS}addr2line", "-aif", "-e", program, *clocks)
    by_step = Counter[str]()
    for entry, count in zip(re.split(r"(?m)^0x.*\n", listing)[1:], clocks.values(), strict=True):
        functions = entry.splitlines()[::2]  # From the innermost.
        if functions[-1] == "encrypt_block":
            by_step[STEPS[functions[0]]] += int(count)
    return by_step


def _call(name: str, *arguments: object, cwd: Path | None = None) -> str:
    command = [find(name), *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise FlowError(f"{done.stdout}{done.stderr}{name} failed.")
    return done.stdout
