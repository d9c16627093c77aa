"""Keystream that is fetched ahead: when, how much, and what becomes of it."""

import gc
import io
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

import offload
from bench.instant_card import InstantCard, InstantGpu, InstantStream
from offload.devices.contract import FULL_BATCH, Batch
from offload.devices.cpu import CpuDevice
from offload.devices.gpu import device as gpu_device
from offload.devices.gpu import keystream
from offload.devices.gpu.twin_slot import DIGESTS_SIZE
from offload.errors import DamagedFrameError, WrongResultError
from offload.format import frame_offset
from offload.scheduler import core
from offload.scheduler.costs import Cost
from offload.suites import SUITES
from tests.library.blobs import KEY, seal, unseal
from tests.library.fakes import QUICK, Scripted, becomes, scheduler_with, status
from tests.support import EPOCH, F, eventually, noise

CONTENT = noise(3 * EPOCH + 5)
both_suites = pytest.mark.parametrize("cipher", InstantGpu.suites)


class WatchedCard(InstantCard):
    def __init__(self):
        super().__init__()
        self.pins, self.downloads, self.uploads, self.loads = [], [], [], 0
        self.before_wait = lambda: None

    def load(self):
        self.loads += 1

    def pin(self, size):
        self.pins.append(super().pin(size))
        return self.pins[-1]

    def stream(self):
        return WatchedStream(self)

    def is_wiped(self):
        return not any(each.any() for each in (*self.pins, *self._memories))


class WatchedStream(InstantStream):
    def upload(self, address, pinned):
        self._card.uploads.append(pinned.tobytes())
        super().upload(address, pinned)

    def download(self, pinned, address):
        self._card.downloads.append(pinned.size - DIGESTS_SIZE)
        super().download(pinned, address)

    def wait(self):
        self._card.before_wait()
        super().wait()


@pytest.fixture
def card():
    return WatchedCard()


@pytest.fixture
def scheduler(card):
    with scheduler_with(InstantGpu(card), cpu=CpuDevice(1)) as scheduler:
        card.downloads.clear()
        yield scheduler


def writer_on(scheduler, file, cipher="3des", device="gpu"):
    return offload.Writer(file, KEY, cipher=cipher, device=device, scheduler=scheduler)


def seal_on(scheduler, content=CONTENT, **options):
    with writer_on(scheduler, file := io.BytesIO(), **options) as writer:
        writer.write(content)
    return file.getvalue()


def open_on(scheduler, blob, device="gpu"):
    return offload.Reader(io.BytesIO(blob), KEY, device=device, scheduler=scheduler).read()


def set_costs(scheduler, cpu_share, seconds_share=0.1):
    """The simulated card's work shows in its calibration, so say what a real one would cost."""
    host, [gpu] = scheduler._registry.host, scheduler._registry.accelerators
    for work in gpu.fitted:
        host.costs[work] = Cost(1e-6, 1e-5, 1e-6, 1e-5)
        gpu.fitted[work] = gpu.costs[work] = Cost(1e-6 * seconds_share, 0.01, 1e-6 * cpu_share, 0.1)
    host.correct = gpu.correct = lambda *_: None


def fetched(card, first=0, frames=4):
    batch = Batch("seal", SUITES["3des"], noise(96), first, frames * F, False, ())
    gpu = InstantGpu(card)
    return gpu, gpu.fetch(batch), replace(batch, length=F, pieces=[noise(F)])


@both_suites
def test_a_large_transfer_takes_one_call_for_each_epoch(scheduler, card, cipher):
    blob = seal_on(scheduler, cipher=cipher)
    assert (unseal(blob), card.downloads) == (CONTENT, [EPOCH] * 4)
    card.downloads.clear()
    assert open_on(scheduler, blob) == CONTENT
    assert card.downloads == [FULL_BATCH, EPOCH - FULL_BATCH] + [EPOCH] * 3  # It might have sought.
    assert status(scheduler, "gpu0").bytes_done == 2 * len(CONTENT)
    eventually(card.is_wiped)


def test_the_next_epoch_is_fetched_before_its_data_comes(scheduler, card):
    with writer_on(scheduler, io.BytesIO()) as writer:
        writer.write(bytes(EPOCH - FULL_BATCH + 1))
        eventually(lambda: card.downloads == [EPOCH] * 2)


def test_the_card_gets_no_plaintext_no_tag_key_and_a_new_digest_key_for_each_call(card):
    gpu, batch = InstantGpu(card), Batch("seal", SUITES["3des"], noise(96), 0, F, True, [noise(F)])
    assert gpu.run(batch) == gpu.run(batch) == CpuDevice(1).run(batch)
    first, second = card.uploads
    assert (len(first), first.count(batch.keys[:24]), first != second) == (256, 2, True)
    assert batch.keys[32:40] not in first + second


