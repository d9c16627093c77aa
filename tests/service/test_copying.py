"""The route that copies."""

from tests.site import flip_byte, problem
from tests.support import F, noise


def copy(api, source, target, **more):
    return api.post("copy", json={"from": source, "to": target, **more})


def test_the_reply_describes_the_copy(api):
    old = "1969-07-20T20:17:40.500000Z"
    api.store("d/f", b"abc", cipher="3des", modified_at=old)
    folder, file = copy(api, "d", "x/e").json(), copy(api, "x/e/f", "g").json()
    assert (folder["type"], folder["name"]) == ("folder", "e")
    assert (file["cipher"], file["modified_at"], api.fetch("g")) == ("3des", old, b"abc")
    assert problem(copy(api, "d", "x/e")) == (409, "already_exists")
    copy(api, "d", "x/e", overwrite=True).raise_for_status()


def test_a_copy_is_refused_for_a_quota_damage_or_anothers_space(shared_site, api):
    small = shared_site.new_client(quota=5)
    small.store("f", b"abc")
    assert problem(copy(small, "f", "g")) == (507, "quota_exceeded")
    home = small.get("spaces").json()["items"][0]["id"]
    assert problem(copy(api, "f", "g", from_space=home)) == (404, "not_found")
    flip_byte(shared_site.blob_of(api.store("f", noise(5 * F))), -99)
    assert problem(copy(api, "f", "g")) == (500, "data_damaged")
