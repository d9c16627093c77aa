"""`strongroom encrypt` and `strongroom decrypt`: single blobs, with no store and no server."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

import offload
from app.cli.options import Fpga, FpgaBaud, flag, ports_of
from app.client import streams
from app.runtime.errors import InvalidRequestError, StrongroomError
from app.vault import key_file
from offload.devices.contract import FULL_BATCH, Kind
from offload.devices.fpga.builds import DEFAULT_BAUD
from offload.scheduler.checks import Verify, verify_named
from offload.scheduler.policy import Policy
from offload.suites import DEFAULT_CIPHER, Suite, suite_named


def _verify(name: str) -> Verify:
    try:
        return verify_named(name)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


Source = Annotated[str, typer.Argument(help="A file, or - for standard input.")]
Target = Annotated[str, typer.Argument(help="A file, or - for standard output.")]
KeyFile = Annotated[Path, flag("key-file", "The key. encrypt makes it if it is absent.")]
DeviceKind = Annotated[Kind | None, flag("device", "Only this kind of device.")]
PolicyName = Annotated[Policy, flag("policy", "How batches are shared out.")]
VerifyHow = Annotated[
    Verify,
    flag(
        "verify",
        "How a GPU's 3-DES and SEAL are checked: against a twin keystream, or all recomputed.",
        parser=_verify,
        metavar="twin|all",
    ),
]
# --force has no variable: one left in the environment would overwrite files unasked.
Force = Annotated[bool, typer.Option("--force", help="Replace the target if it exists.")]
Quiet = Annotated[bool, flag("quiet", "Show no progress bar.")]


def encrypt(
    key: KeyFile,
    source: Source = streams.STANDARD,
    target: Target = streams.STANDARD,
    cipher: Annotated[str, flag("cipher", "The cipher suite.")] = DEFAULT_CIPHER,
    device: DeviceKind = None,
    policy: PolicyName = "fastest",
    verify: VerifyHow = "twin",
    fpga: Fpga = None,
    fpga_baud: FpgaBaud = DEFAULT_BAUD,
    force: Force = False,
    quiet: Quiet = False,
) -> None:
    """Encrypt a file or a pipe."""
    warn_if_legacy(suite_named(cipher))
    if streams.is_standard_output(target) and sys.stdout and sys.stdout.isatty():
        raise InvalidRequestError("The output is binary: name a target file, or redirect it.")
    with (
        _guarded(key, target),
        streams.reading(source, "Encrypting", quiet=quiet) as plaintext,
        streams.writing(target, replace=force) as blob,
        offload.Scheduler(
            policy=policy, verify=verify, fpga=ports_of(fpga), fpga_baud=fpga_baud
        ) as scheduler,
    ):
        if key_file.create_if_absent(key):
            typer.echo(f"Made a new key in {key}. Without it nothing can be decrypted.", err=True)
        secret = key_file.read(key)
        with offload.Writer(blob, secret, cipher=cipher, device=device, scheduler=scheduler) as to:
            while data := plaintext.read(FULL_BATCH):
                to.write(data)


def decrypt(
    key: KeyFile,
    source: Source = streams.STANDARD,
    target: Target = streams.STANDARD,
    device: DeviceKind = None,
    policy: PolicyName = "fastest",
    verify: VerifyHow = "twin",
    fpga: Fpga = None,
    fpga_baud: FpgaBaud = DEFAULT_BAUD,
    force: Force = False,
    quiet: Quiet = False,
) -> None:
    """Decrypt what encrypt wrote. A target file appears only if all of it is genuine."""
    secret = key_file.read(key)
    with (
        _guarded(key, target),
        streams.reading(source, "Decrypting", quiet=quiet) as blob,
        streams.writing(target, replace=force) as plaintext,
        offload.Scheduler(
            policy=policy, verify=verify, fpga=ports_of(fpga), fpga_baud=fpga_baud
        ) as scheduler,
        offload.Reader(blob, secret, device=device, scheduler=scheduler) as reader,
    ):
        while data := reader.read1():
            plaintext.write(data)


def warn_if_legacy(suite: Suite) -> None:
    if suite.legacy:
        typer.echo(f"Warning: {suite.name} is a legacy cipher.", err=True)


@contextlib.contextmanager
def _guarded(key: Path, target: str) -> Iterator[None]:
    if Path(target).resolve() == key.resolve():
        raise InvalidRequestError("The target is the key file. That would lose the key.")
    try:
        with streams.explaining_failures():
            yield
    except offload.BlobError as error:
        raise StrongroomError(f"Can't decrypt: {error}.") from None
