"""Headless Chromium, and a session for it."""

import shutil
from pathlib import Path

from playwright.sync_api import Browser, Playwright

from app.accounts import credentials, records
from app.maintenance.startup import open_store
from app.runtime.settings import Settings
from bench import servers
from bench.report import MissingPeerError

_FLAGS = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def launch(playwright: Playwright) -> Browser:
    if (program := shutil.which("chromium")) is None:
        raise MissingPeerError("Install Debian's package chromium.")
    return playwright.chromium.launch(executable_path=program, args=_FLAGS)


def new_session(folder: Path) -> str:
    """The secret of its cookie."""
    with open_store(Settings(data=folder / "data", master_key_file=folder / "master.key")) as store:
        ring = store.vault.ring
        return store.catalogue.write_now(
            lambda db: credentials.issue(
                db, ring, records.named(db, ring, servers.ACCOUNT).id, "session"
            )[1]
        )
