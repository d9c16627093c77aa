"""Runs the manual's commands, each section after the disaster that it is for."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests import parts
from tests.site import PASSWORD, flip_byte
from tests.support import F, noise
from tests.upkeep.support import files_in, files_of, lose_catalogue, lose_everything

PAGE = Path(__file__).parents[2] / "docs/operating/recovery.md"


@pytest.mark.once
def test_the_manuals_commands_work(site):
    sections = re.split(r"^#+ (.*)\n", PAGE.read_text(), flags=re.MULTILINE)[1:]
    waiting = {
        title: "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines()
        for title, text in zip(sections[::2], sections[1::2], strict=True)
    }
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
    follow("Install")
    api = site.start().client(site.succeed("token", "create", "ann").stdout.strip())
    files = {"d/large": noise(3 * F), "later": b"later"}
    large = api.store("d/large", files["d/large"])
    site.stop()
    shutil.copy(catalogue, old_copy)
    site.start()
    api.store("later", files["later"])
    follow("Back up")
    follow("Scrub and snapshots")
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
    follow("More than one machine")
    shutil.rmtree(site.data)
    check()
    assert not any(waiting.values())
