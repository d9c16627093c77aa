"""`strongroom serve`."""

import gc
import ipaddress
import os
import re
import socket
from functools import partial
from pathlib import Path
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
    from app.monitoring.shared_metrics import MetricsMemory
    from app.store.store import Store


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
        Policy | None,
        flag("policy", "How batches are shared out.", show_default="fastest", case_sensitive=False),
    ] = None,
    verify: VerifyHow = "twin",
    fpga: Fpga = None,
    fpga_baud: FpgaBaud = DEFAULT_BAUD,
    public_url: Annotated[str | None, flag("public-url", "The address that users see.")] = None,
    tls_cert: Annotated[
        Path | None, flag("tls-cert", "Speak HTTPS, with the certificate and chain in this file.")
    ] = None,
    tls_key: Annotated[Path | None, flag("tls-key", "The certificate's private key.")] = None,
) -> None:
    """Serve the store. An empty data folder becomes a new one."""
    gc.disable()  # Imports make no garbage, and collecting during them takes a fifth of the start.
    from app.accounts import setup
    from app.db import connection_limit
    from app.http.server import runner
    from app.maintenance.startup import open_store
    from app.monitoring.shared_metrics import MetricsMemory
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
        tls_cert=tls_cert,
        tls_key=tls_key,
    )
    logs.configure(settings.log_format)
    process.forbid_core_dumps()
    check_files(settings)
    os.environ.update(settings.as_environment())  # How the settings reach each worker.
    memory = MetricsMemory.for_workers(settings.workers)
    with _listen(settings, runner.BACKLOG) as listener:
        with (
            open_store(settings, announce_new_store) as store,
            connection_limit.reserved(store.catalogue, settings.workers),
        ):
            secret = store.catalogue.write_now(lambda db: setup.new_secret(db, store.vault.ring))
            _announce(settings, listener, secret)
            if settings.workers > 1:
                _supervise(store, listener, memory)
                return
        runner.run_alone(settings, listener, partial(_create_worker, memory, None))


def check_files(settings: Settings) -> None:
    """Fail before any worker does."""
    secret_from(settings.metrics_token, settings.metrics_token_file)
    if settings.tls_cert:
        from app.http.server.tls import Certificate

        Certificate(settings.tls_cert, settings.tls_key)


def _listen(settings: Settings, backlog: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=backlog)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise StartError(
            f"Can't listen on {settings.host} port {settings.port}: {reason}. "
            "Choose another with --host and --port."
        ) from error


def _announce(settings: Settings, listener: socket.socket, setup_secret: str | None) -> None:
    host, port = listener.getsockname()[:2]
    address = ipaddress.ip_address(host)
    shown_host = "localhost" if address.is_unspecified else f"[{host}]" if ":" in host else host
    scheme = "https" if settings.tls_cert else "http"
    url = settings.public_url or f"{scheme}://{shown_host}:{port}"
    typer.echo(f"Strongroom is serving {settings.data} at {url}/")
    if not (_is_loopback(settings.published_host or host) or url.startswith("https://")):
        typer.echo(
            "Warning: other machines reach this server over plain HTTP, so passwords and files "
            "cross the network unencrypted. Give --tls-cert and --tls-key, or put a TLS proxy in "
            "front and set --public-url.",
            err=True,
        )
    if setup_secret:
        link = f"{url}/setup?token={setup_secret}"
        typer.echo(f"Make the first account with this one-time link:\n\n  {link}\n")


def _is_loopback(host: str) -> bool:
    return bool(re.fullmatch(r"localhost|::1|127(\.\d+){3}", host))


def _create_worker(memory: Any, ring: Any) -> Any:
    """The workers' parent serves nothing, and need not load the service."""
    from app.application import create_worker

    return create_worker(memory, ring)


def _supervise(store: "Store", listener: socket.socket, memory: "MetricsMemory") -> None:
    """The store stays open here, so that its keys follow a rotation and can be handed on."""
    from app.http.server import runner
    from app.http.server.supervisor import CurrentRing
    from offload.devices.fpga.sharing import lending

    settings = store.settings
    create_app = partial(_create_worker, memory, CurrentRing(store.vault))
    gc.enable()
    with lending(split_ports(settings.fpga), settings.fpga_baud):
        runner.run_workers(settings, listener, create_app, partial(getattr, memory, "metrics"))
