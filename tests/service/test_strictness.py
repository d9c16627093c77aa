"""A request that isn't wholly understood changes nothing."""

import base64
import hashlib

import pytest

from tests.service.links import Link
from tests.site import PASSWORD, RawConnection, problem
from tests.surface.describing import application
from tests.upkeep.support import TUS, append, begin_upload

pytestmark = pytest.mark.once

INVALID = (400, "invalid_request")


@pytest.mark.parametrize(
    "sent",
    [
        {"json": {"readonly": True}},
        {"json": {"folder": "a"}},
        {"params": {"read_only": "true"}},
        {"params": {"space": "crew"}},
        {"content": '{"\\ud800": 1}', "headers": {"content-type": "application/json"}},
        {"headers": {"if-match": '"a"'}},
    ],
    ids=ascii,
)
def test_no_token_is_made_on_terms_that_are_not_understood(api, sent):
    assert problem(api.post("tokens", **sent)) == INVALID
    assert len(api.get("tokens").json()["items"]) == 1


def test_every_form_refuses_unknown_fields():
    document = application().openapi()
    operations = [each for path in document["paths"].values() for each in path.values()]
    contents = [each.get("requestBody", {}).get("content", {}) for each in operations]
    schemas = [
        each["application/json"]["schema"] for each in contents if "application/json" in each
    ]
    names = {each.get("anyOf", [each])[0]["$ref"].rpartition("/")[2] for each in schemas}
    assert {"NewToken", "SignIn", "Unlock"} < names
    forms = document["components"]["schemas"]
    assert [name for name in names if forms[name].get("additionalProperties") is not False] == []


def test_a_misspelt_or_repeated_parameter_is_named(api):
    api.store("f", b"kept")
    misspelt = api.put_file("f", params={"spcae": "crew"})
    assert (problem(misspelt), "'spcae'" in misspelt.text) == (INVALID, True)
    assert problem(api.put("files/f?space=crew&space=", content=b"x")) == INVALID
    assert problem(api.get_file("f", params={"verison": "1"})) == INVALID
    assert api.fetch("f") == b"kept"


def test_a_body_is_refused_where_none_is_taken(api):
    api.store("f")
    assert problem(api.request("DELETE", "files/f", json={"space": "crew"})) == INVALID
    assert problem(api.put("folders/d", content=b"meant for a file")) == INVALID
    assert api.names() == ["f"]
    assert api.request("DELETE", "files/f", json={}).status_code == 204


def test_a_link_still_opens_with_a_mail_programs_parameters(api):
    api.store("f")
    link = Link(api, "f", password=PASSWORD)
    assert link.get("/download?utm_source=mail", auth=("", PASSWORD)).content == b"x"


@pytest.mark.parametrize(
    ("line", "header", "status"),
    [
        ("PUT files/f", "Accept: */*", 411),
        ("POST tokens", "Content-Type: application/json", 411),
        ("PUT folders/d", "Accept: */*", 201),
    ],
)
def test_http_1_0_needs_a_length_for_a_body(api, line, header, status):
    api.store("f", b"kept")
    method, target = line.split()
    head = [f"{method} /api/v1/{target} HTTP/1.0", f"Authorization: Bearer {api.token}", header]
    with RawConnection((api.base_url.host, api.base_url.port)) as connection:
        connection.sendall("\r\n".join([*head, "", ""]).encode())
        assert connection.status() == status
    assert (api.fetch("f"), len(api.get("tokens").json()["items"])) == (b"kept", 1)


def test_the_method_is_overridden_only_in_tus(api):
    api.store("f")
    headers = {"Tus-Resumable": "1.0.0", "X-HTTP-Method-Override": "DELETE"}
    assert (api.post("files/f", headers=headers).status_code, api.names()) == (405, ["f"])


@pytest.mark.parametrize(
    ("field", "form", "algorithm"),
    [
        ("Repr-Digest", "sha-256=:{}:", "sha256"),
        ("Digest", "SHA-256={}", "sha256"),
        ("Content-MD5", "{}", "md5"),
    ],
)
def test_every_digest_that_is_sent_is_checked(api, field, form, algorithm):
    value = form.format(base64.b64encode(hashlib.new(algorithm, b"right").digest()).decode())
    assert problem(api.put_file("f", b"wrong", headers={field: value})) == (400, "digest_mismatch")
    assert api.put_file("f", b"right", headers={field: value}).status_code == 201


