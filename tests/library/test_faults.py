"""Accelerators that are slow, hang, raise, vanish or lie."""

import io
import threading
from dataclasses import replace

import pytest

import offload
from offload.devices.contract import Output
from offload.errors import DamagedFrameError
from offload.format import frame_offset
from tests.library.blobs import KEY, seal, unseal
from tests.library.fakes import (
    QUICK,
    Scripted,
    after,
    becomes,
    failing,
    honest,
    lying,
    scheduler_with,
    status,
)
from tests.support import EPOCH, eventually, noise

CONTENT = noise(3 * EPOCH + 5)


@pytest.fixture
def gpu():
    return Scripted("gpu0", "gpu", concurrency=2)


def seal_on(scheduler, device="gpu", file=None):
    file = file or io.BytesIO()
    with offload.Writer(file, KEY, device=device, scheduler=scheduler) as writer:
        writer.write(CONTENT)
    return file.getvalue()


def open_on(scheduler, blob, device="gpu"):
    return offload.Reader(io.BytesIO(blob), KEY, device=device, scheduler=scheduler).read()


def skips_tags(batch, run):
    try:
        return run(batch)
    except DamagedFrameError:
        return Output(bytes(batch.length), 0)


def cries_wolf(batch, run):
    raise DamagedFrameError(batch.first)


def cuts_short(batch, run):
    return Output(run(batch).data[:-1], 0)


def counts_in_32_bits(batch, run):
    return run(replace(batch, first=batch.first % 2**32))


def fumbles_short_frames(batch, run):
    return (lying() if batch.length < 16 else honest)(batch, run)


@pytest.mark.parametrize(
    "script", [lying(), skips_tags, cries_wolf, counts_in_32_bits, fumbles_short_frames]
)
def test_the_self_test_keeps_a_wrong_device_from_all_data(gpu, script):
    gpu.script = script
    with scheduler_with(gpu) as scheduler:
        assert status(scheduler, "gpu0").state == "retired"
        tested = len(gpu.batches)
        assert unseal(seal(CONTENT, scheduler=scheduler)) == CONTENT
        with pytest.raises(offload.DeviceUnavailableError, match="gpu0 is retired"):
            seal_on(scheduler)
        assert len(gpu.batches) == tested


def test_a_slow_device_holds_up_nothing_and_joins_when_ready(gpu):
    gate = threading.Event()
    gpu.script = lambda batch, run: gate.wait() and run(batch)
    with offload.Scheduler([Scripted("cpu"), gpu], QUICK) as scheduler:
        assert unseal(seal(CONTENT, scheduler=scheduler)) == CONTENT
        assert (status(scheduler, "gpu0").state, len(gpu.batches)) == ("testing", 1)
        gate.set()
        becomes(scheduler, "gpu0", "ready")
        assert unseal(seal_on(scheduler)) == CONTENT
        assert status(scheduler, "gpu0").bytes_done > 0


@pytest.mark.parametrize("direction", ["seal", "open"])
def test_a_device_that_vanishes_is_rested_probed_and_taken_back(gpu, direction, caplog):
    with scheduler_with(gpu) as scheduler:
        gpu.script = after(3, failing)
        blob = seal_on(scheduler) if direction == "seal" else seal(CONTENT)
        assert (unseal(blob) if direction == "seal" else open_on(scheduler, blob)) == CONTENT
        assert status(scheduler, "cpu").bytes_done > 0
        assert "gpu0 is resting: OSError: unplugged" in caplog.text

        probed = len(gpu.batches)
        eventually(lambda: len(gpu.batches) > probed + 1)
        assert status(scheduler, "gpu0").state != "ready"
        gpu.script = honest
        becomes(scheduler, "gpu0", "ready")
        before = status(scheduler, "gpu0").bytes_done
        assert unseal(seal_on(scheduler)) == CONTENT
        assert status(scheduler, "gpu0").bytes_done == before + len(CONTENT)


def test_work_of_a_failed_gpu_goes_to_the_other(gpu):
    with scheduler_with(gpu, Scripted("gpu1", "gpu")) as scheduler:
        gpu.script = failing
        assert unseal(seal_on(scheduler)) == CONTENT
        assert status(scheduler, "gpu1").bytes_done == len(CONTENT)


