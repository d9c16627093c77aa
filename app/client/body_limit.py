"""How large a request's body may be, as learnt from a proxy's refusals."""

import threading

from app.client.console import tell
from app.client.errors import ClientError

_NGINX_DEFAULT = 1 << 20
_SMALLEST = 64 << 10


class BodyLimit:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._most: int | None = None

    def of(self, wanted: int) -> int:
        return min(wanted, self._most or wanted)

    def lower_for(self, error: ClientError, size: int) -> bool:
        """Whether a body of this size was refused by a proxy, and a smaller one is worth a try."""
        if error.code != "proxy_limit" or size <= _SMALLEST:
            return False
        with self._lock:
            if self._most is None:
                tell(f"Warning: {error.detail} Files go in smaller pieces, which is slower.")
            smaller = _NGINX_DEFAULT if size > _NGINX_DEFAULT else max(size // 2, _SMALLEST)
            self._most = self.of(smaller)
        return True