def test_keystream_serves_each_frame_once_and_only_its_own(card):
    _, stream, batch = fetched(card, first=8)
    for wrong in ({"first": 7}, {"first": 12}, {"keys": noise(96, 1)}, {"suite": SUITES["seal"]}):
        assert stream.apply(replace(batch, **wrong)) is None
    second = replace(batch, first=9)
    assert stream.apply(second) == CpuDevice(1).run(second)
    assert (stream.apply(second), stream.apply(batch)) == (None, None)
    held = card.pins[-1][DIGESTS_SIZE:]
    assert (held[: 2 * F].any(), held[2 * F : 4 * F].any()) == (False, True)
    stream.release()
    assert (stream.apply(replace(batch, first=10)), card.is_wiped()) == (None, True)


def test_keystream_that_changes_while_it_waits_is_caught(card):
    _, stream, batch = fetched(card)
    card.pins[-1][DIGESTS_SIZE + 77] ^= 1
    with pytest.raises(WrongResultError, match="two 3des keystreams differed"):
        stream.apply(batch)


def test_transfers_that_stall_hold_bounded_memory_and_lose_it_in_time(scheduler, card, monkeypatch):
    monkeypatch.setattr(keystream, "MOST_AHEAD", 3)
    monkeypatch.setattr(gpu_device, "LIFETIME_SECONDS", 1000)
    files = [io.BytesIO() for _ in range(8)]
    writers = [writer_on(scheduler, file, "seal") for file in files]
    for writer in writers:
        writer.write(bytearray(CONTENT[: FULL_BATCH + 1]))
    assert (card.downloads.count(EPOCH), card.is_wiped()) == (3, False)
    assert sum(pinned.size > EPOCH for pinned in card.pins) <= 3 + InstantGpu.concurrency
    monkeypatch.setattr(gpu_device, "LIFETIME_SECONDS", 0)
    eventually(card.is_wiped)
    for writer, file in zip(writers, files, strict=True):
        writer.write(CONTENT[FULL_BATCH + 1 : 2 * FULL_BATCH + 9])
        writer.close()
        assert unseal(file.getvalue()) == CONTENT[: 2 * FULL_BATCH + 9]


def test_expired_keystream_keeps_no_memory_pinned_though_its_transfer_stalls(card):
    gpu, stream, _ = fetched(card)
    pinned = weakref.ref(card.pins.pop())
    gpu.close()
    gpu.free()
    assert (stream.is_held, pinned()) == (False, None)


def test_what_failed_calls_left_on_the_card_is_wiped_when_it_is_tried_again(card, monkeypatch):
    gpu, batch = InstantGpu(card), Batch("seal", SUITES["3des"], noise(96), 0, F, True, [noise(F)])
    together = threading.Barrier(3)
    card.before_wait = lambda: together.wait(10)
    with monkeypatch.context() as patch, ThreadPoolExecutor(3) as pool:
        patch.setattr(WatchedStream, "zero", lambda *_: 1 / 0)
        failures = [pool.submit(gpu.run, batch) for _ in range(3)]
        assert all(isinstance(each.exception(), ZeroDivisionError) for each in failures)
    card.before_wait = lambda: None
    assert not card.is_wiped()
    gpu.connect()
    assert card.is_wiped()


def test_a_retired_gpu_gives_back_its_memory(scheduler, card, monkeypatch):
    monkeypatch.setattr(keystream._native, "keystream_matches", lambda *_: False)
    assert unseal(seal_on(scheduler)) == CONTENT
    becomes(scheduler, "gpu0", "retired")
    pins = [weakref.ref(each) for each in card.pins]
    card.pins.clear()
    eventually(lambda: gc.collect() >= 0 and not any(each() is not None for each in pins))


@pytest.mark.parametrize("ending", ["exception", "dropped"])
def test_an_abandoned_transfer_wipes_its_keystream(scheduler, card, monkeypatch, ending):
    monkeypatch.setattr(gpu_device, "LIFETIME_SECONDS", 1000)
    writer = writer_on(scheduler, io.BytesIO())
    writer.write(CONTENT[: 3 * FULL_BATCH + 1])
    assert not card.is_wiped()
    if ending == "exception":
        writer.__exit__(OSError, None, None)
    else:
        del writer
        gc.collect()
    eventually(card.is_wiped)


