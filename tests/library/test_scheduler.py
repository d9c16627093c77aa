"""Order, bounds and fallback."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

import offload
from offload import Scheduler
from offload.devices.contract import Absent, Batch, Output
from offload.devices.reference import ReferenceDevice
from offload.suites import SUITES
from tests.library.blobs import seal, unseal
from tests.library.fakes import Scripted
from tests.support import EPOCH, eventually, noise

SMALL = Batch("seal", SUITES["aes-256-gcm"], bytes(96), 0, 1, True, [b"x"])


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
        flood = pool.submit(lambda: [accepted.append(scheduler.submit(SMALL)) for _ in range(500)])
        eventually(lambda: accepted)
        wait([flood], timeout=0.3)
        waiting = len(accepted)
        gate.set()
        flood.result()
        assert waiting < 100
        assert len({bytes(future.result().output.data) for future in accepted}) == 1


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
