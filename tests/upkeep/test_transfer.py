"""`strongroom transfer`."""

import shutil

import pytest

from tests import parts
from tests.support import F, noise
from tests.upkeep.conftest import FILES
from tests.upkeep.support import append, begin_upload, files_of

pytestmark = pytest.mark.once


def test_one_command_moves_to_postgres_and_s3(site, filled):
    api, content = filled, noise(20 << 20)
    api.store("large", content)
    api.put(f"folders/{'d/' * 30}d")  # Some of these rows come before their parents.
    link = api.post("shares", json={"path": "exact"}).json()["download_url"]
    upload = begin_upload(api, "resumed", 2 * F)
    append(api, upload, 0, content[:F]).raise_for_status()
    shared = parts.postgres().settings() | parts.s3().settings()
    assert "Stop its servers" in site.run("transfer", **shared).stderr
    site.stop()
    assert "Nothing is left to move" in site.run("transfer").stderr
    assert "strongroom transfer" in site.run("serve", "--port", "0", **shared).stderr

    assert site.run("transfer", die_at=3, **shared).returncode < 0
    assert site.run("serve", "--port", "0", **shared).returncode == 1
    site.succeed("transfer", **shared)
    assert "has moved" in site.run("serve", "--port", "0").stderr
    shutil.rmtree(site.data)
    site.settings |= shared
    site.start()
    append(api, upload, F, content[F : 2 * F]).raise_for_status()
    assert files_of(api) == FILES | {"large": content, "resumed": content[: 2 * F]}
    assert api.get(link).content == FILES["exact"]
    assert site.succeed("scrub").stdout == ""


@pytest.mark.parametrize("order", [(parts.postgres, parts.s3), (parts.s3, parts.postgres)])
def test_the_two_may_move_one_at_a_time(site, filled, order):
    expected = dict(FILES)
    for number, part in enumerate(order):
        site.stop()
        site.settings |= part().settings()
        site.succeed("transfer")
        site.start()
        filled.store(str(number), expected.setdefault(str(number), noise(2 * F, number)))
        assert files_of(filled) == expected


def test_another_installation_is_not_overwritten(site, filled):
    site.stop()
    shared = parts.postgres().settings() | parts.s3().settings()
    other = {"data": site.folder / "other"} | shared
    site.succeed("user", "add", "ann", "--password-stdin", stdin="a password", **other)
    assert "already" in site.run("transfer", **shared).stderr
    assert "another store" in site.run("transfer", **shared | {"database_url": ""}).stderr
    assert "ann" in site.succeed("user", "list", **other).stdout
    site.start()
    assert files_of(filled) == FILES


def test_a_store_that_began_on_postgres_moves_to_s3(site):
    site.settings |= parts.postgres().settings()
    with site.start().new_client() as api:
        api.store("f")
        site.stop()
        site.settings |= parts.s3().settings()
        site.succeed("transfer")
        site.start()
        assert files_of(api) == {"f": b"x"}


def test_a_transfer_that_dies_at_its_last_step_can_be_run_again(site, filled):
    site.stop()
    site.settings |= parts.postgres().settings()
    assert site.run("transfer", die_at=1).returncode < 0
    assert "has moved" in site.run("user", "list", database_url="").stderr
    site.succeed("transfer")
    site.start()
    assert files_of(filled) == FILES
