"""Where the service keeps things, and the variables that lead it there."""

from pathlib import Path

from app.runtime.environment import SETTINGS_FILE

USER = "strongroom"
UNIT = Path("/etc/systemd/system/strongroom.service")
CONFIG = Path("/etc/strongroom")
SETTINGS = CONFIG / "settings.env"
KEYS = CONFIG / "keys"
MASTER_KEY = KEYS / "master.key"
DATA = Path("/var/lib/strongroom")
CACHE = Path("/var/cache/strongroom")

VARIABLES = {
    SETTINGS_FILE: str(SETTINGS),
    "XDG_DATA_HOME": str(DATA.parent),  # So that the settings may still name another data folder.
    "XDG_CACHE_HOME": str(CACHE.parent),
    "CUPY_CACHE_DIR": str(CACHE / "kernels"),
}
"""For the server and for commands. Each finds the master key in its own way."""
