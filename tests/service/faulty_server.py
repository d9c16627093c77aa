"""`strongroom`, with a made-up GPU that does what the file named in FAKE_GPU says.

Without that variable, the GPU is the real host code on a simulated card.
"""

import os
import threading
from pathlib import Path

from app.cli.main import main
from offload.scheduler import core
from tests.library import fakes


def hanging(batch, run):
    threading.Event().wait()


SCRIPTS = {
    "honest": fakes.honest,
    "slow": fakes.taking(0.05),
    "hanging": hanging,
    "failing": fakes.failing,
    "lying in one frame": fakes.lying({0}),
}


def as_told(batch, run):
    return SCRIPTS[Path(os.environ["FAKE_GPU"]).read_text()](batch, run)


def made_up_gpus():
    if "FAKE_GPU" in os.environ:
        return [fakes.Scripted("gpu0", "gpu", concurrency=2, script=as_told)]
    from bench.instant_card import InstantCard, InstantGpu

    return [InstantGpu(InstantCard())]


if __name__ == "__main__":
    core.find_gpus = made_up_gpus
    main()
