"""The kernels compile for real GPUs, fit them, and are launched as they were written to be."""

import re
from pathlib import Path

import pytest

from offload.devices.gpu.kernels import KERNELS, program
from tests.gpu.nvrtc import compile_log, usage
from tools.des import emit

ARCHITECTURES = ("sm_75", "sm_80", "sm_90")


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_kernel_compiles_without_spills_and_fits_a_block(architecture):
    found = usage(architecture)
    assert "warning" not in compile_log(architecture)
    assert sorted(found) == [kernel.name for kernel in KERNELS]
    for kernel in KERNELS:
        registers, shared, local = found[kernel.name]
        assert local == 0, kernel.name
        assert shared <= 48 * 1024, kernel.name
        assert registers * kernel.threads <= 64 * 1024, kernel.name


def test_the_host_launches_as_many_threads_as_each_kernel_declares():
    constants = dict(re.findall(r"constexpr u32 (\w+) = (\d+);", program()))
    declared = re.findall(r"^(?:\w*KERNEL|ENTRY)\((\w+)[,)] (\w+)", program(), re.MULTILINE)
    assert {name: int(constants[threads]) for threads, name in declared} == {
        kernel.name: kernel.threads for kernel in KERNELS
    }


def test_the_docs_give_what_the_compiler_reports():
    page = (Path(__file__).parents[2] / "docs/internals/cuda.md").read_text()
    for name, _, _ in KERNELS:
        registers = " / ".join(str(usage(each)[name].registers) for each in ARCHITECTURES)
        assert f"| `{name}` | {registers} | {usage('sm_90')[name].shared:,} |" in page


@pytest.mark.parametrize("language", ["cuda", "rust"])
def test_the_des_circuits_are_what_the_tool_emits(tmp_path, monkeypatch, language):
    kept = getattr(emit, setting := f"{language.upper()}_SOURCE")
    monkeypatch.setattr(emit, setting, tmp_path / "emitted")
    getattr(emit, f"emit_{language}")()
    assert (tmp_path / "emitted").read_text() == kept.read_text()
