"""The command for real GPUs, run on the shim at tiny sizes."""

import json

import pytest

from offload.devices.gpu import check
from offload.devices.gpu.device import GpuDevice
from offload.devices.gpu.slot import Slot
from offload.devices.gpu.timing import Effort


@pytest.fixture
def run(monkeypatch, tmp_path):
    monkeypatch.setattr(check, "SIZES", (0, 1025))
    monkeypatch.setattr(check, "EFFORT", Effort(seconds=0, resident=2048, call=1024))

    def run():
        status = check.main(["--json", str(tmp_path / "report.json"), "--seed", "1"])
        return status, json.loads((tmp_path / "report.json").read_text())

    return run


def test_reports_every_figure_beside_its_target(install_cupy, run, capsys):
    install_cupy((9, 0))
    status, report = run()
    assert (status, report["passed"]) == (0, True)
    [gpu] = report["gpus"]
    assert [row["suite"] for row in gpu["suites"]] == list(GpuDevice.suites)
    assert gpu["copy_gb_per_s"] > 0
    for row in gpu["suites"]:
        assert all(row[f"{way}_gb_per_s"] > 0 for way in ("kernel", "pinned", "device", "cpu"))
        assert bool(row["twin_gb_per_s"]) == (row["suite"] in GpuDevice.twinned)
    assert "(150)!" in capsys.readouterr().out


def test_fails_on_one_wrong_bit(install_cupy, run, monkeypatch):
    def faulty(slot, job, execute=Slot.execute):
        target = execute(slot, job)
        target[job.outputs[-1]][-1:] ^= 1
        return target

    install_cupy((9, 0))
    monkeypatch.setattr(Slot, "execute", faulty)
    monkeypatch.setattr(GpuDevice, "suites", ("aes-128-gcm",))
    status, report = run()
    assert (status, report["passed"]) == (1, False)
    assert "seals 1025 bytes wrongly" in report["gpus"][0]["suites"][0]["faults"]


def test_fails_without_a_gpu(install_cupy, run, capsys):
    install_cupy()
    assert run()[0] == 1
    assert "no GPU is visible" in capsys.readouterr().err
