"""No commit meets another's checkpoint, which SQLite before 3.51.3 can't bear."""

import subprocess
import sys

import pytest

from app.db import catalogue as module
from app.db.catalogue import Catalogue
from app.db.sqlite import Sqlite

pytestmark = pytest.mark.once

WRITE = """
import sys
from pathlib import Path
from app.db import catalogue, sqlite
sqlite._PATIENCE_SECONDS = 0.2
catalogue.Catalogue(sqlite.Sqlite(Path(sys.argv[1]))).write_now(lambda db: None)
"""


def test_the_next_writer_waits_until_a_commit_has_run_its_checkpoint(tmp_path, monkeypatch):
    """The checkpoint runs inside COMMIT, after SQLite has let its own write lock go."""
    path, on_driver, others = tmp_path / "db", module.on_driver, []

    def another_writes():
        return subprocess.run([sys.executable, "-c", WRITE, path], capture_output=True, text=True)

    def watched(db, text):
        rows = on_driver(db, text)
        if text == "COMMIT":
            others.append(another_writes())
        return rows

    monkeypatch.setattr(module, "on_driver", watched)
    catalogue = Catalogue(Sqlite(path))
    catalogue.write_now(lambda db: db.exec_driver_sql("CREATE TABLE t AS SELECT zeroblob(3e6)"))
    assert path.stat().st_size > 3e6  # The checkpoint has run.
    assert ["Another writer" in other.stderr for other in others] == [True]
    assert another_writes().returncode == 0
    catalogue.close()
