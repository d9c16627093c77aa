"""What `docker-compose config` makes of the shipped files."""

import json
import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]

Config = dict[str, Any]


def resolve(
    program: str, folder: Path, overrides: Sequence[str], settings: Mapping[str, str]
) -> Config:
    """Work on a copy in `folder`, with `settings` as its .env: the clone may have its own."""
    shutil.copy(ROOT / "docker-compose.yml", folder)
    shutil.copytree(ROOT / "deploy", folder / "deploy", dirs_exist_ok=True)
    files = ["docker-compose.yml", *(f"deploy/{name}.yml" for name in overrides)]
    if overrides or settings:
        lines = {"COMPOSE_FILE": ":".join(files), **settings}
        (folder / ".env").write_text("".join(f"{name}={lines[name]}\n" for name in lines))
    done = subprocess.run(
        [program, "config", "--format", "json"],
        cwd=folder,
        env={"PATH": os.environ["PATH"], "HOME": str(folder)},
        capture_output=True,
        text=True,
    )
    if done.returncode or done.stderr:  # A warning, such as of an unset variable, counts too.
        raise ValueError(done.stderr)
    config: Config = json.loads(done.stdout.replace("$$", "$"))
    return config
