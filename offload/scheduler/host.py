"""The CPU's place in the scheduler: a device like the others, and their checker and fallback."""

import logging
import time

from offload.devices.contract import Batch, Device, Output
from offload.errors import DamagedFrameError, DeviceError
from offload.scheduler import calibration
from offload.scheduler.costs import work_of
from offload.scheduler.lane import Call, Done
from offload.scheduler.member import Member, settle
from offload.suites import SUITES

log = logging.getLogger("offload")

_PATIENCE_SECONDS = 0.01
"""The time for each measurement. It is short, since start-up waits for them."""


class Host(Member):
    def __init__(self, device: Device, fallback: "Host | None") -> None:
        super().__init__(device, "ready")
        self._fallback = fallback

    def calibrate(self) -> None:
        for name in self.device.suites:
            # Use the process's CPU time, because one call may spread over the cores.
            costs = calibration.fit(
                self.device.run, SUITES[name], _PATIENCE_SECONDS, time.process_time
            )
            for work, cost in costs.items():
                self.fitted[work] = cost._replace(
                    cpu_per_byte=max(cost.cpu_per_byte, cost.per_byte)
                )
        self.costs = dict(self.fitted)

    def do(self, batch: Batch) -> Done:
        began = time.perf_counter()
        try:
            output = self.device.do(batch)
        except DamagedFrameError:
            raise
        except Exception as error:
            log.warning("Device %s failed a batch: %r", self.device.name, error)
            if self._fallback is None:
                raise DeviceError("Every device failed this batch.") from error
            return self._fallback.do(batch)
        self.record(work_of(batch), batch.length, time.perf_counter() - began)
        return Done(output, self.device.kind)

    def recompute(self, batch: Batch) -> Output:
        """Redo a batch for a check, which runs on the accelerator's thread and adds to its cost."""
        return self.device.do(batch)

    def _serve(self, call: Call) -> None:
        for job in self.lane.claim(call):
            try:
                if not job.future.cancelled():
                    settle(job, self.do(job.batch))
            except Exception as error:
                settle(job, error)
