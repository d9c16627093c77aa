"""The parent of several workers."""

from dataclasses import astuple
from typing import Any

from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from app.runtime import service_manager
from app.runtime.errors import StartError
from app.vault.keyring import KeyRing
from app.vault.vault import Vault


class CurrentRing:
    """Reaches each new worker as the key ring that the parent has at that moment.

    The master key in the settings may have been changed since the server started.
    """

    def __init__(self, vault: Vault) -> None:
        self._vault = vault

    def __reduce__(self) -> tuple[Any, ...]:
        return KeyRing, astuple(self._vault.ring)


class Supervisor(Multiprocess):
    _is_announced = False

    def run(self) -> None:
        """uvicorn stops all when one can't start. A service manager must see that as a failure."""
        super().run()
        if any(worker.exitcode == STARTUP_FAILURE for worker in self.processes):
            raise StartError("A worker did not start. The log above says why.")

    def keep_subprocess_alive(self) -> None:
        super().keep_subprocess_alive()
        if self._is_announced or self.should_exit.is_set():
            return
        if all(worker.is_ready() for worker in self.processes):
            self._is_announced = True
            service_manager.notify("READY=1")

    def terminate_all(self) -> None:
        """During the drain a new connection must be refused, so that a proxy tries elsewhere."""
        service_manager.notify("STOPPING=1")
        for listener in self.sockets:
            listener.close()
        super().terminate_all()
