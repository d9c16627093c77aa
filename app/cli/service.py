"""`strongroom service`."""

from typing import Annotated

import typer

from app.cli.options import announce_new_store, load_settings
from app.cli.serve import check_files
from app.systemd import installation, layout
from app.systemd.unit import render

service = typer.Typer(help="Run the server as a systemd service.", no_args_is_help=True)


@service.command()
def install() -> None:
    """Install the service and start it. Run this again after changing its settings.

    It makes the user strongroom, the store in /var/lib/strongroom, the master key in
    /etc/strongroom/keys, and the settings file /etc/strongroom/settings.env, where they are absent.
    """
    installation.require_root()
    installation.adopt_environment()
    settings = load_settings()
    is_running = installation.install(settings)
    scheme = "https" if settings.tls_cert else "http"
    url = settings.public_url or f"{scheme}://localhost:{settings.port}"
    typer.echo(
        f"Strongroom is serving at {url}/" if is_running else "Strongroom starts at the next boot."
    )
    typer.echo(
        f"\n  Settings:  {layout.SETTINGS}\n"
        "  Log:       journalctl -u strongroom (it has the link that makes the first account)\n"
        "  Commands:  sudo strongroom service run COMMAND"
    )


@service.command()
def unit() -> None:
    """Print the unit that `service install` would write. It changes nothing."""
    installation.adopt_environment()
    typer.echo(render(load_settings()), nl=False)


@service.command(
    context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False}
)
def run(
    command: Annotated[list[str], typer.Argument(help="Such as: user list")],
) -> None:
    """Run a command as the service's user, with its settings and its key."""
    installation.require_root()
    installation.run(command)


@service.command(hidden=True)
def check_start() -> None:
    """What `install` runs as the service's user. The service itself can't write beside the key."""
    from app.maintenance.startup import open_store
    from app.store import places

    settings = load_settings()
    check_files(settings)
    places.require_usable_data(settings)
    installation.require_writable(settings)
    places.note_mounts_of_data(settings)
    if not settings.master_key_file.exists():
        with open_store(settings, announce_new_store):
            pass