def test_a_hang_times_out_and_its_late_answer_is_ignored(gpu):
    gate = threading.Event()
    with scheduler_with(gpu, timing=replace(QUICK, least_timeout=0.3)) as scheduler:
        gpu.script = after(2, lambda batch, run: gate.wait() and run(batch))
        file = io.BytesIO()
        blob = seal_on(scheduler, file=file)
        assert unseal(blob) == CONTENT
        calls = len(gpu.batches)
        assert not gate.wait(0.3)
        assert len(gpu.batches) == calls, "it was probed while it still held its buffers"
        assert "no answer" in status(scheduler, "gpu0").detail
        gate.set()
        becomes(scheduler, "gpu0", "ready")
        assert file.getvalue() == blob


@pytest.mark.parametrize("kind", ["gpu", "fpga"])
@pytest.mark.parametrize("frame", [0, 7, 15])
def test_not_one_wrong_frame_is_stored_or_read(kind, frame):
    blob = seal(CONTENT)
    for work in (lambda: unseal(seal_on(scheduler, kind)), lambda: open_on(scheduler, blob, kind)):
        device = Scripted("device", kind, concurrency=2)
        with scheduler_with(device) as scheduler:
            device.script = after(5, lying({frame}), times=1)
            assert work() == CONTENT
            assert status(scheduler, "device").state == "retired"


@pytest.mark.parametrize("verify", ["sample", "none", "", None])
def test_checking_cannot_be_turned_down(verify):
    with pytest.raises(ValueError, match="Leave the setting out, or give 'twin' or 'all'"):
        offload.Scheduler(verify=verify)


@pytest.mark.parametrize("script", [lying(), cuts_short, cries_wolf])
def test_a_device_caught_at_once_costs_the_stream_nothing(gpu, script):
    blob = seal(CONTENT)
    for work in (lambda: unseal(seal_on(scheduler)), lambda: open_on(scheduler, blob)):
        gpu.script = honest
        with scheduler_with(gpu) as scheduler:
            gpu.script = script
            assert work() == CONTENT
            assert status(scheduler, "gpu0").state == "retired"


def test_what_a_caught_device_made_earlier_stands(gpu):
    with scheduler_with(gpu) as scheduler:
        file = io.BytesIO()
        with offload.Writer(file, KEY, device="gpu", scheduler=scheduler) as unfinished:
            unfinished.write(bytearray(CONTENT))
            gpu.script = lying()
            assert unseal(seal_on(scheduler)) == CONTENT  # Another stream catches it.
        assert unseal(file.getvalue()) == CONTENT


def test_real_damage_is_confirmed_on_the_cpu_and_not_held_against_the_device(gpu):
    blob, cpu = bytearray(seal(CONTENT)), Scripted("cpu")
    blob[frame_offset(70) + 99] ^= 1
    with scheduler_with(gpu, cpu=cpu) as scheduler:
        cpu.batches.clear()
        with pytest.raises(DamagedFrameError, match="frame 70 "):
            open_on(scheduler, blob)
        assert 1 << 20 in cpu.batches
        assert status(scheduler, "gpu0").state == "ready"


def test_a_late_call_neither_pins_nor_misjudges_the_callers_buffer(gpu):
    gate, buffer, file = threading.Event(), bytearray(CONTENT), io.BytesIO()
    with scheduler_with(gpu, timing=replace(QUICK, least_timeout=0.3)) as scheduler:
        gpu.script = after(2, lambda batch, run: (run(batch), gate.wait())[0], times=1)
        with offload.Writer(file, KEY, device="gpu", scheduler=scheduler) as writer:
            writer.write(buffer)
            buffer[:] = bytes(len(buffer))
            gate.set()
            becomes(scheduler, "gpu0", "ready")
    assert unseal(file.getvalue()) == CONTENT


def test_a_self_test_that_hangs_is_given_up(gpu):
    gate = threading.Event()
    gpu.script = lambda batch, run: gate.wait() and run(batch)
    with scheduler_with(gpu, timing=replace(QUICK, test_timeout=1)) as scheduler:
        assert (status(scheduler, "gpu0").state, len(gpu.batches)) == ("resting", 1)
        gate.set()
        becomes(scheduler, "gpu0", "ready")
