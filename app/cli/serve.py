"""`strongroom serve`."""

import gc
import ipaddress
import math
import os
import socket
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli.crypt import VerifyHow
from app.cli.options import (
    Data,
    Fpga,
    FpgaBaud,
    MasterKeyFile,
    announce_new_store,
    flag,
    load_settings,
)
from app.runtime.errors import StartError
from app.runtime.settings import Settings, secret_from, split_ports
from offload.devices.fpga.builds import DEFAULT_BAUD
from offload.scheduler.policy import Policy

if TYPE_CHECKING:
    import uvicorn

    from app.store.store import Store

_BACKLOG = 2048


def serve(
    data: Data = None,
    master_key_file: MasterKeyFile = None,
    host: Annotated[
        str | None, flag("host", "The address to listen on.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[int | None, flag("port", "0 picks a free one.", show_default="8000")] = None,
    workers: Annotated[int | None, flag("workers", "Serving processes.", show_default="1")] = None,
    cipher: Annotated[
        str | None, flag("cipher", "For uploads that name none.", show_default="aes-256-gcm")
    ] = None,
    policy: Annotated[
        Policy | None, flag("policy", "How batches are shared out.", show_default="fastest")
    ] = None,
    verify: VerifyHow = "all",
    fpga: Fpga = None,
    fpga_baud: FpgaBaud = DEFAULT_BAUD,
    public_url: Annotated[
        str | None, flag("public-url", "The address that users see, behind a proxy.")
    ] = None,
) -> None:
    """Serve the store. An empty data folder becomes a new one."""
    gc.disable()  # Imports make no garbage, and collecting during them takes a fifth of the start.
    from app.accounts import setup
    from app.maintenance.startup import open_store
    from app.runtime import logs, process

    settings = load_settings(
        data=data,
        master_key_file=master_key_file,
        host=host,
        port=port,
        workers=workers,
        cipher=cipher,
        policy=policy,
        verify=verify,
        fpga=",".join(fpga or ()),
        fpga_baud=fpga_baud,
        public_url=public_url,
    )
    logs.configure(settings.log_format)
    process.forbid_core_dumps()
    secret_from(settings.metrics_token, settings.metrics_token_file)  # Fail before any worker does.
    os.environ.update(settings.as_environment())  # How the settings reach each worker.
    with _listen(settings) as listener:
        with open_store(settings, announce_new_store) as store:
            secret = store.catalogue.write_now(lambda db: setup.new_secret(db, store.vault.ring))
            _announce(settings, listener, secret)
            if settings.workers > 1:
                _supervise(store, listener)
                return
        _serve_alone(settings, listener)


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=_BACKLOG)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise StartError(
            f"Can't listen on {settings.host} port {settings.port}: {reason}. "
            "Choose another with --host and --port."
        ) from error


def _announce(settings: Settings, listener: socket.socket, setup_secret: str | None) -> None:
    host, port = listener.getsockname()[:2]
    address = ipaddress.ip_address(host)
    shown = "localhost" if address.is_unspecified else f"[{host}]" if ":" in host else host
    url = settings.public_url or f"http://{shown}:{port}"
    typer.echo(f"Strongroom is serving {settings.data} at {url}/")
    if not address.is_loopback and not url.startswith("https://"):
        typer.echo(
            "Warning: other machines reach this server over plain HTTP, so passwords and files "
            "cross the network unencrypted. Put a TLS proxy in front, and set --public-url.",
            err=True,
        )
    if setup_secret:
        link = f"{url}/setup?token={setup_secret}"
        typer.echo(f"Make the first account with this one-time link:\n\n  {link}\n")


def _create_worker(memory: Any, ring: Any) -> Any:
    """The workers' parent serves nothing, and need not load the service."""
    from app.application import create_worker

    return create_worker(memory, ring)


def _create_loop(memory: Any) -> Any:
    """The first thing that each of several workers does."""
    gc.disable()
    from app.http.server.balancer import SharingLoop

    return SharingLoop(memory.metrics)


def _serve_alone(settings: Settings, listener: socket.socket) -> None:
    import uvicorn

    server = uvicorn.Server(_config(settings, None))
    server.run(sockets=[listener])
    if not server.started:
        raise StartError("The server did not start. The log above says why.")


def _supervise(store: "Store", listener: socket.socket) -> None:
    """The store stays open here, so that its keys follow a rotation and can be handed on."""
    from app.http.server.supervisor import CurrentRing, Supervisor
    from offload.devices.fpga.sharing import lending

    settings = store.settings
    config = _config(settings, CurrentRing(store.vault))
    gc.enable()
    with lending(split_ports(settings.fpga), settings.fpga_baud):
        Supervisor(config, sockets=[listener]).run()


def _config(settings: Settings, ring: Any) -> "uvicorn.Config":
    import uvicorn

    from app.monitoring.shared_metrics import MetricsMemory

    memory = MetricsMemory.for_workers(settings.workers)
    loop: Any = partial(_create_loop, memory) if settings.workers > 1 else "uvloop"
    return uvicorn.Config(
        partial(_create_worker, memory, ring),
        factory=True,
        workers=settings.workers,
        loop=loop,
        http="app.http.server.protocol:BoundedProtocol",
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,  # It would log paths.
        server_header=False,
        date_header=False,  # Its clock lags, and a Last-Modified must not be later than the Date.
        proxy_headers=False,  # The edge reads them.
        limit_concurrency=settings.max_connections + 1,  # uvicorn counts the newcomer too.
        backlog=_BACKLOG,
        timeout_keep_alive=math.ceil(settings.body_timeout),
        timeout_graceful_shutdown=settings.drain_seconds,
    )
