"""Order, bounds, sharing and fairness."""

import contextlib
import io
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace

import pytest

import offload
from offload import Scheduler
from offload.devices.contract import Absent, Batch, Output
from offload.devices.reference import ReferenceDevice
from offload.scheduler.lane import CAPACITY, Flow
from offload.suites import SUITES
from tests.library.blobs import KEY, seal, unseal
from tests.library.fakes import Scripted, scheduler_with, status, taking
from tests.support import EPOCH, eventually, noise

SMALL = Batch("seal", SUITES["aes-256-gcm"], bytes(96), 0, 1, True, [b"x"])
LARGE = replace(SMALL, length=1 << 20, pieces=[bytes(1 << 20)])


def test_output_keeps_its_order_when_batches_finish_out_of_order():
    device, finished = Scripted(concurrency=2), []

    def second_first(batch, run):
        if batch.first == 0:
            eventually(lambda: finished)
        finished.append(batch.first)
        return run(batch)

    with Scheduler([device]) as scheduler:
        device.script = second_first
        blob = seal(noise(3 * EPOCH), scheduler=scheduler)
    assert finished[0] != 0
    assert unseal(blob) == noise(3 * EPOCH)


def test_a_full_queue_holds_the_submitter_back():
    device, gate, accepted = Scripted(), threading.Event(), []
    with Scheduler([device]) as scheduler, ThreadPoolExecutor(1) as pool:
        device.script = lambda batch, run: gate.wait() and run(batch)
        flood = pool.submit(
            lambda: [accepted.append(scheduler.submit(SMALL, Flow())) for _ in range(500)]
        )
        eventually(lambda: accepted)
        wait([flood], timeout=0.3)
        waiting = len(accepted)
        gate.set()
        flood.result()
        assert waiting <= CAPACITY + 1
        assert len({bytes(job.future.result().output.data) for job in accepted}) == 1


def test_a_device_never_gets_more_threads_than_it_takes():
    device, inside, most = Scripted(concurrency=2), [], []

    def count(batch, run):
        inside.append(1)
        most.append(len(inside))
        output = run(batch)
        inside.pop()
        return output

    with Scheduler([device]) as scheduler, ThreadPoolExecutor(8) as pool:
        device.script = count
        blobs = list(pool.map(lambda n: seal(noise(EPOCH + n), scheduler=scheduler), range(16)))
    assert max(most) <= 2
    assert all(unseal(blob) == noise(EPOCH + n) for n, blob in enumerate(blobs))


def test_a_failed_batch_goes_to_the_next_device():
    device = Scripted()
    with Scheduler([device, ReferenceDevice()]) as scheduler:
        device.script = lambda batch, run: 1 / 0
        assert unseal(seal(noise(2 * EPOCH), scheduler=scheduler)) == noise(2 * EPOCH)
        assert [status.bytes_done for status in scheduler.devices()] == [0, 2 * EPOCH]


def test_with_no_device_left_the_error_blames_the_device():
    device = Scripted()
    with Scheduler([device]) as scheduler:
        device.script = lambda batch, run: 1 / 0
        with pytest.raises(offload.DeviceError):
            seal(b"x", scheduler=scheduler)


def test_a_build_that_fails_its_known_answers_gets_no_data():
    device = Scripted(name="cpu")
    device.script = lambda batch, run: Output(bytes(run(batch).data)[::-1], 0)
    with Scheduler([device, ReferenceDevice()]) as scheduler:
        assert unseal(seal(b"x", scheduler=scheduler)) == b"x"
        states = {status.name: status.state for status in scheduler.devices()}
        assert states == {"cpu": "retired", "reference": "ready"}
        assert "self-test" in scheduler.why_slow()


def test_an_absent_extension_is_explained(caplog):
    with Scheduler([Absent("cpu", "cpu", "of some reason"), ReferenceDevice()]):
        assert "slow" in caplog.text
        assert "some reason" in caplog.text


def test_one_file_spreads_over_several_devices_both_ways():
    cpu, *gpus = (Scripted(n, n[:3], script=taking(0.01)) for n in ("cpu", "gpu0", "gpu1"))
    content = noise(8 * EPOCH + 1)
    with scheduler_with(*gpus, cpu=cpu) as scheduler:
        file, options = io.BytesIO(), {"device": "gpu", "scheduler": scheduler}
        with offload.Writer(file, KEY, **options) as writer:
            writer.write(content)
        sealed = [status(scheduler, gpu.name).bytes_done for gpu in gpus]
        file.seek(0)
        assert offload.Reader(file, KEY, **options).read() == unseal(file.getvalue()) == content
        both = [status(scheduler, gpu.name).bytes_done for gpu in gpus]
    assert (sum(sealed), sum(both)) == (len(content), 2 * len(content))
    assert all(0 < first < total for first, total in zip(sealed, both, strict=True))


