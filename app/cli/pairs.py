"""`strongroom pairs`."""

import shutil
import sys
import time
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from app.cli import units
from app.cli.crypt import DeviceKind, Force, PolicyName, Quiet, Target, VerifyHow, warn_if_legacy
from app.cli.options import Fpga, FpgaBaud, flag, ports_of
from app.cli.progress import ProgressDisplay
from app.client import streams
from app.runtime.errors import InvalidRequestError
from offload import Scheduler
from offload.devices.fpga.builds import DEFAULT_BAUD
from offload.scheduler.core import scheduler_for
from offload.suites import DEFAULT_CIPHER, Suite, suite_named


def pairs(
    count: Annotated[int, typer.Argument(help="How many pairs of blocks.", min=1)],
    target: Target,
    cipher: Annotated[str, flag("cipher", "The cipher suite.")] = DEFAULT_CIPHER,
    key: Annotated[
        str | None, flag("key", "The cipher's key, in hex.", show_default="from the seed")
    ] = None,
    seed: Annotated[int, flag("seed", "Decides the plaintext.", min=0)] = 0,
    device: DeviceKind = None,
    policy: PolicyName = "fastest",
    verify: VerifyHow = "twin",
    fpga: Fpga = None,
    fpga_baud: FpgaBaud = DEFAULT_BAUD,
    force: Force = False,
    quiet: Quiet = False,
) -> None:
    """Write random blocks beside their ciphertext, as a NumPy file."""
    from offload.pairs import Recipe, key_from, write

    suite = suite_named(cipher)
    recipe = Recipe(suite, key_from(seed, suite) if key is None else _key(key, suite), seed, count)
    _check_target(target, 2 * recipe.size)
    if device == "fpga" and not ports_of(fpga):
        raise InvalidRequestError("Name the board with --fpga.")
    warn_if_legacy(suite)
    with (
        streams.explaining_failures(),
        streams.writing(target, replace=force) as file,
        Scheduler(
            policy=policy, verify=verify, fpga=ports_of(fpga), fpga_baud=fpga_baud
        ) as scheduler,
    ):
        make = partial(write, file, recipe, scheduler_for(scheduler, device), device)
        began = time.perf_counter()
        if quiet:
            make()
            return
        with ProgressDisplay() as display:
            display.begin("Pairs", count)
            made = make(display.advance)
    rate = recipe.size / (time.perf_counter() - began)
    shares = ", ".join(f"{kind} {n / recipe.size:.0%}" for kind, n in made.bytes_by_kind.items())
    oracle = "NumPy's SEAL" if cipher == "seal" else "pycryptodome"
    typer.echo(
        f"Wrote {units.count(count, 'pair')} of {recipe.block_size}-byte {cipher} blocks, at "
        f"{units.megabytes(rate)} MB/s of plaintext ({shares}).\n"
        f"Checked {made.checked:,} against {oracle}. Seed {seed}, "
        f"{f'key {recipe.key.hex()}' if key is None else 'your key.'}",
        err=True,
    )


def _key(text: str, suite: Suite) -> bytes:
    try:
        key = bytes.fromhex(text.strip().lower().removeprefix("0x"))
    except ValueError:
        key = b""
    is_3des = suite.name == "3des"
    if len(key) != suite.key_size and not (is_3des and len(key) == 8):
        single = ", or 16 for single DES" if is_3des else ""
        raise InvalidRequestError(
            f"--key: {suite.name} takes {2 * suite.key_size} hex digits{single}."
        )
    return key


def _check_target(target: str, size: int) -> None:
    path = Path(target).resolve()
    if streams.is_stream(target):
        if streams.is_standard_output(target) and sys.stdout.isatty():
            raise InvalidRequestError("The output is binary: name a target file, or redirect it.")
        return
    is_plain_file = path.is_file() or (path.parent.is_dir() and not path.exists())
    if is_plain_file and size > (free := shutil.disk_usage(path.parent).free):
        raise InvalidRequestError(f"That takes {size:,} bytes, and only {free:,} are free.")
