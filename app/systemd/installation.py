"""Installs the service, and runs commands as it. Both need root."""

import contextlib
import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NoReturn

from app.runtime import environment
from app.runtime.errors import StartError
from app.runtime.settings import VARIABLES, Settings
from app.systemd import layout, unit
from app.vault import durable

_OLDEST_SYSTEMD = 251
"""The first that loads a folder of credentials, and knows %d."""
_PASSED_ON = ("LANG", "LC_ALL", "PATH", "TERM", "TZ")
_FIRST_SETTINGS = """\
# Strongroom's settings, one NAME=value to a line. The manual's reference lists them all.
# After a change, run: sudo strongroom service install

#STRONGROOM_HOST=0.0.0.0
#STRONGROOM_PORT=443
#STRONGROOM_PUBLIC_URL=https://files.example.org
#STRONGROOM_TLS_CERT=/etc/strongroom/tls/fullchain.pem
#STRONGROOM_TLS_KEY=/etc/strongroom/tls/privkey.pem
#STRONGROOM_BACKUP_TO=/mnt/backup/strongroom
"""


def adopt_environment() -> None:
    """Have this process read the service's settings, and none of its caller's."""
    for name in [name for name in os.environ if name.startswith(environment.PREFIX)]:
        del os.environ[name]
    os.environ.update(layout.VARIABLES)
    if not os.path.lexists(layout.SETTINGS):
        del os.environ[environment.SETTINGS_FILE]
    environment.prepare(VARIABLES)
    if os.environ.setdefault("STRONGROOM_MASTER_KEY_FILE", key := str(layout.MASTER_KEY)) != key:
        raise StartError(
            f"The service's master key is always {key}. Move the key there, and remove "
            f"STRONGROOM_MASTER_KEY_FILE from {layout.SETTINGS}."
        )


def require_root() -> None:
    if os.geteuid():
        raise StartError("This needs root. Put sudo before the command.")


def install(settings: Settings) -> bool:
    """Can be run again. Returns whether the service runs, which it doesn't without systemd."""
    text = unit.render(settings)
    _require_systemd()
    _require_visible(settings)
    _system("systemd-sysusers", "--inline", f'u {layout.USER} - "Strongroom" {layout.DATA}')
    _make_places(settings)
    if _as_the_user("service", "check-start"):
        raise StartError(f"The service is as it was. Its settings are in {layout.SETTINGS}.")
    _write(layout.UNIT, text, 0o644)
    _system("systemctl", "enable", "--quiet", layout.UNIT.name)
    if not Path("/run/systemd/system").is_dir():
        return False
    _system("systemctl", "daemon-reload")
    _system("systemctl", "restart", layout.UNIT.name)
    return True


def run(arguments: list[str]) -> NoReturn:
    """Become the service's user, and then the command."""
    user = _user()
    os.initgroups(user.pw_name, user.pw_gid)
    os.setgid(user.pw_gid)
    os.setuid(user.pw_uid)
    os.execve(unit.program()[0], [*unit.program(), *arguments], _variables())


def _user() -> pwd.struct_passwd:
    try:
        return pwd.getpwnam(layout.USER)
    except KeyError:
        raise StartError("There is no service yet. Run: sudo strongroom service install") from None


def _variables() -> dict[str, str]:
    kept = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    ours = {"HOME": str(layout.DATA), "STRONGROOM_MASTER_KEY_FILE": str(layout.MASTER_KEY)}
    return kept | layout.VARIABLES | ours


def _as_the_user(*arguments: str) -> int:
    user, command = _user(), [*unit.program(), *arguments]
    groups = os.getgrouplist(user.pw_name, user.pw_gid)
    try:
        return subprocess.call(
            command,
            env=_variables(),
            cwd="/",
            user=user.pw_uid,
            group=user.pw_gid,
            extra_groups=groups,
        )
    except PermissionError:
        raise StartError(
            f"The user {layout.USER} may not run {command[0]}. Install with `sudo make install`."
        ) from None


def _require_systemd() -> None:
    if not shutil.which("systemctl"):
        raise StartError("This machine has no systemd. Have its own init run `strongroom serve`.")
    if int(_system("systemctl", "--version").split()[1]) < _OLDEST_SYSTEMD:
        raise StartError(f"The service needs systemd {_OLDEST_SYSTEMD} or later.")


def _require_visible(settings: Settings) -> None:
    for path in (Path(unit.program()[0]), Path(__file__)):
        unit.require_visible(path, "Install Strongroom with `sudo make install`, and use that.")
    for name, value in (*settings, ("backup_to", unit.backup_folder(settings))):
        if isinstance(value, Path):
            unit.require_visible(value, f"Choose another place for STRONGROOM_{name.upper()}.")


def _make_places(settings: Settings) -> None:
    """The key's folder is the user's, so that its commands can change the key."""
    from app.store import places

    user, backups = _user(), unit.backup_folder(settings)
    for folder in (layout.CONFIG, layout.CONFIG / "tls", layout.CONFIG / "secrets"):
        folder.mkdir(exist_ok=True)
        _give(folder, 0, user.pw_gid, 0o750)
    if not layout.SETTINGS.exists():
        _write(layout.SETTINGS, _FIRST_SETTINGS, 0o640)
    _give(layout.SETTINGS, 0, user.pw_gid, 0o640)
    for folder in filter(None, (layout.KEYS, layout.CACHE, settings.data, backups)):
        if not folder.exists() or (folder.stat().st_uid == 0 and not any(folder.iterdir())):
            if not folder.exists():
                places.require_mounted(folder)
            if not folder.parent.is_dir():
                raise StartError(f"There is no folder {folder.parent}. Make it, or mount its disk.")
            durable.make_folder(folder)
            with contextlib.suppress(PermissionError):  # Some mounts give all files one owner.
                _give(folder, user.pw_uid, user.pw_gid, 0o700)
    _give(layout.KEYS, user.pw_uid, user.pw_gid, 0o700)


def _give(path: Path, owner: int, group: int, mode: int) -> None:
    os.chown(path, owner, group)
    path.chmod(mode)


def _write(path: Path, text: str, mode: int) -> None:
    with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=".", delete=False) as draft:
        draft.write(text)
        draft.flush()
        os.fchmod(draft.fileno(), mode)
        durable.sync(draft.fileno())
    Path(draft.name).replace(path)
    durable.sync_folder(path.parent)


def _system(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise StartError(f"{' '.join(command[:2])} failed. {done.stderr.strip()}")
    return done.stdout
