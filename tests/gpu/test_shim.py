"""The shim catches the mistakes that it is there to catch."""

import struct

import pytest

from offload.devices.gpu.kernels import Kernel, source_folder
from offload.errors import DeviceError
from tests.gpu.shim import ShimCard

PASS_ON = "__shared__ u8 s[64]; s[t] = t; {} target[t] = s[(t + 1) % 64];"
BODIES = {
    "right": PASS_ON.format("__syncthreads();"),
    "no_barrier": PASS_ON.format(""),
    "divergent": "if (t < 32) __syncthreads();",
    "overrun": "target[t + 1] = 0;",
    "shared_overrun": "__shared__ u8 s[63]; u8* volatile p = s; p[t] = 0;",
    "unaligned": "*words_at(target, 4) = zeros();",
}
KERNELS = {name: Kernel(name, 64) for name in BODIES}
EXPECTED = struct.pack("64B", *range(1, 64), 0)


def run(name):
    source = (source_folder() / "common.cuh").read_text()
    for each, body in BODIES.items():
        source += f"KERNEL(64, {each}) {{ const u32 t = threadIdx.x; (void)t; {body} }}\n"
    card = ShimCard(source, tuple(KERNELS.values()))
    target, stream = card.allocate(64), card.stream()
    stream.launch(KERNELS[name], 1, (0, 0, 0, target.ptr))
    stream.wait()
    return card.read(target.ptr, 64)


def test_a_missing_barrier_gives_wrong_bytes():
    assert run("right") == EXPECTED
    assert run("no_barrier") != EXPECTED


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("divergent", "divergent"),
        ("overrun", "heap-buffer-overflow"),
        ("shared_overrun", "global-buffer-overflow"),
        ("unaligned", "misaligned"),
    ],
)
def test_stops_at(name, complaint):
    with pytest.raises(DeviceError, match=complaint):
        run(name)
