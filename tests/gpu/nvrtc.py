"""Compiles CUDA to machine code with NVRTC, which needs no GPU and no driver."""

import ctypes
import re
from functools import cache
from importlib import metadata
from typing import NamedTuple

from offload.devices.gpu.kernels import OPTIONS, program
from tests.support import unavailable


class Usage(NamedTuple):
    registers: int
    shared: int
    local: int
    """Bytes of stack frame and of spills."""


@cache
def library():
    try:
        files = metadata.files("nvidia-cuda-nvrtc")
    except metadata.PackageNotFoundError:
        unavailable("NVRTC")
    paths = sorted(str(f.locate()) for f in files if re.match(r"libnvrtc(-builtins)?\.so", f.name))
    return [ctypes.CDLL(path) for path in paths][-1]  # It needs its builtins loaded first.


@cache
def compile_log(architecture):
    nvrtc, handle, size = library(), ctypes.c_void_p(), ctypes.c_size_t()
    source = program().encode()
    assert not nvrtc.nvrtcCreateProgram(ctypes.byref(handle), source, b"program.cu", 0, None, None)
    options = [*OPTIONS, f"-arch={architecture}", "--ptxas-options=-v"]
    array = (ctypes.c_char_p * len(options))(*map(str.encode, options))
    status = nvrtc.nvrtcCompileProgram(handle, len(options), array)
    nvrtc.nvrtcGetProgramLogSize(handle, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(handle, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(handle))
    assert status == 0, log.value.decode()
    return log.value.decode()


def usage(architecture):
    """What each kernel takes, by name."""
    found = {}
    for part in compile_log(architecture).split("Compiling entry function '")[1:]:
        local = re.findall(r"(\d+) bytes (?:stack frame|spill stores|spill loads)", part)
        assert len(local) == 3, part
        shared = re.search(r"(\d+) bytes smem", part)
        registers = int(re.search(r"Used (\d+) registers", part)[1])
        name = part.partition("'")[0]
        found[name] = Usage(registers, int(shared[1]) if shared else 0, sum(map(int, local)))
    return found
