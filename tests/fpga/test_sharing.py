"""A parent lends its board to its children."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest

from offload import DeviceError
from offload.devices.fpga import boards_at
from offload.devices.fpga.builds import DEFAULT_BAUD
from offload.devices.fpga.sharing import lending
from offload.suites import SUITES
from tests.batches import expected, to_seal


def seal_on(port, size):
    [device] = boards_at([port], DEFAULT_BAUD)
    device.connect()
    return device.run(to_seal(SUITES["3des"], size)).data


def test_children_get_results_and_errors_through_the_owner(virtual, tmp_path):
    spawn, missing, sizes = multiprocessing.get_context("spawn"), str(tmp_path / "none"), range(4)
    with lending([virtual.port, missing], DEFAULT_BAUD), ProcessPoolExecutor(2, spawn) as pool:
        sealed = list(pool.map(seal_on, [virtual.port] * 4, sizes))
        with pytest.raises(DeviceError, match="no such port"):
            pool.submit(seal_on, missing, 1).result()
    assert sealed == [expected(SUITES["3des"], size) for size in sizes]
