"""No single fault of the card gets a wrong byte stored or returned, by the library or the service.

Each trial has its own seed, and the trials go through every step and kind of fault in turn.
"""

import io
import logging
from collections import Counter
from random import Random

import pytest

import offload
from app.fs.paths import parse as at
from app.fs.writing import Content
from app.maintenance.startup import open_store
from app.runtime.settings import Settings
from offload.devices.cpu import CpuDevice
from offload.devices.gpu.device import GpuDevice
from offload.devices.gpu.kernels import DIGEST, GCM_SET_UP, RECIPES, TWIN_RECIPES
from offload.scheduler import read_ahead
from offload.scheduler.accelerator import Timing
from tests.fs.support import Installation, stream
from tests.gpu.faulty_card import KINDS, SHARED_MISTAKES, Fault, FaultyCard
from tests.library.blobs import seal, unseal
from tests.support import F, eventually, run

pytestmark = pytest.mark.xdist_group("injected-faults")


def faults_of(cipher, direction):
    if recipe := RECIPES.get(cipher):
        kernels, more = (*recipe.set_up, recipe.cipher, recipe.tag[direction]), []
    else:
        kernels = (*TWIN_RECIPES[cipher], GCM_SET_UP, DIGEST)
        more = [("upload", kind) for kind in SHARED_MISTAKES]
    steps = ("upload", *(kernel.name for kernel in kernels), "download")
    return [(step, kind) for step in steps for kind in KINDS] + more


def cases_of(ciphers):
    return [
        (cipher, direction, *fault)
        for cipher in ciphers
        for direction in ("seal", "open")
        for fault in faults_of(cipher, direction)
    ]


TWIN_CASES, AEAD_CASES = cases_of(TWIN_RECIPES), cases_of(RECIPES)
# A fault of these kinds always changes what the host gets, so the check must notice it.
ALWAYS_CAUGHT = {"lost", *SHARED_MISTAKES}


class Rig:
    """One scheduler and one store for all trials. A card that was caught is simply put back."""

    def __init__(self, store):
        self.card = FaultyCard()
        devices = [CpuDevice(1), GpuDevice("gpu0", self.card)]
        self.scheduler = offload.Scheduler(devices, Timing(least_timeout=60, first_rest=10**6))
        self.scheduler.wait_until_tested()
        [self.gpu] = self.scheduler._registry.accelerators
        assert self.gpu.state == "ready"
        vars(store)["scheduler"] = self.scheduler
        self.fs = run(Installation(store).home())

    def through_library(self, cipher, direction, content, random):
        key, options = random.randbytes(32), {"device": "gpu", "scheduler": self.scheduler}
        if direction == "open":
            blob = io.BytesIO(seal(content, cipher, key=key))
            reader = offload.Reader(blob, key, **options)
            return b"".join(iter(lambda: reader.read(random.choice((F, 2 * F, -1))), b""))
        with offload.Writer(file := io.BytesIO(), key, cipher=cipher, **options) as writer:
            writer.write(content)
        return unseal(file.getvalue(), key=key)

    def through_service(self, cipher, direction, content, random):
        async def transfer():
            step = random.choice((F, len(content)))
            body = stream([content[i : i + step] for i in range(0, len(content), step)])
            up, down = ("gpu", "cpu") if direction == "seal" else ("cpu", "gpu")
            await self.fs.write(at("f"), Content(body, cipher=cipher, device=up))
            async with (await self.fs.open(at("f"), device=down)).content as download:
                return b"".join([bytes(chunk) async for chunk in download.read(0, len(content))])

        return run(transfer())

    def trial(self, seed, cipher, direction, step, kind):
        """Say whether the card was caught."""
        random = Random(seed)
        transfer = random.choice((self.through_library, self.through_service))
        size = random.choice((2 * F, 3 * F, random.randrange(F, 4 * F)))
        if kind == "stale":  # Someone else's transfer leaves the output that comes back.
            self.card.fault = Fault(step, kind, -1, random)
            transfer(cipher, direction, random.randbytes(size), Random(seed))
        for calls_before in (random.randrange(2), 0):
            self.card.fault = fault = Fault(step, kind, calls_before, random)
            content = random.randbytes(size)
            assert transfer(cipher, direction, content, Random(seed)) == content, f"seed {seed}"
            self.card.fault = None
            eventually(lambda: not (self.gpu.lane.calls() or self.gpu.lane.waiting))
            if fault.happened:
                break
        assert fault.happened, f"seed {seed}"
        state, self.gpu.state = self.gpu.state, "ready"
        if state == "resting":  # The fault made a kernel use an illegal address.
            assert "the shim stopped" in self.gpu.trouble, f"seed {seed}"
        if state == "resting" or step == "upload":  # A spoilt offset can have written anywhere.
            self.card = FaultyCard()
            self.gpu.device = GpuDevice("gpu0", self.card)
        return state != "ready"


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    settings = Settings(data=folder / "data", master_key_file=folder / "key", max_old_versions=0)
    with pytest.MonkeyPatch.context() as patch, open_store(settings, lambda *_: None) as store:
        # Short transfers then fetch ahead too, two frames at a time.
        patch.setattr(read_ahead, "_START_FRAMES", 1)
        patch.setattr(read_ahead, "EPOCH_FRAMES", 2)
        yield Rig(store)


def run_trials(rig, cases, seeds, caplog):
    caplog.set_level(logging.CRITICAL, "offload")
    tried, caught = Counter(), Counter()
    for seed in seeds:
        case = cases[seed % len(cases)]
        tried[case[2:]] += 1
        caught[case[2:]] += rig.trial(seed, *case)
    print(f"{caught.total()} of {tried.total()} faults were caught. The rest changed no output.")
    for step in {step for step, _ in tried}:
        assert sum(count for (its, _), count in caught.items() if its == step), step
    return tried, caught


def test_each_fault_of_the_twin_keystream(rig, caplog):
    tried, caught = run_trials(rig, TWIN_CASES, range(len(TWIN_CASES)), caplog)
    assert all(caught[fault] for fault in tried if fault[1] in ALWAYS_CAUGHT)


def test_faults_of_the_suites_that_the_cpu_recomputes(rig, caplog):
    lost = [case for case in AEAD_CASES if case[3] == "lost"]
    run_trials(rig, lost, range(len(lost)), caplog)


@pytest.mark.long
@pytest.mark.parametrize("thousand", range(1, 11))
def test_ten_thousand_faults_of_the_twin_keystream(rig, caplog, thousand):
    run_trials(rig, TWIN_CASES, range(1000 * thousand, 1000 * thousand + 1000), caplog)


@pytest.mark.long
def test_a_thousand_faults_of_the_suites_that_the_cpu_recomputes(rig, caplog):
    run_trials(rig, AEAD_CASES, range(1000), caplog)
