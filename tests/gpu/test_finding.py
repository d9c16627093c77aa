"""Finding GPUs, and the CuPy layer's calls, against a strict fake."""

import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import offload
from offload.devices.contract import Absent
from offload.devices.gpu import find_gpus
from offload.scheduler.accelerator import Timing
from offload.scheduler.selftest import check_known_answers
from tests.gpu import fake_cupy
from tests.gpu.fake_cupy import CUDADriverError, CUDARuntimeError
from tests.library.blobs import KEY, unseal
from tests.library.fakes import becomes, scheduler_with, status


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
    assert (fake_cupy.contexts, fake_cupy.pinned) == (set(), [])
    first.connect()
    last.connect()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(check_known_answers, (first, last)))
    last.card.stream()  # Leaves this thread on another GPU.
    check_known_answers(first)
    assert first.card.stream().time(lambda: None) == 0.25


FULL = CUDARuntimeError(2, "cudaErrorMemoryAllocation: out of memory")
ILLEGAL = CUDARuntimeError(700, "cudaErrorIllegalAddress: an illegal memory access")


def failing_with(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (CUDARuntimeError(35, "cudaErrorInsufficientDriver: it is too old"), "no NVIDIA driver"),
        (ImportError("libcudart\nis missing"), "CuPy does not load: libcudart is missing"),
    ],
)
def test_an_absence_is_one_plain_line(install_cupy, monkeypatch, error, reason):
    install_cupy((9, 0))
    monkeypatch.setattr("cupy.cuda.runtime.getDeviceCount", failing_with(error))
    [absent] = find_gpus()
    assert reason in absent.reason


@pytest.mark.parametrize(
    ("call", "error", "state", "reason"),
    [
        ("cuda.runtime.free", FULL, "resting", "too little memory"),
        ("cuda.Memory", FULL, "resting", "too little memory"),
        ("RawModule", CUDADriverError(2, "CUDA_ERROR_OUT_OF_MEMORY: no"), "resting", "too little"),
        ("RawModule", Exception("line one\nline two"), "retired", "not compile: line one line two"),
        ("cuda.runtime.memcpyAsync", ILLEGAL, "retired", "Only a restart"),
    ],
)
def test_a_failure_at_waking_is_tried_again_only_if_that_can_help(
    install_cupy, monkeypatch, call, error, state, reason
):
    install_cupy((9, 0))
    monkeypatch.setattr(f"cupy.{call}", failing_with(error))
    with scheduler_with(*find_gpus(), timing=Timing(first_rest=1000)) as scheduler:
        shown = status(scheduler, "gpu0")
    assert (shown.state, reason in shown.detail) == (state, True)


@pytest.mark.parametrize(("error", "state"), [(ILLEGAL, "retired"), (FULL, "ready")])
def test_a_sticky_error_retires_the_gpu_and_the_cpu_finishes_its_work(
    install_cupy, monkeypatch, error, state
):
    install_cupy((9, 0))
    [gpu] = find_gpus()
    gpu.suites, file = ("seal",), io.BytesIO()
    with scheduler_with(gpu) as scheduler:
        with monkeypatch.context() as patch:
            patch.setattr(fake_cupy.Event, "synchronize", failing_with(error))
            with offload.Writer(file, KEY, cipher="seal", device="gpu", scheduler=scheduler) as to:
                to.write(b"content")
        becomes(scheduler, "gpu0", state)
    assert unseal(file.getvalue()) == b"content"


def test_kernels_get_a_folder_when_the_home_cannot_hold_one(install_cupy, monkeypatch, tmp_path):
    install_cupy((9, 0))
    monkeypatch.delenv("CUPY_CACHE_DIR")
    for home, is_kept in ((tmp_path, True), (Path(os.devnull), False)):
        with monkeypatch.context() as patch:
            patch.setenv("HOME", str(home))
            patch.setenv("CUPY_CACHE_DIR", "")
            patch.setenv("CUPY_CACHE_IN_MEMORY", "0")
            assert find_gpus()[0].name == "gpu0"
            folder = Path(os.environ["CUPY_CACHE_DIR"])
            assert (os.environ["CUPY_CACHE_IN_MEMORY"] == "0") == is_kept
        assert (folder.is_dir(), folder == home / ".cupy/kernel_cache") == (True, is_kept)
