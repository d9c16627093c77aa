"""Logging that keeps names out of the log, and the event loop off the disk."""

import atexit
import logging
import select
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Mapping
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from pydantic_core import to_json

_MOST_WAITING_LINES = 10_000
_PAUSE_SECONDS = 0.02
"""The pause between writes.

Waking a thread for each line would cost a request more than the line does.
"""
_LAST_WAIT_SECONDS = 2

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class DiscreetFormatter(logging.Formatter):
    def formatException(self, ei: Any) -> str:  # noqa: N802
        """Give the traceback and the type, but not the message, which may quote any data."""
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


def _valid(text: str) -> str:
    """A path from the system may hold half a surrogate pair."""
    return text.encode(errors="backslashreplace").decode()


def _encode(fields: Mapping[str, object]) -> str:
    return to_json(fields, ensure_ascii=True).decode()


class _Line(NamedTuple):
    time: float
    level: str
    logger: str
    message: str
    request_id: str | None
    fields: Mapping[str, object]

    def as_json(self) -> str:
        head = {
            "time": f"{_utc(int(self.time))}.{int(self.time % 1 * 1000):03}Z",
            "level": self.level,
            "logger": self.logger,
            "message": self.message,
            "request_id": self.request_id,
        }
        return _encode({**head, **self.fields})

    def as_text(self) -> str:
        day_and_time = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(self.time))
        text = f"{day_and_time},{int(self.time % 1 * 1000):03} {self.level} {self.logger}: "
        text += f"{self.message} [{self.request_id}]" if self.request_id else self.message
        return f"{text}\n{self.fields['exception']}" if "exception" in self.fields else text


class Access(NamedTuple):
    """A request that has ended. The log's thread words many at a time, which is cheaper."""

    time: float
    request_id: str
    address: str | None
    account_id: bytes | None
    method: str
    route: str
    status: int
    seconds: float
    received: int
    sent: int

    def as_line(self) -> _Line:
        moment, request, address, account_id, method, route, status, seconds, received, sent = self
        account, milliseconds = account_id and account_id.hex(), round(1000 * seconds, 1)
        fields = {
            "address": address,
            "account_id": account,
            "method": method,
            "route": route,
            "status": status,
            "milliseconds": milliseconds,
            "received": received,
            "sent": sent,
        }
        text = f"{address or '-'} {account or '-'} {method} {route} {status} {milliseconds:.0f}ms"
        return _Line(moment, "INFO", "access", text, request, fields)


@lru_cache(maxsize=1)
def _utc(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(second))


class _Writer(logging.Handler):
    """Takes lines from any thread, and writes them on its own."""

    def __init__(self) -> None:
        super().__init__()
        self.render = _Line.as_text
        self.dropped = 0
        self._lines: deque[_Line | Access] = deque()
        self._waiting = threading.Event()
        self._writing = threading.Lock()

    @property
    def busy(self) -> bool:
        return bool(self._lines) or self._writing.locked()

    def emit(self, record: logging.LogRecord) -> None:
        try:
            fields = {}
            if record.exc_info:
                fields["exception"] = _valid(DiscreetFormatter().formatException(record.exc_info))
            self.put(record.levelname, record.name, _valid(record.getMessage()), fields)
        except Exception as error:  # `handleError` would print the arguments.
            self.put("ERROR", record.name, f"A line can't be logged: {type(error).__name__}", {})

    def put(self, level: str, logger: str, message: str, fields: Mapping[str, object]) -> None:
        self.keep(_Line(time.time(), level, logger, message, request_id.get(), fields))

    def keep(self, line: _Line | Access) -> None:
        if len(self._lines) >= _MOST_WAITING_LINES:
            self.dropped += 1  # Better to lose lines than to stop serving.
            return
        self._lines.append(line)
        if not self._waiting.is_set():
            self._waiting.set()

    def keep_writing(self) -> None:
        while self._waiting.wait():
            self._waiting.clear()
            self._write_all()
            time.sleep(_PAUSE_SECONDS)

    def _write_all(self) -> None:
        """Write whole lines, in pieces too small for a pipe to mix with another worker's."""
        with self._writing:
            piece = ""
            for _ in range(len(self._lines)):
                kept = self._lines.popleft()
                line = self.render(kept.as_line() if isinstance(kept, Access) else kept) + "\n"
                if len(piece) + len(line) > select.PIPE_BUF:
                    self._write(piece)
                    piece = ""
                piece += line
            self._write(piece)

    def _write(self, piece: str) -> None:
        try:
            sys.stderr.write(piece)
            sys.stderr.flush()
        except (OSError, ValueError):
            self.dropped += piece.count("\n")


_writer = _Writer()


def configure(form: Literal["json", "text"] | None = None) -> None:
    """Start logging: by default as text on a terminal, and as JSON anywhere else."""
    form = form or ("text" if sys.stderr.isatty() else "json")
    _writer.render = _Line.as_text if form == "text" else _Line.as_json
    root = logging.getLogger()
    if _writer in root.handlers:
        return
    root.addHandler(_writer)
    root.setLevel(logging.INFO)
    for chatty in ("alembic", "httpx", "uvicorn"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
    threading.Thread(target=_writer.keep_writing, name="log", daemon=True).start()
    atexit.register(flush)
    threading.excepthook = _log_end_of_thread


def _log_end_of_thread(failure: threading.ExceptHookArgs) -> None:
    logging.getLogger(__name__).error("A thread failed.", exc_info=failure.exc_value)


def access(request: Access) -> None:
    """Log a request. This bypasses `logging`, whose record costs several times as much."""
    _writer.keep(request)


def dropped() -> int:
    return _writer.dropped


def flush() -> None:
    """Wait for the last lines, but briefly, so that an unread pipe can't block the exit."""
    deadline = time.monotonic() + _LAST_WAIT_SECONDS
    while _writer.busy and time.monotonic() < deadline:
        time.sleep(_PAUSE_SECONDS / 4)
