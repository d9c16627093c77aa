"""Finds CuPy a folder for compiled kernels. Where it can't make its own, it can't be imported."""

import atexit
import logging
import os
import shutil
import tempfile
from pathlib import Path

log = logging.getLogger("offload")

_VARIABLE = "CUPY_CACHE_DIR"
_CUPYS_DEFAULT = "~/.cupy/kernel_cache"


def choose_folder() -> None:
    folder = Path(os.environ.get(_VARIABLE) or os.path.expanduser(_CUPYS_DEFAULT))  # noqa: PTH111
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        log.warning(
            "The GPU's kernels are compiled anew in each process, because %s can't be written "
            "(%s). Set %s to a folder that only this user can write.",
            *(folder, error.strerror, _VARIABLE),
        )
        folder = Path(tempfile.mkdtemp(prefix="strongroom-kernels-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        # Only the import needs this folder. A cleaner may remove it before a kernel is compiled.
        os.environ["CUPY_CACHE_IN_MEMORY"] = "1"
    os.environ[_VARIABLE] = str(folder)
