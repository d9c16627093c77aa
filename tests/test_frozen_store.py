"""A store written in format 1, which every later release must open whole. Never change it."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from tests import independent_reader

FIXTURE = Path(__file__).parent / "fixtures" / "format-1"
EXPECTED = json.loads((FIXTURE / "expected.json").read_text())


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@pytest.fixture
def frozen(site):
    shutil.copytree(FIXTURE / "data", site.data)
    site.key = FIXTURE / "master.key"
    return site


def test_the_service_opens_it(frozen):
    with frozen.start().client(EXPECTED["token"]) as api:
        assert api.post("session", json=EXPECTED["account"]).status_code == 201
        [trashed] = api.get("trash").json()["items"]
        api.post(f"trash/{trashed['id']}/restore").raise_for_status()
        for path, digests in (EXPECTED["files"] | EXPECTED["trash"]).items():
            folder, _, name = path.rpartition("/")
            assert name in api.names(folder)
            versions = [each["version"] for each in api.get(f"versions/{path}").json()["items"]]
            assert [sha256(api.fetch(path, version=each)) for each in versions] == digests
        assert api.put_file(path, b"and it takes new versions").status_code == 200


def test_the_specification_opens_it(frozen):
    files = independent_reader.Store(frozen.data, frozen.key).files_of(EXPECTED["account"]["name"])
    assert {path: sha256(content) for path, content in files.items()} == {
        path: digests[0] for path, digests in EXPECTED["files"].items()
    }
