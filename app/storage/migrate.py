"""Brings the catalogue's tables up to this release."""

from functools import cache
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from app.errors import StartError

_PACKAGE = Path(__file__).parent.parent


def revision(db: Connection) -> str | None:
    return MigrationContext.configure(db).get_current_revision()


def is_behind(db: Connection) -> bool:
    current = revision(db)
    _require_known(current)
    return current != _revisions()[0]


def migrate(db: Connection, to: str | None = None) -> None:
    _require_known(to or revision(db))
    command.upgrade(_config(db), to or "head")


def _require_known(wanted: str | None) -> None:
    if wanted is not None and wanted not in _revisions():
        raise StartError(
            f"A newer release of Strongroom wrote the catalogue (revision {wanted}). Upgrade."
        )


@cache
def _revisions() -> list[str]:
    """The newest first."""
    return [script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()]


def _config(db: Connection | None = None) -> Config:
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(_scripts()).replace("%", "%%"))
    return config


def _scripts() -> Path:
    """A wheel holds the scripts inside the package; a checkout holds them beside it."""
    packaged = _PACKAGE / "migrations"
    return packaged if packaged.is_dir() else _PACKAGE.parent / "migrations"
