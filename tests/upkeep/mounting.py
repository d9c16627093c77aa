"""Real mounts for the tests, in a namespace of their own that ends with its test."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from app.vault import mounts
from tests.support import program


class Namespace:
    """The site's commands and servers see these mounts, and nothing else does."""

    def __init__(self, site, holder):
        self._enter = [
            program("nsenter"),
            f"--target={holder.pid}",
            "--mount",
            f"--wd={Path.cwd()}",
        ]
        if os.geteuid():
            self._enter += ["--user", "--preserve-credentials"]
        self._site = site
        site.launcher = [*self._enter, sys.executable, "-m", "app"]

    def run(self, *command):
        subprocess.run([*self._enter, *map(str, command)], check=True)

    def bind(self, volume, point):
        for folder in (volume, point):
            folder.mkdir(parents=True, exist_ok=True)
        self.run("mount", "--bind", volume, point)

    def tmpfs(self, point):
        point.mkdir(parents=True, exist_ok=True)
        self.run("mount", "-t", "tmpfs", "tmpfs", point)

    def layer(self, point):
        """An overlay, as a container's root is. Its own folders lie in memory."""
        self.tmpfs(parts := self._site.folder / f"{point.name} layer")
        self.run("mkdir", "-p", point, *(parts / name for name in ("lower", "upper", "work")))
        options = ",".join(f"{name}dir={parts / name}" for name in ("lower", "upper", "work"))
        self.run("mount", "-t", "overlay", "overlay", "-o", options, point)

    def require_lasting_folder(self):
        if mounts.of(self._site.folder).lifetime != mounts.Lifetime.DISK:
            pytest.skip("The tests' folder is not on a disk.")

    def unmount(self, point):
        self.run("umount", "--lazy", point)


@contextlib.contextmanager
def namespace(site):
    command = [program("unshare"), "--mount", *["--map-root-user"] * bool(os.geteuid()), "cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as cat:
        with contextlib.suppress(BrokenPipeError):
            cat.stdin.write(b"\n")
        if not cat.stdout.readline():
            pytest.skip("This user may not make a mount namespace.")
        try:
            yield Namespace(site, cat)
        finally:
            site.stop()
