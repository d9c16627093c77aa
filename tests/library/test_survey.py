"""The measuring behind the bench report, and what the report makes of it."""

import math
import re
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from app.cli.report import advice, page
from offload.devices import reference_seal
from offload.devices.contract import Absent
from offload.scheduler import calibration
from offload.scheduler.costs import Cost
from offload.suites import SUITES
from offload.survey import curves, plan
from offload.survey.curves import Curve
from offload.survey.plan import MIB, Series
from tests.library.fakes import Scripted
from tests.support import native_extension, noise

GCM = "aes-256-gcm"


def test_the_fit_finds_a_small_b_beside_huge_sizes():
    noisy = {v: (2e-9 * v + 5e-5) * (1.02, 0.98)[n % 2] for n, v in enumerate(plan.SIZES)}
    assert curves.fit(noisy)[:2] == pytest.approx((2e-9, 5e-5), rel=0.02)


@pytest.mark.parametrize("times", [(2.0, 1.0), (1.0, 1.0), (1.0, 100.0)])
def test_no_noise_makes_the_fit_negative(times):
    cost = curves.fit(dict(zip((256, 1024), times, strict=True)))
    assert cost.per_byte > 0
    assert cost.per_batch >= 0


@pytest.mark.parametrize(
    ("line", "between"),
    [((1, 110), (100, math.inf)), ((1, 5), (0, math.inf)), ((3, 5), (0, 5)), ((3, 20), None)],
)
def test_where_a_device_is_faster(line, between):
    assert curves.faster_between(Cost(*line), Cost(2, 10)) == between


def test_a_slow_device_keeps_to_its_allowance_and_the_rest_is_extrapolated(monkeypatch):
    clock = SimpleNamespace(now=0.0, perf_counter=lambda: clock.now, process_time=lambda: 0)
    for module in (curves, calibration):
        monkeypatch.setattr(module, "time", clock)

    def work(size):
        clock.now += 0.01 + size / 1e5

    curve = curves.trace(work, plan.SIZES, 4)
    assert 2 < clock.now <= 4
    assert max(curve.measured) == 256 << 10
    assert not curve.at(256 << 10).extrapolated
    assert curve.at(MIB) == (MIB, pytest.approx(0.01 + MIB / 1e5), True)


@pytest.mark.parametrize("session", [4096, 1 << 16, 2 * MIB])
def test_every_width_of_seal_makes_the_true_keystream(session):
    native, key = native_extension(), noise(20)
    length, window = 2 * session + max(session // 2 + 4096 & -4096, 9 * 4096), 32 << 10
    stream = b""
    for number, start in enumerate(range(0, length, session)):
        its_key = (int.from_bytes(key) ^ number).to_bytes(20)
        stream += reference_seal.keystream(its_key, 0, min(session, length - start))
    pieces = np.frombuffer(stream + bytes(-length % window), np.uint8).reshape(-1, window)
    folded = np.bitwise_xor.reduce(pieces).tobytes()
    assert native.seal_lanes()[:2] == [1, 4]
    for lanes in native.seal_lanes():
        for threads in (1, 3):
            assert native.seal_trial(key, length, session, lanes, threads) == folded
    for bad in ((length + 1, session, 1), (length, 3 * 4096, 1), (length, session, 5)):
        with pytest.raises(ValueError, match=r"length|session|lanes"):
            native.seal_trial(key, *bad, 1)


def surveyed(*devices, begin=lambda _: None):
    return plan.take([Scripted("cpu"), *devices], [SUITES[GCM]], 0, begin, lambda: None)


def test_a_device_that_fails_is_left_out_and_never_credited_with_the_cpus_work():
    def unplug(batch, run):
        raise OSError("unplugged")

    dead, dying = Scripted("gpu0", "gpu", script=unplug), Scripted("gpu1", "gpu")
    absent = Absent("gpu2", "gpu", "no driver")
    survey = surveyed(dead, dying, absent, begin=lambda _: setattr(dying, "script", unplug))
    assert {series.device for series in survey.curves} == {"cpu"}
    assert "unplugged" in survey.left_out["gpu0"]
    assert "while it was being measured" in survey.left_out["gpu1"]
    text = page.render(survey, {}, 2, advice.advise(survey, 2, {}))
    assert "Not measured: no driver" in text
    assert "No GPU was measured" in text


@pytest.mark.parametrize(("load", "warned"), [(0.2, False), (1.9, True)])
def test_the_page_says_if_the_machine_was_busy(monkeypatch, load, warned):
    monkeypatch.setattr("os.getloadavg", lambda: (load, 0, 0))
    assert ("machine was busy" in page.render(surveyed(), {}, 2, [])) == warned


def test_a_device_that_is_still_in_its_self_test_is_stopped_before_others_are_timed(monkeypatch):
    monkeypatch.setattr(plan, "_SELF_TEST_SECONDS", 0)
    stopped, when_timing_began = threading.Event(), []
    slow = Scripted("gpu0", "gpu", script=lambda batch, run: stopped.wait(20) and run(batch))
    slow.close = stopped.set
    survey = surveyed(slow, begin=lambda _: when_timing_began.append(stopped.is_set()))
    assert when_timing_began == [True]
    assert "it is testing" in survey.left_out["gpu0"]


def test_the_page_gives_crossings_prices_marks_and_advice():
    board = Scripted("fpga0", "fpga")
    board.simulated = True
    survey = surveyed(Scripted("gpu0", "gpu"), board)
    assert {series.device for series in survey.curves} == {"cpu", "gpu0", "fpga0"}
    made_up = {
        ("cpu", GCM): (Cost(2 / 2**30, 0), plan.SIZES),
        ("cpu", "chacha20-poly1305"): (Cost(1 / 2**30, 0), plan.SIZES),
        ("gpu0", GCM): (Cost(1 / 2**30, 1 / 1024), plan.SIZES),
        ("fpga0", GCM): (Cost(1e-5, 0.1), plan.SIZES[:3]),
    }
    survey.curves = {
        Series("sizes", *what): Curve({size: cost.seconds(size) for size in sizes}, cost)
        for what, (cost, sizes) in made_up.items()
    }
    settings = advice.advise(survey, 32, {"fpga0": "<port>"})
    text = page.render(survey, {"gpu": 100}, 32, settings)
    assert re.search(r"gpu0</td>.*?1,074</td><td>From 1 MiB<", text, re.DOTALL)
    assert re.search(r"fpga0 \(simulated\)</td>.*?0\.100 \*</td><td>Never \*<", text, re.DOTALL)
    assert ">10.7</text>" in text
    assert text.count('<circle class="extrapolated"') == len(plan.SIZES) - 3
    assert "--fpga &lt;port&gt;, unless requests ask for the board: it is simulated" in text
    assert "serve --cipher chacha20-poly1305 --policy fastest --workers 8</pre>" in text

    del survey.curves["sizes", "cpu", "chacha20-poly1305", 0, 0]
    [about_gpu] = [each for each in advice.advise(survey, 2, {}) if "gpu0" in each.reason]
    assert "A GPU would not help with aes-256-gcm" in about_gpu.reason
