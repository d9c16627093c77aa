"""Which devices a scheduler has. The CPU is ready at once; accelerators join when they are."""

import logging
import threading
from collections.abc import Callable, Iterable

from offload.devices.contract import Absent, Device, Kind
from offload.devices.reference import ReferenceDevice
from offload.errors import DeviceUnavailableError
from offload.scheduler.accelerator import Accelerator
from offload.scheduler.host import Host
from offload.scheduler.member import DeviceStatus
from offload.scheduler.selftest import check_known_answers

log = logging.getLogger("offload")

Found = Iterable[Device | Absent]


class DeviceRegistry:
    def __init__(
        self, found: Found, make_accelerator: Callable[[Device, Host], Accelerator]
    ) -> None:
        self.accelerators: list[Accelerator] = []
        self._make_accelerator = make_accelerator
        self._hosts: list[Host] = []
        self._unused: list[DeviceStatus] = []
        self._search: threading.Thread | None = None
        self._closed = False
        self._lock = threading.Lock()

        found = list(found)
        for device in reversed([each for each in found if each.kind == "cpu"]):
            self._admit_host(device)
        if not self._hosts:
            raise DeviceUnavailableError(f"No CPU device works. {self.why_slow() or ''}".strip())
        self.host = self._hosts[0]
        self.host.calibrate()
        if slow := self.why_slow():
            log.warning(slow)
        self._admit_accelerators(each for each in found if each.kind != "cpu")

    def search(self, find: Callable[[], Found]) -> None:
        """Look for GPUs in the background: loading CuPy and the driver takes seconds."""
        self._search = threading.Thread(
            target=lambda: self._admit_accelerators(find()), name="offload-search", daemon=True
        )
        self._search.start()

    def wait_until_tested(self, kind: Kind | None) -> None:
        """Wake the accelerators of that kind, or all, and wait for their first self-tests."""
        if self._search is not None and kind in (None, "gpu"):
            self._search.join()
        wanted = [each for each in self.accelerators if kind in (None, each.device.kind)]
        for accelerator in wanted:
            accelerator.wake()
        for accelerator in wanted:
            accelerator.tested.wait()

    def statuses(self) -> list[DeviceStatus]:
        searching = self._search is not None and self._search.is_alive()
        listed = [member.status() for member in (*self._hosts, *self.accelerators)] + self._unused
        if searching and not any(status.kind == "gpu" for status in listed):
            listed.append(DeviceStatus("gpu", "gpu", "testing", "looking for GPUs"))
        return listed

    def why_slow(self) -> str | None:
        for status in self._unused:
            if status.name == "cpu":
                return f"Encryption is slow, on the reference device, because {status.detail}."
        return None

    def close(self) -> None:
        with self._lock:
            self._closed = True
        accelerators, self.accelerators = self.accelerators, []
        for accelerator in accelerators:
            accelerator.close()
        self.host.lane.close()

    def _admit_host(self, device: Device | Absent) -> None:
        """Add a CPU device. The last resort is added first, since each needs its fallback."""
        if isinstance(device, Absent):
            self._unused.append(DeviceStatus.of_absent(device))
            return
        try:
            if not isinstance(device, ReferenceDevice):
                check_known_answers(device)
        except Exception as error:
            why = f"{device.name} failed its self-test ({error})"
            self._unused.append(DeviceStatus(device.name, device.kind, "retired", why))
        else:
            self._hosts.insert(0, Host(device, self._hosts[0] if self._hosts else None))

    def _admit_accelerators(self, found: Found) -> None:
        for device in found:
            with self._lock:
                if isinstance(device, Absent):
                    log.info("Device %s is absent: %s.", device.name, device.reason.rstrip("."))
                    self._unused.append(DeviceStatus.of_absent(device))
                elif not self._closed:
                    accelerator = self._make_accelerator(device, self.host)
                    self.accelerators.append(accelerator)
                    accelerator.start()
