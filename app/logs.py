"""Logging that keeps names out of the log, and the event loop off the disk."""

import atexit
import contextlib
import logging
import queue
import traceback
from logging.handlers import QueueHandler, QueueListener
from typing import Any

_MOST_WAITING_LINES = 10_000


class DiscreetFormatter(logging.Formatter):
    def formatException(self, ei: Any) -> str:  # noqa: N802
        """Where it failed and of what kind, but not its message, which may quote any data."""
        lines: list[str] = []
        error: BaseException | None = ei[1]
        while error is not None and len(lines) < 200:
            reason = f": {error.strerror}" if isinstance(error, OSError) else ""
            lines += [
                *traceback.format_tb(error.__traceback__),
                f"{type(error).__name__}{reason}\n",
            ]
            error = error.__cause__
        return "".join(lines).rstrip()


class _DroppingHandler(QueueHandler):
    def enqueue(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(queue.Full):  # Better to lose lines than to stop serving.
            self.queue.put_nowait(record)


def configure() -> None:
    root = logging.getLogger()
    if any(isinstance(handler, _DroppingHandler) for handler in root.handlers):
        return
    lines: queue.Queue[logging.LogRecord] = queue.Queue(_MOST_WAITING_LINES)
    handler = _DroppingHandler(lines)
    handler.setFormatter(DiscreetFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    root.addHandler(handler)
    root.setLevel(logging.INFO)
    for chatty in ("alembic", "uvicorn"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
    listener = QueueListener(lines, logging.StreamHandler())
    listener.start()
    atexit.register(listener.stop)
