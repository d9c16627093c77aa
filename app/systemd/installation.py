"""Installs the service, and runs commands as it. Both need root."""

import contextlib
import os
import pwd
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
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
_PATHS = re.compile(r"_(FILE|DATA|BACKUP_TO|TLS_CERT|TLS_KEY)$")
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
    os.environ.update(_places())
    environment.prepare(VARIABLES)
    require_full_paths(os.environ)
    if os.environ.setdefault("STRONGROOM_MASTER_KEY_FILE", key := str(layout.MASTER_KEY)) != key:
        raise StartError(
            f"The service's master key is always {key}. Move the key there, and remove "
            f"STRONGROOM_MASTER_KEY_FILE from {layout.SETTINGS}."
        )


def require_full_paths(variables: Mapping[str, str]) -> None:
    """Root, the server and each command would take any other path for a different place."""
    for name in filter(_PATHS.search, VARIABLES):
        if not variables.get(name, "/").lower().startswith(("/", "s3://")):
            raise StartError(f"{name}: The service needs a full path, which begins with /.")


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
    home = {"HOME": str(layout.DATA), "PYTHONNOUSERSITE": "1"}  # The server can write there.
    return kept | home | _places() | {"STRONGROOM_MASTER_KEY_FILE": str(layout.MASTER_KEY)}


def _places() -> dict[str, str]:
    """Before the first `install` there may be no settings, as when a backup is restored."""
    variables = dict(layout.VARIABLES)
    if not os.path.lexists(layout.SETTINGS):
        del variables[environment.SETTINGS_FILE]
    return variables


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
    user, backups = _user(), unit.backup_folder(settings)
    for folder in (layout.CONFIG, layout.CONFIG / "tls", layout.CONFIG / "secrets"):
        folder.mkdir(exist_ok=True)
        _give(folder, 0, user.pw_gid, 0o750)
    if not layout.SETTINGS.exists():
        _write(layout.SETTINGS, _FIRST_SETTINGS, 0o640)
    _give(layout.SETTINGS, 0, user.pw_gid, 0o640)
    for folder in filter(None, (layout.KEYS, layout.CACHE, settings.data, backups)):
        hand_over(folder, user)
    _give(layout.KEYS, user.pw_uid, user.pw_gid, 0o700)


def hand_over(folder: Path, user: pwd.struct_passwd) -> None:
    """Give the user a folder that is new or unused.

    Root stays out of the user's own folders, where a link might lead it to any folder of its own.
    """
    above = (*folder.parents, *folder.resolve().parents)
    if folder.is_symlink() or any(_owner(each) == user.pw_uid for each in above):
        return
    if _owner(folder) in (None, 0) and _is_unused(folder):
        _make(folder)
        with contextlib.suppress(PermissionError):  # Some mounts give all files one owner.
            _give(folder, user.pw_uid, user.pw_gid, 0o700)


def require_writable(settings: Settings) -> None:
    """The service's user runs this. Otherwise the server would start, and each backup fail."""
    for folder in filter(None, (settings.data, unit.backup_folder(settings))):
        _make(folder)
        for each in (folder, folder / "store"):
            if os.path.lexists(each) and not os.access(each, os.R_OK | os.W_OK | os.X_OK):
                raise StartError(
                    f"The user {layout.USER} can't write to {each}. Choose a new folder. Or, if "
                    "this one holds only Strongroom's files, and its disk is writable, run: "
                    f"sudo chown -R {layout.USER}: {shlex.quote(str(folder.resolve()))}"
                )


def _owner(path: Path) -> int | None:
    return path.lstat().st_uid if os.path.lexists(path) else None


def _is_unused(folder: Path) -> bool:
    return not folder.exists() or all(each.name == "lost+found" for each in folder.iterdir())


def _make(folder: Path) -> None:
    from app.store import places

    if not folder.exists():
        places.require_mounted(folder)
        if not folder.parent.is_dir():
            raise StartError(f"There is no folder {folder.parent}. Make it, or mount its disk.")
        durable.make_folder(folder)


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
