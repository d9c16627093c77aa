"""Finding GPUs, and the CuPy layer's calls, against a strict fake."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from offload.devices.contract import Absent
from offload.devices.gpu import find_gpus
from offload.scheduler.selftest import check_known_answers
from tests.gpu.fake_cupy import CUDADriverError, CUDARuntimeError


def test_importing_is_cheap():
    code = (
        "import sys, offload.devices.gpu; sys.exit('numpy' in sys.modules or 'cupy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_without_cupy_it_names_the_extras(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    [absent] = find_gpus()
    assert (absent.name, absent.kind) == ("gpu", "gpu")
    assert "cuda12" in absent.reason


def test_with_no_gpu(install_cupy):
    install_cupy()
    assert find_gpus() == [Absent("gpu", "gpu", "no GPU is visible")]


def test_every_gpu_is_a_device_that_works_from_any_thread(install_cupy):
    install_cupy((9, 0), (7, 0), (7, 5))
    first, old, last = find_gpus()
    assert old == Absent("gpu1", "gpu", "Fake 1 is too old: it takes compute capability 7.5")
    assert (first.name, first.kind, first.detail, last.name) == ("gpu0", "gpu", "Fake 0", "gpu2")
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(check_known_answers, (first, last)))
    last.card.stream()  # Leaves this thread on another GPU.
    check_known_answers(first)
    assert first.card.stream().time(lambda: None) == 0.25


FULL = CUDARuntimeError("cudaErrorMemoryAllocation: out of memory")


@pytest.mark.parametrize(
    ("call", "error", "name", "reason"),
    [
        (
            "cuda.runtime.getDeviceCount",
            CUDARuntimeError("cudaErrorInsufficientDriver: CUDA driver version is insufficient"),
            "gpu",
            "no NVIDIA driver",
        ),
        ("cuda.runtime.getDeviceCount", ImportError("libcudart\nis missing"), "gpu", "not load"),
        ("cuda.runtime.free", FULL, "gpu0", "too little memory"),
        ("cuda.Memory", FULL, "gpu0", "too little memory"),
        ("RawModule", CUDADriverError("CUDA_ERROR_OUT_OF_MEMORY: no"), "gpu0", "too little memory"),
        ("RawModule", Exception("line one\nline two"), "gpu0", "did not compile: line one"),
    ],
)
def test_a_failure_is_one_plain_line(install_cupy, monkeypatch, call, error, name, reason):
    def fail(*_, **__):
        raise error

    install_cupy((9, 0))
    monkeypatch.setattr(f"cupy.{call}", fail)
    [absent] = find_gpus()
    assert absent.name == name
    assert reason in absent.reason
    assert "\n" not in absent.reason
