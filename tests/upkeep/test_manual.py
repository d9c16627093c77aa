"""Runs the manual's commands: the tutorial, and each recovery after the disaster that it mends."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests import parts
from tests.site import PASSWORD, flip_byte
from tests.support import F, free_port, noise
from tests.upkeep.support import files_in, files_of, lose_catalogue, lose_everything

DOCS = Path(__file__).parents[2] / "docs"


def commands_by_section(*pages):
    text = "".join((DOCS / "operating" / page).read_text() for page in pages).replace("\\\n", "")
    sections = re.split(r"^#+ (.*)\n", text, flags=re.MULTILINE)[1:]
    return {
        title: "".join(re.findall(r"```sh\n(.*?)```", body, re.DOTALL)).splitlines()
        for title, body in zip(sections[::2], sections[1::2], strict=True)
    }


def run_as_typed(text, folder):
    """Run a page's commands in one shell, and check that they print what it shows."""
    script = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    shown = re.findall(r"```text\n(.*?)```", text, re.DOTALL)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    result = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", f"trap 'kill $(jobs -p) || :' EXIT\n{script}"],
        cwd=folder,
        env={"PATH": path, "HOME": str(folder)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )

    assert result.returncode == 0, result.stdout
    assert shown
    assert re.search(".*".join(map(re.escape, shown)), result.stdout, re.DOTALL), result.stdout
    return result.stdout


@pytest.mark.once
def test_the_tutorial_runs_as_typed_and_prints_what_it_shows(tmp_path):
    text = (DOCS / "using" / "tutorial.md").read_text()
    run_as_typed(text.replace("8417", str(free_port())), tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.once
def test_the_restore_drill_runs_as_typed_and_leaves_the_backup_alone(site):
    places = {
        "/mnt/backup": (backup := site.folder / "backup"),
        "/media/usb/strongroom.key": (key := site.folder / "usb" / "strongroom.key"),
        "/var/tmp/drill": site.folder / "drill",
        "8418": free_port(),
    }
    site.succeed("user", "add", "ann", "--password-stdin", stdin=PASSWORD)
    with site.start().client(site.succeed("token", "create", "ann").stdout.strip()) as api:
        api.store("Photos/lake.jpg", noise(2 * F))
    site.succeed("key", "export", key)
    site.succeed("backup", backup)
    before, text = files_in(backup), (DOCS / "operating" / "restore-drill.md").read_text()
    text = re.sub("|".join(places), lambda found: str(places[found[0]]), text)

    assert "\nlake.jpg\n" in run_as_typed(text, site.folder)

    assert (files_in(backup), list(site.folder.glob("drill*"))) == (before, [])


@pytest.mark.once
def test_the_operators_commands_work(site):
    first_steps = "Make the store and save its key"
    waiting = commands_by_section("backups.md", "scrub.md", "recovery.md", "postgresql-and-s3.md")
    waiting[first_steps] = commands_by_section("install.md")[first_steps]
    site.data = site.folder / "var/lib/strongroom"
    catalogue, old_copy = site.data / "catalogue.sqlite3", site.folder / "old catalogue"

    def follow(title):
        for line in waiting.pop(title):
            name, *words = (f"{site.folder}{w}" if w[0] == "/" else w for w in shlex.split(line))
            if name == "strongroom":
                site.succeed(*words, stdin=PASSWORD)
            else:
                subprocess.run([name, *words], check=True)

    def check():
        site.start()
        assert files_of(api) == files
        site.stop()

    (site.folder / "mnt").mkdir()
    follow(first_steps)
    api = site.start().client(site.succeed("token", "create", "ann").stdout.strip())
    files = {"Photos/large": noise(3 * F), "later": b"later"}
    large = api.store("Photos/large", files["Photos/large"])
    site.stop()
    shutil.copy(catalogue, old_copy)
    site.start()
    api.store("later", files["later"])
    follow("Back up by command")
    follow("Check and prune old runs")
    follow("Check the store for damage")
    flip_byte(site.blob_of(large), 999)
    follow("Some files are damaged")
    lose_catalogue(site)
    follow("The catalogue is lost")
    check()
    shutil.copy(old_copy, catalogue)
    follow("The catalogue is an old copy")
    check()
    shutil.rmtree(site.data / "store" / "rings")
    follow("The key ring is lost")
    check()
    lose_everything(site)
    site.key.unlink()
    follow("Everything is lost")
    follow("The master key's source is lost")
    site.key = site.folder / "etc/strongroom/new.key"
    check()
    follow("Only the files are wanted")
    assert files_in(site.folder / "srv/out/homes/ann") == files
    site.settings |= parts.postgres().settings() | parts.s3().settings()
    follow("Move an existing installation")
    shutil.rmtree(site.data)
    check()
    site.start()
    for route in ("folders/Photos", "trash"):
        api.delete(route).raise_for_status()
    follow("A folder was deleted for good")
    assert files_of(api) == files
    assert not any(waiting.values())
