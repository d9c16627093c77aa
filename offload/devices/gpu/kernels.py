"""The kernels of `cuda/`: their source, their launch shapes, and which a suite needs."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from offload.devices.contract import Direction

OPTIONS = ("--std=c++17",)
OLDEST_CAPABILITY = (7, 5)


class Kernel(NamedTuple):
    name: str
    threads: int
    tiles: int = 1
    """How many blocks share a frame: the grid's second dimension."""


class Recipe(NamedTuple):
    """How the GPU does the whole of an AEAD."""

    set_up: tuple[Kernel, ...]
    cipher: Kernel
    tag: Mapping[Direction, Kernel]
    counter_step: int
    """The bytes of keystream that one value of the counter gives."""
    first_counter: int
    """Where it starts counting in each message."""


class TwinRecipe(NamedTuple):
    """How the GPU makes a stream cipher's keystream, twice."""

    set_up: Kernel
    stream: Kernel
    twin: Kernel


GCM_SET_UP = Kernel("gcm_set_up", 128)
DIGEST = Kernel("ghash_digest", 128)
_GHASH: Mapping[Direction, Kernel] = {
    "seal": Kernel("ghash_seal", 128),
    "open": Kernel("ghash_open", 128),
}
_POLY1305: Mapping[Direction, Kernel] = {
    "seal": Kernel("poly1305_seal", 128),
    "open": Kernel("poly1305_open", 128),
}

RECIPES = {
    "aes-256-gcm": Recipe((GCM_SET_UP,), Kernel("aes256_ctr", 256, 4), _GHASH, 16, 2),
    "aes-128-gcm": Recipe((GCM_SET_UP,), Kernel("aes128_ctr", 256, 4), _GHASH, 16, 2),
    "chacha20-poly1305": Recipe((), Kernel("chacha20", 256, 4), _POLY1305, 64, 1),
}
TWIN_RECIPES = {
    "3des": TwinRecipe(
        Kernel("des_set_up", 128), Kernel("des_stream", 128, 2), Kernel("des_twin", 128, 2)
    ),
    "seal": TwinRecipe(
        Kernel("seal_set_up", 160), Kernel("seal_stream", 64), Kernel("seal_twin", 64)
    ),
}

KERNELS = sorted(
    {GCM_SET_UP, DIGEST}.union(
        *((recipe.cipher, *recipe.tag.values()) for recipe in RECIPES.values()),
        *TWIN_RECIPES.values(),
    )
)


def source_folder() -> Path:
    """A wheel holds the sources inside the package; a checkout holds them beside it."""
    package = Path(__file__).parent
    packaged = package / "cuda"
    return packaged if packaged.is_dir() else package.parents[2] / "cuda"


def program() -> str:
    """All the kernels as one text. Headers are inlined, so that CuPy's cache sees any change."""
    folder, seen = source_folder(), set()

    def inline(name: str) -> str:
        if name in seen:
            return ""
        seen.add(name)
        text = (folder / name).read_text(encoding="utf-8").replace("#pragma once", "")
        include = re.compile(r'^#include "(.+)"$', re.MULTILINE)
        headers = "".join(map(inline, include.findall(text)))
        return f'{headers}#line 1 "{name}"\n{include.sub("", text)}'

    return "".join(inline(path.name) for path in sorted(folder.glob("*.cu")))
