"""Check and time every suite on every GPU.

    python -m offload.devices.gpu.check [--json FILE] [--seed N]

It fails on a wrong byte, or if a GPU is missing or unusable. A missed target is only marked.
"""

import argparse
import json
import random
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from offload.devices.contract import Absent, Device
from offload.devices.discovery import host_devices
from offload.devices.gpu import find_gpus
from offload.devices.gpu.comparison import SIZES, faults
from offload.devices.gpu.device import GpuDevice
from offload.devices.gpu.timing import Effort, copy_ceiling, measure
from offload.devices.reference import ReferenceDevice
from offload.errors import DeviceError
from offload.suites import SUITES

# The targets are in GB/s, on an H100.
KERNEL_TARGETS = {"aes-256-gcm": 150, "3des": 60, "seal": 200}
PINNED_TARGET = 20
EFFORT = Effort()

_ROW = "{:<18} {:>16} {:>8} {:>16} {:>8} {:>10} {:>8} {:>10}"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description="Check and time every suite on every GPU.")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    parser.add_argument("--seed", type=int, default=random.getrandbits(32), help="of the test data")
    options = parser.parse_args(arguments)
    cpu = next(each for each in host_devices() if isinstance(each, Device))
    found = [_connected(each) for each in find_gpus()]
    print(f"Seed {options.seed}. The CPU device: {cpu.detail}.")
    absent = [each for each in found if isinstance(each, Absent)]
    for each in absent:
        print(f"{each.name}: {each.reason}", file=sys.stderr)
    gpus = [_check(gpu, cpu, options.seed) for gpu in found if isinstance(gpu, GpuDevice)]
    passed = not absent and not any(row["faults"] for gpu in gpus for row in gpu["suites"])
    if options.json:
        report = {
            "passed": passed,
            "seed": options.seed,
            "cpu": cpu.detail,
            "gpus": gpus,
            "absent": [asdict(each) for each in absent],
        }
        options.json.write_text(json.dumps(report, indent=2) + "\n")
    print("\nEvery byte was right." if passed else "\nFAILED")
    return 0 if passed else 1


def _connected(gpu: Device | Absent) -> Device | Absent:
    try:
        if isinstance(gpu, Device):
            gpu.connect()
    except DeviceError as error:
        return Absent(gpu.name, "gpu", str(error))
    return gpu


def _check(gpu: GpuDevice, cpu: Device, seed: int) -> dict[str, Any]:
    ceiling = copy_ceiling(gpu, EFFORT)
    print(f"\n{gpu.name}: {gpu.detail}. Copies alone reach {ceiling:.1f} GB/s each way.")
    print("Sealing, in GB/s and host CPU seconds per GiB. H100 targets in brackets; ! is a miss.")
    print(_ROW.format("", "kernels", "twin", "pinned", "device", "CPU s/GiB", "cpu", "CPU s/GiB"))
    rows = []
    for name in gpu.suites:
        row = _check_suite(gpu, cpu, name, seed)
        print(_line(row), flush=True)
        rows.append(row)
    return {"name": gpu.name, "model": gpu.detail, "copy_gb_per_s": ceiling, "suites": rows}


def _check_suite(gpu: GpuDevice, cpu: Device, name: str, seed: int) -> dict[str, Any]:
    row: dict[str, Any] = {
        "suite": name,
        "kernel_target": KERNEL_TARGETS.get(name),
        "pinned_target": PINNED_TARGET,
    }
    try:
        row["faults"] = faults(gpu, ReferenceDevice(), SUITES[name], SIZES, seed)
        if not row["faults"]:
            row |= asdict(measure(gpu, cpu, SUITES[name], EFFORT))
    except Exception as error:
        row["faults"] = [f"{type(error).__name__}: {error}"]
    return row


def _line(row: dict[str, Any]) -> str:
    def beside(rate: float, target: int | None) -> str:
        return f"{rate:.1f}" + (f" ({target}){'!' if rate < target else ''}" if target else "")

    if row["faults"]:
        return f"{row['suite']:<18} WRONG: {'; '.join(row['faults'])}"
    return _ROW.format(
        row["suite"],
        beside(row["kernel_gb_per_s"], row["kernel_target"]),
        "" if row["twin_gb_per_s"] is None else f"{row['twin_gb_per_s']:.1f}",
        beside(row["pinned_gb_per_s"], row["pinned_target"]),
        f"{row['device_gb_per_s']:.2f}",
        f"{row['device_cpu_s_per_gib']:.3f}",
        f"{row['cpu_gb_per_s']:.2f}",
        f"{row['cpu_cpu_s_per_gib']:.3f}",
    )


if __name__ == "__main__":
    sys.exit(main())