def test_a_repeated_field_or_a_wrong_digest_spoils_a_form(api):
    headers = {"content-type": "application/json"}
    twice = '{"read_only": true, "read_only": false}'
    assert problem(api.post("tokens", content=twice, headers=headers)) == INVALID
    headers["content-md5"] = base64.b64encode(hashlib.md5(b'{"label": "a"}').digest()).decode()
    changed = api.post("tokens", content='{"label": "b"}', headers=headers)
    assert problem(changed) == (400, "digest_mismatch")
    assert api.post("tokens", content='{"label": "a"}', headers=headers).status_code == 201


def test_an_empty_space_empties_no_trash(api):
    api.store("f")
    api.delete("files/f")
    assert problem(api.delete("trash?space=")) == INVALID
    assert len(api.get("trash").json()["items"]) == 1


@pytest.mark.parametrize(
    ("query", "part"),
    [
        ("", 'name="f"; filename="b"\r\nContent-MD5: AAAA\r\n\r\nx'),
        ("", 'name="f"; filename="b"\r\nContent-Encoding: gzip\r\n\r\nx'),
        ("", "name=\"f\"; filename*=utf-8''b\r\n\r\n"),
        ("?cipher=aes-256-gcm", 'name="cipher"\r\n\r\nseal'),
    ],
    ids=ascii,
)
def test_a_form_with_a_part_that_would_be_misread_stores_nothing(api, query, part):
    def post(*parts):
        body = "".join(f"--b\r\nContent-Disposition: form-data; {each}\r\n" for each in parts)
        headers = {"content-type": "multipart/form-data; boundary=b"}
        return api.post(f"folders{query}", content=f"{body}--b--", headers=headers)

    sound = 'name="f"; filename="a"\r\n\r\nx'
    assert (problem(post(part, sound)), api.names()) == (INVALID, [])
    assert post(sound).status_code == 201


@pytest.mark.parametrize("key", ["item_id", "overwrite"])
def test_an_empty_safeguard_in_tus_is_refused(api, key):
    headers = TUS | {"Upload-Length": "0", "Upload-Metadata": f"path Zg==,{key}"}
    assert (problem(api.post("uploads", headers=headers)), api.names()) == (INVALID, [])


def test_a_space_that_is_named_is_the_one_that_is_used(shared_site):
    with shared_site.new_client(admin=True) as api:
        team = api.post("teams", json={"name": api.name}).json()["id"]
        api.put(f"teams/{team}/members/{api.name}", json={"role": "write"})
        in_home, in_team = Link(api, ""), Link(api, "", space=team)
        assert [each["id"] for each in api.get(f"shares?space={team}").json()["items"]] == [
            in_team.id
        ]
        assert api.delete(f"shares/{in_home.id}?space={team}").status_code == 404
        upload = begin_upload(api, "f", 1)
        assert append(api, f"{upload}?space={team}", 0, b"x").status_code == 404


@pytest.mark.parametrize(
    "headers",
    [
        {"If-Unmodified-Since": "Tue, 29 Dec 2099 16:02:42 CET"},
        {"If-Unmodified-Since": "Tue, 29 Dec 2099 16:02:42 +01:00"},
        {"If-Unmodified-Since": "Tue Dec 29 16:02:42 CET 2099"},
        [("If-Unmodified-Since", f"Sun, 06 Nov {year} 08:49:37 GMT") for year in (2094, 1994)],
        {"If-Modified-Since": "Sun, 06 Nov 2094 08:49:37 GMT"},
        {"If-Range": '"a"'},
        {"If-Not-Match": "*"},
        {"If-None-Match": "'*'"},
        {"If-None-Match": ""},
    ],
    ids=str,
)
def test_a_condition_that_cannot_be_checked_stops_the_change(api, headers):
    api.store("f", b"kept")
    assert problem(api.put_file("f", headers=headers)) == INVALID
    assert problem(api.delete("files/f", headers=headers)) == INVALID
    assert problem(api.delete("trash", headers=headers)) == INVALID
    assert api.fetch("f") == b"kept"


@pytest.mark.parametrize("time", ["20990101000000", 20990101000000, 4102444800])
def test_a_time_in_digits_alone_is_refused(api, time):
    api.store("f")
    assert problem(api.post("tokens", json={"expires_at": time})) == INVALID
    assert problem(api.post("shares", json={"path": "f", "expires_at": time})) == INVALID
    assert problem(api.delete("trash", params={"until": time})) == INVALID


def test_an_empty_space_does_not_publish_the_whole_home(api):
    assert problem(api.post("shares?space=", json={"path": ""})) == INVALID
