"""A server remembers a transfer's credential for a moment. That never prolongs its access."""

import pytest

from tests.dav.support import Dav
from tests.s3.support import S3
from tests.site import Site

REQUESTS = {
    "a file": ("GET", "box/f", {}),
    "no file": ("GET", "box/missing", {}),
    "an unchanged file": ("GET", "box/f", {"If-None-Match": "*"}),
    "a folder": ("GET", "box/", {}),
    "the top": ("GET", "", {}),
    "an upload": ("PUT", "box/new", {}),
    "a bad upload": ("PUT", "box/new", {"Content-MD5": "?"}),
}


@pytest.fixture(scope="module")
def replicas(tmp_path_factory):
    """Two servers of one store."""
    with Site(tmp_path_factory.mktemp("one")) as one, Site(tmp_path_factory.mktemp("two")) as two:
        two.data, two.key, two.settings = one.data, one.key, one.settings
        yield one.start(), two.start()


def by_token(prefix):
    def enter(site, api):
        made = api.post("tokens", json={}).raise_for_status().json()
        dav = Dav(site, api, prefix, made["token"])
        if prefix.startswith("/api"):
            dav.http.auth, dav.http.headers["authorization"] = None, f"Bearer {made['token']}"
        return dav, dav.send, f"tokens/{made['id']}"

    return enter


def by_key(site, api):
    s3 = S3(site, api)
    return s3, s3.send, f"s3-keys/{s3.key['id']}"


@pytest.mark.parametrize(
    ("enter", "refusal"),
    [
        (by_token("/api/v1/files"), 401),
        (by_token("/dav"), 401),
        (by_token("/remote.php/dav/files/{name}"), 401),
        (by_key, 403),
    ],
    ids=["rest", "webdav", "nextcloud", "s3"],
)
def test_a_revocation_elsewhere_stops_the_very_next_request(replicas, enter, refusal):
    here, elsewhere = replicas
    with elsewhere.new_client() as api:
        api.store("box/f", b"secret")
        for name, (method, path, headers) in REQUESTS.items():
            client, send, credential = enter(here, api)
            with client:
                assert send("GET", "box/f").content == b"secret"
                api.delete(credential).raise_for_status()
                reply = send(method, path, b"x" * (method == "PUT"), **headers)
                assert (name, reply.status_code) == (name, refusal)
        assert api.names("box") == ["f"]


def test_a_move_elsewhere_shows_in_the_very_next_request(replicas):
    here, elsewhere = replicas
    with elsewhere.new_client() as api, here.client(api.token) as other:
        other.store("old/f", b"one")
        api.move("old", "new").raise_for_status()
        assert other.get_file("old/f").status_code == 404
        other.store("old/g")
        assert (other.names("old"), other.names("new")) == (["g"], ["f"])


@pytest.mark.parametrize(
    "path", ["ocs/v1.php/cloud/capabilities", "ocs/v2.php/cloud/users/x", "remote.php/dav"]
)
def test_a_route_that_touches_no_file_remembers_nobody(replicas, path):
    here, elsewhere = replicas
    with elsewhere.new_client() as api:
        api.store("f")
        dav, send, credential = by_token("/dav")(here, api)
        with dav:
            assert send("GET", "f").content == b"x"
            api.delete(credential).raise_for_status()
            reply = send("GET", f"{here.url}/{path}")
    assert (reply.status_code, reply.headers["www-authenticate"][:5]) == (401, "Basic")