def test_damage_is_the_datas_fault_and_nothing_of_its_batch_is_given(scheduler):
    blob = bytearray(seal(CONTENT, "3des"))
    blob[frame_offset(70) + 99] ^= 1
    reader = offload.Reader(io.BytesIO(blob), KEY, device="gpu", scheduler=scheduler)
    assert reader.read(EPOCH) == CONTENT[:EPOCH]
    with pytest.raises(DamagedFrameError, match="frame 70 "):
        reader.read(FULL_BATCH)
    assert status(scheduler, "gpu0").state == "ready"


@pytest.mark.parametrize("policy", ["fastest", "spare-cpu"])
@pytest.mark.parametrize(
    ("cpu_share", "size", "on_gpu"),
    [(0.3, len(CONTENT), True), (0.9, len(CONTENT), False), (0.3, F, False)],
    ids=["where it pays", "where its checks cost too much", "where its call costs too much"],
)
def test_a_policy_takes_the_gpu_only_where_that_spares_the_cpu(
    card, policy, cpu_share, size, on_gpu
):
    with scheduler_with(InstantGpu(card), cpu=CpuDevice(1), policy=policy) as scheduler:
        set_costs(scheduler, cpu_share)
        blob = seal_on(scheduler, CONTENT[:size], device=None)
        assert open_on(scheduler, blob, device=None) == unseal(blob) == CONTENT[:size]
        assert (status(scheduler, "gpu0").bytes_done > 0) == on_gpu


def test_calibration_charges_for_a_call_and_for_recomputing(card):
    work, shares = ("3des", "seal"), {}
    for verify in ("twin", "all"):
        with scheduler_with(InstantGpu(card), cpu=CpuDevice(1), verify=verify) as scheduler:
            ours, alone = (status(scheduler, name).fitted[work] for name in ("gpu0", "cpu"))
        assert ours.cpu_per_batch > 0
        shares[verify] = ours.cpu_seconds(16) / alone.cpu_seconds(16)
    assert min(shares.values()) > 1


@pytest.mark.parametrize(("verify", "recomputed"), [("twin", 0), ("all", len(CONTENT))])
def test_only_all_has_the_cpu_recompute_everything(card, verify, recomputed):
    cpu = Scripted("cpu", concurrency=2)
    with scheduler_with(InstantGpu(card), cpu=cpu, verify=verify) as scheduler:
        cpu.batches.clear()
        assert unseal(seal_on(scheduler)) == CONTENT
        assert sum(cpu.batches) == recomputed


def test_a_fetch_that_hangs_holds_up_no_transfer_that_named_no_device(card):
    gate, timing = threading.Event(), replace(QUICK, least_timeout=30)
    with scheduler_with(InstantGpu(card), cpu=CpuDevice(1), timing=timing) as scheduler:
        set_costs(scheduler, 0.3, seconds_share=0.001)
        card.before_wait = gate.wait
        blob = seal_on(scheduler, device=None)
        gpu = status(scheduler, "gpu0")
        gate.set()
        assert (gpu.state, gpu.bytes_done) == ("ready", 0)  # So its time-out was not waited for.
        assert unseal(blob) == CONTENT
        eventually(card.is_wiped)


def test_a_transfer_that_named_a_hung_gpu_goes_on_after_the_time_out(card):
    gate, timing = threading.Event(), replace(QUICK, least_timeout=0.3)
    with scheduler_with(InstantGpu(card), cpu=CpuDevice(1), timing=timing) as scheduler:
        set_costs(scheduler, 0.3, seconds_share=0.001)
        card.before_wait = gate.wait
        assert unseal(seal_on(scheduler)) == CONTENT
        becomes(scheduler, "gpu0", "resting")
        assert status(scheduler, "gpu0").bytes_done == 0
        gate.set()
        becomes(scheduler, "gpu0", "ready")
        eventually(card.is_wiped)


def test_a_gpu_takes_nothing_until_enough_work_comes_that_it_could_help_with(card, monkeypatch):
    monkeypatch.setattr(core, "_WAKE_AFTER_BYTES", 2 * EPOCH)
    with offload.Scheduler([CpuDevice(1), InstantGpu(card)], QUICK) as scheduler:
        seal(CONTENT, "aes-256-gcm", scheduler)
        seal(CONTENT[:FULL_BATCH], "3des", scheduler)
        seal_on(scheduler, device="cpu")
        time.sleep(10 * QUICK.tick)
        assert (status(scheduler, "gpu0").state, card.loads, card.pins) == ("standby", 0, [])
        assert unseal(seal(CONTENT, "3des", scheduler)) == CONTENT
        becomes(scheduler, "gpu0", "ready")
