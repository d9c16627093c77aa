"""Images' file systems: our own from buildah, and stand-ins for those that can't be pulled."""

import json
import shutil
import signal
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

_POSTGRES_DATA = "var/lib/postgresql/data"


@dataclass(frozen=True)
class Image:
    root: Path
    environment: dict[str, str]
    command: list[str] = field(default_factory=list)
    entry_point: list[str] = field(default_factory=list)
    stop_signal: int = signal.SIGTERM


def run(*command: object) -> str:
    return subprocess.run(
        [str(word) for word in command], check=True, stdout=subprocess.PIPE, text=True
    ).stdout.strip()


def bind(source: Path, target: Path, *, read_only: bool = True) -> None:
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.mkdir() if source.is_dir() else target.touch()
    run("mount", "--bind", "-o", "ro" if read_only else "rw", source, target)


def built(container: str) -> Image:
    """From a working container of buildah's."""
    config = json.loads(run("buildah", "inspect", container))["Docker"]["config"]
    environment = dict(pair.split("=", 1) for pair in config["Env"])
    root = Path(run("buildah", "mount", container))
    return Image(root, environment, config["Cmd"], config["Entrypoint"])


def stand_in(name: str, root: Path) -> Image:
    """This machine's own PostgreSQL, Caddy or SeaweedFS, started as the image would start it."""
    for top in ("bin", "lib", "lib64", "sbin", "usr", "etc/alternatives", "etc/ld.so.cache"):
        if (Path("/") / top).exists():
            bind(Path("/") / top, root / top)
    environment = {"PATH": "/program/bin:/usr/bin:/bin"}

    if name.startswith("postgres:"):
        bind(_postgres(), root / _postgres().relative_to("/"))
        environment = {"PATH": f"{_postgres()}/bin:/usr/bin:/bin", "PGHOST": "/run/postgresql"}
        bind(Path(__file__).with_name("postgres.sh"), root / "postgres.sh")
        (root / "etc/passwd").write_text("postgres:x:999:999::/tmp:/bin/sh\n")
        run("install", "-d", "-o", 999, "-g", 999, "-m", 700, root / _POSTGRES_DATA)
        return Image(root, environment, ["postgres"], ["sh", "/postgres.sh"], signal.SIGINT)

    program = "caddy" if name.startswith("caddy:") else "weed"
    bind(Path(find(program)), root / "program/bin" / program)
    return Image(root, environment)


def find(program: str) -> str:
    if not (found := shutil.which(program)):
        raise SystemExit(f"The check needs the program {program}.")
    return found


def _postgres() -> Path:
    """The folder that holds its bin. Debian keeps that off the PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return Path(shutil.which("initdb") or (debian[-1] if debian else find("initdb"))).parents[1]
