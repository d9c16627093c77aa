"""Configures and runs the server, in this process or in several workers."""

import gc
import math
import socket
import ssl
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import uvicorn

from app.http.server.supervisor import Supervisor
from app.runtime import service_manager
from app.runtime.errors import StartError
from app.runtime.settings import Settings

if TYPE_CHECKING:
    from starlette.types import ASGIApp

    from app.http.server.balancer import ConnectionCounts

BACKLOG = 2048


class _Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        service_manager.notify("READY=1")

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        service_manager.notify("STOPPING=1")
        await super().shutdown(sockets)


def run_alone(
    settings: Settings, listener: socket.socket, create_app: Callable[[], "ASGIApp"]
) -> None:
    from app.http.server.balancer import Alone, BalancingLoop

    loop = partial(BalancingLoop, Alone()) if settings.tls_cert else "uvloop"
    server = _Server(_config(settings, create_app, loop))
    server.run(sockets=[listener])
    if not server.started:
        raise StartError("The server did not start. The log above says why.")


def run_workers(
    settings: Settings,
    listener: socket.socket,
    create_app: Callable[[], "ASGIApp"],
    connection_counts: Callable[[], "ConnectionCounts"],
) -> None:
    """Both functions are pickled, and called in each worker."""
    config = _config(settings, create_app, partial(_create_loop, connection_counts))
    Supervisor(config, sockets=[listener]).run()


def _create_loop(connection_counts: Callable[[], "ConnectionCounts"]) -> Any:
    """The first thing that each of several workers does."""
    gc.disable()  # Until the application is imported, since imports make no garbage.
    from app.http.server.balancer import BalancingLoop

    return BalancingLoop(connection_counts())


def _tls_context(chain: Path, key: Path | None, *_: object) -> ssl.SSLContext:
    from app.http.server.tls import Certificate

    return Certificate(chain, key).renewing_context()


def _config(settings: Settings, create_app: Callable[[], "ASGIApp"], loop: Any) -> uvicorn.Config:
    chain = settings.tls_cert
    return uvicorn.Config(
        create_app,
        factory=True,
        workers=settings.workers,
        loop=loop,
        http="app.http.server.protocol:BoundedProtocol",
        ssl_context_factory=partial(_tls_context, chain, settings.tls_key) if chain else None,
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,  # uvicorn's access log would hold files' paths.
        server_header=False,
        date_header=False,  # uvicorn's lags, and a Last-Modified must not be later than the Date.
        proxy_headers=False,  # `RequestMiddleware` reads them, through `TrustedProxies`.
        limit_concurrency=settings.max_connections + 1,  # uvicorn counts the newcomer too.
        backlog=BACKLOG,
        timeout_keep_alive=math.ceil(settings.body_timeout),
        timeout_lame_duck=settings.stop_delay,
        timeout_graceful_shutdown=settings.drain_seconds,
    )
