"""The unit's text. It opens to the server only what the settings need."""

import importlib.util
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from app.runtime.errors import StartError
from app.runtime.settings import Settings, split_ports
from app.systemd import layout

_CREDENTIAL = "keys"
_SECONDS_TO_CLOSE = 15
_HIDDEN = tuple(map(Path, ("/home", "/root", "/run/user", "/tmp", "/var/tmp")))

_TEXT = """\
# `strongroom service install` writes this file from {settings}.
# Put changes of your own into a drop-in, with `systemctl edit strongroom`.

[Unit]
Description=Strongroom, an encrypted file store
Wants=network-online.target
After=network-online.target time-sync.target postgresql.service
RequiresMountsFor={data}

[Service]
Type=notify
ExecStart={program} serve
SyslogIdentifier=strongroom
User={user}
Group={user}
{variables}
Restart=on-failure
RestartSec=5
# A start may migrate the catalogue first.
TimeoutStartSec=1h
# The first process stops the workers, and transfers get time to finish.
KillMode=mixed
TimeoutStopSec={stop}
# A thumbnail's decoder is the first to go when memory runs out. The server goes on.
OOMPolicy=continue
LimitNOFILE=65536

# The server gets a copy of the key in memory. It can neither see nor change the key's own file.
LoadCredential={credential}:{keys}
Environment=STRONGROOM_MASTER_KEY_FILE=%d/{credential}_{key}
InaccessiblePaths={keys}
# Keys and plaintext reach no disk.
LimitCORE=0
MemorySwapMax=0

StateDirectory=strongroom
StateDirectoryMode=0700
CacheDirectory=strongroom
CacheDirectoryMode=0700
UMask=0077
ProtectSystem=strict
ProtectHome=yes
PrivateTmp=yes
{access}
NoNewPrivileges=yes
LockPersonality=yes
PrivateIPC=yes
ProtectClock=yes
ProtectControlGroups=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
ProtectProc=invisible
RemoveIPC=yes
RestrictAddressFamilies=AF_INET AF_INET6 AF_UNIX
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
SystemCallArchitectures=native
# A thumbnail's decoder confines itself further, with seccomp.
SystemCallFilter=@system-service seccomp
SystemCallFilter=~@privileged
SystemCallErrorNumber=EPERM

[Install]
WantedBy=multi-user.target
"""


def program() -> list[str]:
    """-P keeps the current folder out of Python's path."""
    return [sys.executable, "-P", "-m", "app"]


def render(settings: Settings) -> str:
    return _TEXT.format(
        settings=layout.SETTINGS,
        data=_word(settings.data),
        program=" ".join(map(_word, program())),
        user=layout.USER,
        variables="\n".join(f"Environment={k}={v}" for k, v in layout.VARIABLES.items()),
        stop=settings.stop_delay + settings.drain_seconds + _SECONDS_TO_CLOSE,
        credential=_CREDENTIAL,
        keys=layout.KEYS,
        key=layout.MASTER_KEY.name,
        access="\n".join(_access(settings)),
    )


def backup_folder(settings: Settings) -> Path | None:
    place = settings.backup_to
    return Path(place) if place and not place.startswith("s3://") else None


def require_visible(path: Path, advice: str) -> None:
    for hidden in _HIDDEN:
        if path.is_relative_to(hidden) or path.resolve().is_relative_to(hidden):
            raise StartError(f"The service can't see {hidden}, and so not {path}. {advice}")


def _access(settings: Settings) -> Iterator[str]:
    if settings.data != layout.DATA:
        yield f"ReadWritePaths={_word(settings.data)}"
    if backups := backup_folder(settings):
        yield f"ReadWritePaths={_word(f'-{backups}')}"  # Without its disk, only backups fail.
    capability = "CAP_NET_BIND_SERVICE" * (0 < settings.port < 1024)
    yield f"AmbientCapabilities={capability}"
    yield f"CapabilityBoundingSet={capability}"
    has_board = any(port.startswith("/") for port in split_ports(settings.fpga))
    has_gpu = importlib.util.find_spec("cupy") is not None
    yield "DevicePolicy=closed" if has_board or has_gpu else "PrivateDevices=yes"
    if has_board:
        yield "SupplementaryGroups=dialout"
        yield from (f"DeviceAllow=char-{kind} rw" for kind in ("ttyUSB", "ttyACM"))
    if has_gpu:
        yield "DeviceAllow=char-nvidia* rw"


def _word(value: str | Path) -> str:
    """Each of systemd's settings has its own escapes. All take quotes, and %% for a percent."""
    text = str(value)
    if re.search(r"""["'\\$]""", text) or not text.isprintable():
        raise StartError(
            f"A unit can't name {text!r}. Choose a path with no quotation mark, backslash or $."
        )
    text = text.replace("%", "%%")
    return f'"{text}"' if " " in text else text
