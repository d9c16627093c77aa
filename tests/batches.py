"""Batches for any device, and what the reference device makes of them."""

from dataclasses import replace
from functools import cache

from offload.devices.contract import Batch
from offload.devices.reference import ReferenceDevice
from tests.support import noise

KEYS = noise(96)


def to_seal(suite, size, first=0, last=True):
    return Batch("seal", suite, KEYS, first, size, last, [noise(size)], checksum=True)


def to_open(batch, stored):
    return replace(batch, direction="open", pieces=[stored])


@cache
def expected(suite, size, first=0, last=True):
    return ReferenceDevice().run(to_seal(suite, size, first, last)).data
