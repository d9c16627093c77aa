"""The parent of several workers."""

from uvicorn.supervisors import Multiprocess


class Supervisor(Multiprocess):
    def terminate_all(self) -> None:
        """During the drain a new connection must be refused, so that a proxy tries elsewhere."""
        for listener in self.sockets:
            listener.close()
        super().terminate_all()