@pytest.mark.parametrize(
    ("policy", "named", "on_gpu"),
    [("fastest", None, False), ("fastest", "gpu", True), ("spare-cpu", None, False)]
    + [("spare-cpu", "gpu", True), ("spare-cpu", "cpu", False)],
)
def test_a_slower_gpu_works_only_when_asked(policy, named, on_gpu):
    gpu = Scripted("gpu0", "gpu", script=lambda batch, run: time.sleep(0.02) or run(batch))
    with scheduler_with(gpu, policy=policy, spill_delay=30) as scheduler:
        for cipher in ("aes-256-gcm", "seal"):  # It lacks the second.
            with contextlib.suppress(offload.DeviceUnavailableError):
                options = {"cipher": cipher, "device": named, "scheduler": scheduler}
                with offload.Writer(io.BytesIO(), KEY, **options) as writer:
                    writer.write(noise(999))
        assert status(scheduler, "gpu0").bytes_done == 999 * on_gpu


@pytest.mark.parametrize("policy", ["fastest", "spare-cpu"])
def test_no_policy_takes_a_gpu_whose_check_costs_what_the_work_does(policy):
    cpu, gpu = Scripted("cpu", script=taking(0.01)), Scripted("gpu0", "gpu", concurrency=4)
    with scheduler_with(gpu, cpu=cpu, policy=policy, spill_delay=30) as scheduler:
        assert unseal(seal(noise(2 * EPOCH), scheduler=scheduler), scheduler) == noise(2 * EPOCH)
        ours, theirs = status(scheduler, "gpu0"), status(scheduler, "cpu")
    assert (ours.state, ours.bytes_done) == ("ready", 0)
    for work, cost in ours.fitted.items():
        assert cost.cpu_seconds(1 << 20) >= theirs.fitted[work].cpu_seconds(1 << 20)


def test_costs_are_fitted_and_then_follow_the_device():
    gpu, work = Scripted("gpu0", "gpu", script=taking(0.01)), ("aes-256-gcm", "seal")
    with scheduler_with(gpu) as scheduler:
        assert status(scheduler, "gpu0").fitted[work].seconds(1 << 20) >= 0.01
        gpu.script = taking(0.1)
        for _ in range(12):
            scheduler.run(LARGE, Flow("gpu"))
        assert status(scheduler, "gpu0").costs[work].seconds(1 << 20) > 0.06


def test_a_small_transfer_passes_a_big_one_and_big_ones_take_turns():
    device, gate, order = Scripted(), threading.Event(), []
    with Scheduler([device]) as scheduler:
        device.script = lambda batch, run: order.append(batch.first) or (gate.wait() and run(batch))
        first, second = Flow(), Flow()
        jobs = [scheduler.submit(replace(LARGE, first=1), first) for _ in range(6)]
        eventually(lambda: order)
        jobs += [scheduler.submit(replace(LARGE, first=2), second) for _ in range(3)]
        jobs.append(scheduler.submit(SMALL, Flow()))
        gate.set()
        wait([job.future for job in jobs])
    assert order == [1, 0, 1, 2, 1, 2, 1, 2, 1, 1]


def test_queued_batches_of_many_streams_merge_and_keep_their_own_fates():
    class Merging(Scripted):
        merges_up_to = 4 << 20

        def run_many(self, batches):
            launches.append([(batch.direction, batch.length) for batch in batches])
            gate.wait()
            return super().run_many(batches)

    gate, launches = threading.Event(), []
    gate.set()
    with scheduler_with(Merging("gpu0", "gpu")) as scheduler:
        sealing = [replace(LARGE, keys=noise(96, seed)) for seed in range(7)]
        stored = [bytes(scheduler.run(batch, Flow("cpu")).output.data) for batch in sealing]
        opening = [replace(b, direction="open", pieces=[stored[0]]) for b in sealing[:2]]
        gate.clear()
        launches.clear()
        jobs = [scheduler.submit(sealing[0], Flow("gpu"))]
        eventually(lambda: launches)
        jobs += [scheduler.submit(batch, Flow("gpu")) for batch in sealing[1:] + opening]
        gate.set()
        assert [job.future.result().output.data for job in jobs[:8]] == [*stored, bytes(1 << 20)]
        assert isinstance(jobs[8].future.exception(), offload.DamagedFrameError)
    assert [len(launch) for launch in launches] == [1, 4, 2, 2]
    assert all(len(set(launch)) == 1 for launch in launches)


def test_streams_that_stall_hold_a_bounded_number_of_batches():
    gpu, blob = Scripted("gpu0", "gpu", script=taking(0.002)), seal(bytes(10 * EPOCH))
    gpu.depth = 32
    with scheduler_with(gpu) as scheduler:
        reads = []

        class Watched(io.BytesIO):
            def read(self, size):
                reads.append(size)
                return super().read(size)

        gpu.script = taking(0.02)
        readers = [
            offload.Reader(Watched(blob), KEY, device="gpu", scheduler=scheduler) for _ in range(12)
        ]
        for reader in readers:
            reader.read(2 << 20)
        ahead = sum(size > 1 << 20 for size in reads) - 2 * len(readers)
        assert 8 < ahead <= 64


def test_a_callers_buffer_may_change_once_write_returns():
    gpu, file = Scripted("gpu0", "gpu", concurrency=2, script=taking(0.01)), io.BytesIO()
    with (
        scheduler_with(gpu) as scheduler,
        offload.Writer(file, KEY, device="gpu", scheduler=scheduler) as writer,
    ):
        buffer = bytearray(EPOCH)
        for seed in range(3):
            buffer[:] = noise(EPOCH, seed)
            writer.write(buffer)
    assert unseal(file.getvalue()) == b"".join(noise(EPOCH, seed) for seed in range(3))
