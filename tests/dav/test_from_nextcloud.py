"""Runs the commands of the page on moving from Nextcloud. A second server stands in for that."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.service.client_support import write_tree
from tests.service.signing_in import session_of
from tests.site import PASSWORD
from tests.support import F, noise, program
from tests.upkeep.support import files_of

pytestmark = pytest.mark.once

PAGE = Path(__file__).parents[2] / "docs/operating/from-nextcloud.md"
THEN = "2019-05-17T09:30:00Z"


def test_the_move_runs_as_typed(shared_site, api, site, tmp_path):
    old_url = f"{shared_site.url}/remote.php/dav/files/{api.name}"
    site.start().new_client(admin=True).close()
    text = PAGE.read_text().replace("https://cloud.example.org/remote.php/dav/files/ann", old_url)
    text = text.replace('user=ann pass="$APP', f'user={api.name} pass="$APP')
    text = text.replace("https://files.example.org", site.url).replace("/var/www", str(tmp_path))
    accounts, connect, copy, switch, from_disk = re.findall(r"```sh\n(.*?)```", text, re.DOTALL)
    folders = [Path(sys.executable).parent, Path(program("rclone")).parent, os.environ["PATH"]]
    ours = {name: value for name, value in site.environment().items() if "STRONGROOM_" in name}
    ours |= {"PATH": os.pathsep.join(map(str, folders)), "HOME": str(tmp_path)}
    ours |= {"APP_PASSWORD": api.token}

    def follow(script):
        done = subprocess.run(["bash", "-ec", script], env=ours, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    for path in ("Photos/été #1.jpg", "Notes/gone.md", "Notes/edited.md", "Studio/plan.odt"):
        api.store(path, noise(F + 1, path), modified_at=THEN)
    api.put("folders/Empty")
    printed = follow(f'{accounts}echo "$TOKEN $TEAM_TOKEN"').stdout
    invitation, ours["TOKEN"], ours["TEAM_TOKEN"] = printed.split()
    follow(connect + copy)
    api.delete("files/Notes/gone.md")
    api.store("Notes/edited.md", b"edited")
    assert follow(switch).stderr.count(" 0 differences found") == 2
    write_tree({tmp_path / "nextcloud/data/ann/files/On disk/f": b"x"})
    follow(from_disk)

    with site.client(ours["TOKEN"]) as copier:
        form = {"token": invitation.partition("#")[2], "password": PASSWORD}
        site.client().post("password-links/use", json=form).raise_for_status()
        assert copier.get("account").status_code == 401
    with session_of(site, "ann") as ann:
        expected = files_of(api) | {"On disk/f": b"x"}
        assert ann.fetch("plan.odt", space="Studio") == expected.pop("Studio/plan.odt")
        assert (files_of(ann), ann.names("Empty")) == (expected, [])
        assert ann.get("folders/Photos").json()["items"][0]["modified_at"] == THEN
