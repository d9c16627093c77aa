"""The image's scripts, with the environment that Compose gives them."""

import os
import re
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import program
from tools.image.compose import ROOT, resolve

pytestmark = pytest.mark.once

BIN = ROOT / "deploy/bin"


def configure(folder, overrides, settings):
    """Give what `init` says, and what it writes for Caddy."""
    init = resolve(program("docker-compose"), folder, overrides, settings)["services"]["init"]
    assert "strongroom-configure /usr/local/share/strongroom /shared" in init["command"][-1]
    (shared := folder / "shared").mkdir()
    command = [sys.executable, BIN / "strongroom-configure", ROOT / "deploy", shared]
    done = subprocess.run(
        command, env=init["environment"], capture_output=True, text=True, umask=0o077
    )
    assert {stat.S_IMODE(each.stat().st_mode) for each in shared.iterdir()} <= {0o644}
    return done.stderr if done.returncode else (shared / "caddy.env").read_text()


def url(address):
    return {"STRONGROOM_PUBLIC_URL": address}


@pytest.mark.parametrize(
    ("overrides", "settings", "outcome"),
    [
        (["replicas"], {"STRONGROOM_DRAIN_SECONDS": "2m"}, "SITE=:8000\nGRACE=120s\n"),
        (["tls"], url("HTTPS://Files.example.org/Vault/"), "SITE=https://files.example.org\n"),
        (["tls"], url("https://localhost:8443") | {"HTTPS_PORT": "8443"}, "https://localhost\n"),
        (["tls"], url("https://localhost:8443"), "put HTTPS_PORT=8443 into .env"),
        (["tls"], url("http://localhost"), "must begin with https://"),
        ([], {"STRONGROOM_DRAIN_SECONDS": "soon"}, "STRONGROOM_DRAIN_SECONDS: Write a number"),
        ([], {"STRONGROOM_DATABASE_URL": "postgresql://a:pw@db/x"}, "fix STRONGROOM_DATABASE_URL"),
        (["replicas"], {"STRONGROOM_STORE_URL": "s3://mine"}, "fix STRONGROOM_STORE_URL"),
        ([], {"STRONGROOM_STORE_URL": "s3://mine"}, "SITE=:8000"),
        ([], {"STRONGROOM_BACKUP_TO": "/mnt/backup"}, "with BACKUP_FOLDER"),
    ],
)
def test_init_passes_settings_on_or_names_the_cause(tmp_path, overrides, settings, outcome):
    assert outcome in configure(tmp_path, overrides, settings)


def test_secrets_are_random_private_and_never_replaced(tmp_path):
    def draw(*names):
        script = ROOT / "deploy/bin/strongroom-secrets"
        said = subprocess.check_output([script, *names], cwd=tmp_path, text=True)
        drawn = {path.name: path.read_text().strip() for path in tmp_path.iterdir()}
        assert not any(secret in said for secret in drawn.values())
        return drawn

    first, second = draw("a"), draw("a", "b")
    assert second.keys() == {"a", "b"}
    assert first["a"] == second["a"] != second["b"]
    assert re.fullmatch("[0-9a-f]{64}", second["b"])
    assert stat.S_IMODE((tmp_path / "b").stat().st_mode) == 0o440


def test_the_backup_folder_is_handed_over_once_and_only_when_empty(tmp_path):
    (tmp_path / "chown").write_text('#!/bin/sh\necho "$@"\n')
    (tmp_path / "chown").chmod(0o755)
    (folder := tmp_path / "backup").mkdir()

    def handed_over(name, mounted=folder):
        variables = {"BACKUP_FOLDER": name, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
        command = [BIN / "strongroom-backup-folder", mounted, tmp_path / "seen"]
        return subprocess.check_output(command, env=variables, text=True)

    assert handed_over("", "/dev/null") == ""
    assert handed_over("/mnt/a") == f"10001:10001 {folder}\n"
    assert handed_over("/mnt/a") == ""  # Empty again: its disk is not mounted.
    (folder / "someone's file").touch()
    assert handed_over("/home") == ""


def test_the_entry_point_runs_programs_and_strongrooms_commands(tmp_path):
    def entered(*words):
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        return subprocess.check_output([BIN / "strongroom-entry", *words], env={"PATH": path})

    assert entered("sh", "-c", "echo a  b") == b"a b\n"
    assert entered("--version") == entered("strongroom", "--version")
    assert re.search(rb"strongroom user list", entered("user", "list", "--help"))


def test_a_clone_for_windows_keeps_the_scripts_line_ends(tmp_path):
    scripts = [*(f"deploy/bin/{each.name}" for each in BIN.iterdir()), "deploy/seaweedfs.sh"]
    git = [program("git"), "-C", tmp_path, "-c", "core.autocrlf=true"]
    subprocess.run([*git, "init", "--quiet"], check=True)
    for name in (".gitattributes", *scripts):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes((ROOT / name).read_bytes())
    subprocess.run([*git, "add", "."], check=True)
    subprocess.run([*git, "checkout-index", "--all", "--prefix=clone/"], check=True)
    assert not any(b"\r" in (tmp_path / "clone" / name).read_bytes() for name in scripts)
