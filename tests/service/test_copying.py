"""A folder's copy is whole, or absent."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import update

from app.db.schema import nodes
from app.fs.copy import ITEMS_A_COMMIT
from tests import crowd
from tests.site import flip_byte, problem
from tests.support import F, eventually, noise

COUNT = ITEMS_A_COMMIT + 5


def copy(api, source, target, **more):
    return api.post("copy", json={"from": source, "to": target, **more})


def add_damaged(site, api, path):
    flip_byte(site.blob_of(api.store(path, noise(5 * F))), -99)


def test_a_copy_that_fails_leaves_nothing_and_merges_nothing(site):
    api = site.start().new_client()
    api.store("d/a", b"new")
    api.put("folders/d/empty")
    api.store("e/a", b"old")
    add_damaged(site, api, "d/z")
    used, objects = api.used(), site.objects()
    for target in ("fresh/copy", "e"):
        assert problem(copy(api, "d", target, overwrite=True)) == (500, "data_damaged")
    assert (api.names(), api.names("e"), api.fetch("e/a")) == (["d", "e"], ["a"], b"old")
    assert (api.used(), site.objects()) == (used, objects)


@pytest.mark.parametrize(("ours", "theirs"), [("z", "z/inner"), ("z/inner", "z")])
def test_a_merge_that_meets_a_file_for_a_folder_changes_nothing(api, ours, theirs):
    for path in ("d/a", f"d/{ours}", f"e/{theirs}"):
        api.store(path)
    assert problem(copy(api, "d", "e", overwrite=True)) == (409, "conflict")
    assert api.names("e") == ["z"]


def test_a_copy_is_whole_though_its_source_is_renamed_meanwhile(site):
    api = site.start().new_client()
    made = crowd.fill(site, api, "d", 200)
    with ThreadPoolExecutor(1) as pool:
        copying = pool.submit(copy, api, "d", "e")
        eventually(lambda: len(site.objects("manifests")) > 200)
        api.move("d", "renamed").raise_for_status()
        copying.result().raise_for_status()
    assert [f"d/{name}" for name in api.names("e")] == made


def test_a_copy_of_several_commits_has_its_name_only_when_whole(shared_site, api):
    made = crowd.fill(shared_site, api, "d", COUNT)
    assert copy(api, "d", "x/whole").json()["name"] == "whole"
    assert [api.fetch(f"x/whole/{path[2:]}") for path in made] == [*map(crowd.content, made)]

    add_damaged(shared_site, api, "d/z")
    assert problem(copy(api, "d", "x/broken")) == (500, "data_damaged")
    assert api.names("x") == ["whole"]
    assert api.get("trash").json()["items"] == []

    merge = copy(api, "d", "x/whole", overwrite=True)
    assert problem(merge) == (500, "data_damaged")
    assert f"of {COUNT + 1} items were merged" in merge.json()["detail"]


def test_a_copy_ends_with_its_token(site):
    api = site.start().new_client()
    crowd.fill(site, api, "d", 1000)
    token = api.post("tokens", json={}).json()
    with ThreadPoolExecutor(1) as pool:
        copying = pool.submit(copy, site.client(token["token"]), "d", "e")
        eventually(lambda: len(site.objects("manifests")) > 1000)
        api.delete(f"tokens/{token['id']}").raise_for_status()
        assert problem(copying.result()) == (401, "unauthenticated")
    assert api.names() == ["d"]


def test_a_file_that_the_catalogue_has_in_the_wrong_folder_is_not_copied(site):
    api, other = site.start().new_client(), site.new_client()
    folder = bytes.fromhex(api.put("folders/d").json()["id"])
    theirs = nodes.c.id == bytes.fromhex(other.store("secret")["id"])
    with site.open_store() as store:
        misplace = update(nodes).where(theirs).values(parent_id=folder)
        store.catalogue.write_now(lambda db: db.execute(misplace))
    assert problem(copy(api, "d", "e")) == (500, "data_damaged")
    assert api.names() == ["d"]
