"""Brings the catalogue's tables up to this release."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from app.errors import StartError

_PACKAGE = Path(__file__).parent.parent


def migrate(db: Connection) -> None:
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(_scripts()).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    current = MigrationContext.configure(db).get_current_revision()
    if current is not None and current not in known:
        raise StartError(
            f"A newer release of Strongroom wrote the catalogue (revision {current}). Upgrade."
        )
    command.upgrade(config, "head")


def _scripts() -> Path:
    """A wheel holds the scripts inside the package; a checkout holds them beside it."""
    packaged = _PACKAGE / "migrations"
    return packaged if packaged.is_dir() else _PACKAGE.parent / "migrations"
