"""What the tests of the frozen stores share."""

import hashlib
import json
import shutil
from pathlib import Path

from tests.upkeep.support import files_in

FIXTURES = Path(__file__).parent / "fixtures"
FOR_EVER = dict.fromkeys(("audit_days", "change_days", "s3_undo_days"), 1_000_000)
"""Settings under which nothing in a frozen store ages."""


class Frozen:
    def __init__(self, name):
        self.folder = FIXTURES / name
        self.expected = json.loads((self.folder / "expected.json").read_text("utf-8"))

    def thawed(self, site, part="data"):
        shutil.copytree(self.folder / part, site.data)
        return self.keyed(site)

    def keyed(self, site):
        site.key.parent.mkdir(exist_ok=True)
        shutil.copy(self.folder / "master.key", site.key)
        site.settings |= FOR_EVER
        return site


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def digests(files):
    return {path: sha256(content) for path, content in files.items()}


def current(files):
    return {path: versions[0] for path, versions in files.items()}


def served(api, space, folder=""):
    """The digests of every version of every file, the current one first."""
    found = {}
    for item in api.get(f"folders/{folder}", params=space).raise_for_status().json()["items"]:
        path = f"{folder}/{item['name']}".lstrip("/")
        if item["type"] == "folder":
            found |= served(api, space, path)
        else:
            versions = api.get(f"versions/{path}", params=space).json()["items"]
            found[path] = [sha256(api.fetch(path, version=v["version"], **space)) for v in versions]
    return found


def discard(api, path):
    file_id = api.patch(f"files/{path}", json={"modified_at": "2020-01-01T00:00:00Z"}).json()["id"]
    api.delete(f"files/{path}").raise_for_status()
    api.delete(f"trash/{file_id}").raise_for_status()


def recovered(site, out, more_tops=None, **settings):
    site.succeed("recover", out, **settings)
    found = digests(files_in(out))
    tops = {"home": "homes/ann/", "team": "teams/Crew/"} | (more_tops or {})
    return found, {
        name: {path.removeprefix(top): found[path] for path in found if path.startswith(top)}
        for name, top in tops.items()
    }
