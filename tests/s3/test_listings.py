"""Listings, against a sorted list of the keys."""

import itertools
import random

import pytest

from tests import crowd
from tests.s3.support import BUCKET, error, refused

OPERATIONS = ("list_objects", "list_objects_v2", "list_object_versions")
# Some sort before a slash and some after it. The last two change places in UTF-16.
NAMES = ["a", "a b", "a-", "a.b", "a0", "ab", "B", "+", "%2F", "e\u0301", "\uff5e", "\U0001f600"]


def expected(keys, prefix="", delimiter="", after=""):
    found = set()
    for key in keys:
        if key.startswith(prefix):
            rest, mark, _ = key[len(prefix) :].partition(delimiter or "\0")
            found.add(prefix + rest + mark)
    return sorted((each for each in found if each > after), key=str.encode)


def test_any_prefix_delimiter_and_page_size(s3):
    chance, keys = random.Random(1), {"a/", "a/a/"}
    while len(keys) < 45:
        key = "/".join(chance.choices(NAMES[: chance.choice([3, 12])], k=chance.randint(1, 3)))
        if not any(each.startswith(f"{key}/") or key.startswith(f"{each}/") for each in keys):
            keys.add(key)
    for key in keys:
        s3.put(key, b"")
    for operation in OPERATIONS:
        assert s3.keys(operation, 7) == expected(keys)
    pieces = sorted({key[:length] for key in keys for length in range(len(key) + 1)})
    for operation, delimiter in itertools.product(OPERATIONS, ["", "/", "a", "a/", " b"]):
        for prefix in ("", "a", "a/", chance.choice(pieces), "a//"):
            listed = s3.keys(operation, 9, Prefix=prefix, Delimiter=delimiter)
            assert listed == expected(keys, prefix, delimiter), (operation, prefix, delimiter)
    for after in chance.sample(pieces, 20):
        assert s3.keys(StartAfter=after) == expected(keys, after=after)


def test_a_large_folder_is_listed_rightly_as_it_changes(shared_site, s3):
    made = crowd.fill(shared_site, s3.api, f"{BUCKET}/d", 1100)
    keys = {path.removeprefix(f"{BUCKET}/") for path in made}
    assert s3.keys() == sorted(keys)
    s3.put("d/file-000500.new")
    s3.delete("d/file-000001.txt")
    s3.api.move(f"{BUCKET}/d/file-000002.txt", f"{BUCKET}/d/renamed").raise_for_status()
    s3.api.store("outside/inner")
    s3.api.move("outside", f"{BUCKET}/d/file-000003").raise_for_status()
    keys -= {"d/file-000001.txt", "d/file-000002.txt"}
    keys |= {"d/file-000500.new", "d/renamed", "d/file-000003/inner"}
    assert s3.keys(size=400) == sorted(keys)
    s3.api.post(f"trash/{s3.trash()[0]['id']}/restore").raise_for_status()
    assert s3.keys(Prefix="d/file-00000") == expected({*keys, "d/file-000001.txt"}, "d/file-00000")


@pytest.mark.long
def test_a_folder_too_large_to_sort_at_once(shared_site, s3):
    made = crowd.fill(shared_site, s3.api, BUCKET, 51_000)
    assert s3.keys() == [path.removeprefix(f"{BUCKET}/") for path in made]


@pytest.mark.once
def test_each_object_has_one_version(s3):
    s3.put("f", b"first")
    etag = s3.put("f", b"second")["ETag"]
    [version] = s3.list_object_versions()["Versions"]
    assert (version["VersionId"], version["IsLatest"], version["ETag"]) == ("null", True, etag)
    assert s3.get("f", VersionId="null") == b"second"


@pytest.mark.once
def test_bad_queries_and_keys_that_xml_cannot_hold(s3):
    s3.put("\uffff")
    assert (s3.keys(), s3.keys(Prefix="\uffff\0")) == (["\uffff"], [])
    for query in ("", "max-keys=-1", "list-type=3", "encoding-type=hex"):
        assert error(s3.send("GET", f"{BUCKET}?{query}".rstrip("?"))) == (400, "InvalidArgument")
    with refused("InvalidArgument"):
        s3.list_objects_v2(ContinuationToken="?")
