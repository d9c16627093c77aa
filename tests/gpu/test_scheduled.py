"""The kernels under the scheduler: self-test, calibration, merged launches and checks."""

import io
from concurrent.futures import ThreadPoolExecutor

import offload
from tests.gpu import shim_device
from tests.library.blobs import KEY, unseal
from tests.library.fakes import scheduler_with, status
from tests.support import noise


def test_the_kernels_pass_the_self_test_and_serve_many_streams():
    device = shim_device()

    def round_trip(job):
        cipher, size = job
        file, options = io.BytesIO(), {"device": "gpu", "scheduler": scheduler}
        with offload.Writer(file, KEY, cipher=cipher, **options) as writer:
            writer.write(noise(size))
        file.seek(0)
        assert offload.Reader(file, KEY, **options).read() == unseal(file.getvalue()) == noise(size)
        return size

    with scheduler_with(device) as scheduler, ThreadPoolExecutor(10) as pool:
        jobs = [(cipher, size) for cipher in device.suites for size in (0, 9, 70_000, 1_200_000)]
        total = sum(pool.map(round_trip, jobs))
        shown = status(scheduler, device.name)
    assert (shown.state, shown.bytes_done) == ("ready", 2 * total)
