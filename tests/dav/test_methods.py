"""What litmus leaves out of the methods, and bad input."""

import base64
import hashlib
from urllib.parse import quote

import pytest

from tests import crowd
from tests.dav.support import DAV, Dav, entries, propfind_body, refusal
from tests.support import F, free_port, noise

COLOUR = '<x:colour xmlns:x="urn:x">red</x:colour>'
ASK_COLOUR = 'x:colour xmlns:x="urn:x"'
NAMES = ["a#b", "a&b", "a+b", "a b", "9%h", "<i>.txt", 'a"b', "я.txt", "a?b;c", "]]>", "é" * 127]


def test_names_are_exact_on_every_way(dav):
    dav.mkcol("d", "moved")
    for name in NAMES:
        dav.put(f"d/{name}", name.encode())
    listed = dav.list("d")[1:]
    assert sorted(entry.name for entry in listed) == sorted(NAMES) == sorted(dav.api.names("d"))
    for entry in listed:
        assert entry.text(f"{DAV}displayname") == entry.name
        assert dav.send("GET", dav.origin + entry.href).content == entry.name.encode()
        assert dav.move(f"d/{entry.name}", f"moved/{entry.name}") == 201
    assert sorted(dav.names("moved")) == sorted(NAMES)


def test_a_name_that_xml_cannot_hold_is_listed_and_fetched(dav):
    dav.api.store("a\uffffb", b"odd")
    [_, entry] = dav.list()
    assert (entry.name, entry.text(f"{DAV}displayname")) == ("a\uffffb", "a\ufffdb")
    assert dav.get("a\uffffb") == b"odd"


def test_a_decomposed_name_is_the_same_file_and_is_echoed_as_sent(dav):
    dav.put("u\u0308", b"1")
    assert (dav.names(), dav.get("ü")) == (["ü"], b"1")
    assert dav.stat("u\u0308").href == "/dav/u%CC%88"


@pytest.mark.parametrize("size", [0, F - 1, F, F + 1, 3 * F])
def test_sizes_ranges_and_head(dav, size):
    etag = dav.put("f", content := noise(size)).headers["etag"]
    got, head, entry = dav.send("GET", "f"), dav.send("HEAD", "f"), dav.stat("f")
    assert (got.content, head.headers["content-length"]) == (content, str(size))
    assert etag == got.headers["etag"] == head.headers["etag"] == entry.text(f"{DAV}getetag")
    assert entry.text(f"{DAV}getcontentlength") == str(size)
    assert dav.send("GET", "f", range="bytes=-2").content[-2:] == content[-2:]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"content_range": "bytes 0-0/5"}, 400),
        ({"oc_chunked": "1"}, 400),
        ({"upload_offset": "3"}, 400),
        ({"x_expected_entity_length": "5"}, 400),
        ({"oc_total_length": "5"}, 400),
        ({"oc_checksum": f"SHA1:{'0' * 40}"}, 400),
        ({"oc_checksum": "ADLER32:00790079"}, 400),
        ({"x_oc_mtime": "yesterday"}, 400),
        ({"if_": "(<no closing"}, 400),
        ({"if_": '(["other"])'}, 412),
        ({"if_match": '"other"'}, 412),
        ({"if_none_match": "*"}, 412),
        ({"content_encoding": "gzip"}, 415),
    ],
)
def test_a_refused_put_leaves_the_file_whole(dav, headers, status):
    dav.put("f", b"whole")
    assert refusal(dav.send("PUT", "f", b"x", **headers))[0] == status
    assert dav.history("f") == [b"whole"]


def test_a_patch_writes_no_part(dav, cloud):
    dav.put("f", b"whole")
    for client in (dav, cloud):
        assert client.status("PATCH", "f", b"x", x_update_range="append") == 405
    assert dav.history("f") == [b"whole"]


def test_a_condition_is_checked_again_when_the_body_has_come(dav):
    etag = dav.put("f", b"one").headers["etag"]

    def body():
        yield b"mine"
        dav.api.store("f", b"theirs")

    assert dav.status("PUT", "f", body(), if_=f"([{etag}])") == 412
    assert dav.get("f") == b"theirs"


def test_nothing_is_made_in_a_missing_folder(dav):
    dav.put("f")
    refused = [dav.status(method, "no/x") for method in ("PUT", "MKCOL")]
    assert [*refused, dav.move("f", "no/x"), dav.copy("f", "no/x")] == [409] * 4
    assert dav.names() == ["f"]


@pytest.mark.parametrize(
    ("destination", "status"),
    [
        ("http://elsewhere.invalid/dav/g", 502),
        ("{origin}/api/v1/files/g", 403),
        ("{origin}/davx/g", 403),
        ("{origin}/dav/../g", 400),
        ("{origin}/dav/%2e%2e/g", 400),
        ("{origin}/dav/a%2Fb", 400),
        ("{origin}/dav/%FF", 400),
        ("{origin}/dav/", 403),
        ("{origin}/dav/f", 403),
        ("{origin}/dav/g?a#b", 400),
        ("g", 400),
    ],
)
@pytest.mark.parametrize("method", ["MOVE", "COPY"])
def test_a_destination_outside_the_mount_is_refused(dav, method, destination, status):
    dav.put("f")
    reply = dav.send(method, "f", destination=destination.format(origin=dav.origin))
    assert (refusal(reply)[0], dav.names()) == (status, ["f"])


@pytest.mark.parametrize(
    "form", ["/dav/g", "https://127.0.0.1/dav/g", "http%3A//127.0.0.1%3A1/dav/g"]
)
def test_a_destination_as_clients_and_proxies_spell_it(dav, form):
    dav.put("f")
    assert (dav.status("MOVE", "f", destination=form), dav.names()) == (201, ["g"])


def test_a_delete_takes_no_more_than_was_meant(dav):
    dav.mkcol("d")
    dav.put("d/f")
    assert [dav.status("DELETE", "d", depth=each) for each in ("0", "1", "infinity,noroot")] == [
        400
    ] * 3
    assert (dav.status("DELETE", "d/f/"), dav.status("DELETE", "")) == (404, 403)
    with dav.api.raw("DELETE ../../dav/d/#f") as connection:
        assert connection.status() == 400
    assert dav.names("d") == ["f"]
    dav.delete("d")
    assert dav.trash() == ["d"]


def test_what_a_copy_or_move_replaces_can_be_brought_back(dav):
    dav.mkcol("a", "b", "c")
    for path in ("a/one", "b/two", "c/three", "f"):
        dav.put(path, path.encode())
    assert (dav.copy("a", "b"), dav.names("b")) == (204, ["one"])
    assert (dav.copy("f", "c"), dav.get("c")) == (204, b"f")
    assert (dav.move("a", "f"), dav.names("f")) == (204, ["one"])
    assert dav.trash() == ["f", "c", "b"]


def test_properties_follow_copies_and_outlive_new_versions(dav):
    dav.mkcol("d", "d/e")
    dav.put("d/e/f")
    for path in ("d", "d/e", "d/e/f"):
        entries(dav.patch(path, COLOUR))
    dav.put("d/e/f", b"new")
    assert (dav.copy("d", "c"), dav.copy("d/e/f", "g"), dav.copy("d", "s", depth=0)) == (201,) * 3
    for path in ("d/e/f", "c", "c/e", "c/e/f", "g", "s"):
        assert dav.value(path, ASK_COLOUR) == "red"
    assert dav.names("s") == []


def test_a_property_keeps_its_markup_and_language(dav):
    dav.put("f")
    value = (
        '<x:p xmlns:x="urn:x" xml:lang="de">a &amp; <y:b xmlns:y="urn:y" k="1">&#13;</y:b></x:p>'
    )
    entries(dav.patch("f", value))
    kept = dav.stat("f").found["{urn:x}p"]
    assert (kept.text, kept[0].tag, kept[0].attrib, kept[0].text) == (
        "a & ",
        "{urn:y}b",
        {"k": "1"},
        "\r",
    )
    assert list(kept.attrib.values()) == ["de"]


@pytest.mark.parametrize(
    ("bad", "status"),
    [
        ("<d:getetag>x</d:getetag>", 403),
        ("<oc:downloadURL>http://127.0.0.1:1/</oc:downloadURL>", 403),
        ("<nc:is-encrypted>1</nc:is-encrypted>", 403),
        ("<d:getlastmodified>soon</d:getlastmodified>", 409),
    ],
)
def test_a_proppatch_is_all_or_nothing(dav, bad, status):
    dav.put("f")
    [entry] = entries(dav.patch("f", COLOUR + bad))
    assert sorted(entry.statuses.values()) == [status, 424]
    assert dav.stat("f", ASK_COLOUR).statuses == {"{urn:x}colour": 404}


def test_properties_are_bounded(dav):
    dav.put("f", x_oc_mtime=1000)
    statuses = [
        entries(dav.patch("f", f"<p{n}>{'x' * 9000}</p{n}><d:lastmodified>{n}</d:lastmodified>"))[
            0
        ].statuses
        for n in (1, 2)
    ]
    assert [(each[f"p{n}"], each[f"{DAV}lastmodified"]) for n, each in enumerate(statuses, 1)] == [
        (200, 200),
        (507, 424),
    ]
    assert dav.value("f", "d:getlastmodified") == "Thu, 01 Jan 1970 00:00:01 GMT"


def _entity_body(definitions):
    return f'<!DOCTYPE p [{definitions}]><propfind xmlns="DAV:"><prop><x>&e9;</x></prop></propfind>'


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (_entity_body('<!ENTITY e9 "x">'), 400),
        (_entity_body('<!ENTITY e9 SYSTEM "secret.txt">'), 400),
        (
            _entity_body(
                '<!ENTITY e0 "ha">'
                + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
            ),
            400,
        ),
        ('<!DOCTYPE p SYSTEM "p.dtd"><propfind xmlns="DAV:"><allprop/></propfind>', 400),
        (f'<propfind xmlns="DAV:"><prop>{"<a>" * 40}{"</a>" * 40}</prop></propfind>', 400),
        (f'<propfind xmlns="DAV:"><prop>{"<a>" * 9000}{"</a>" * 9000}</prop></propfind>', 400),
        (f'<propfind xmlns="DAV:"><allprop/></propfind>{" " * 70_000}', 413),
        (propfind_body(*(f"d:p{n}" for n in range(2000))), 413),
        ('<propfind xmlns="other:"><allprop/></propfind>', 400),
        ('<propfind xmlns="DAV:"/>', 400),
        (propfind_body(f'a xmlns="urn:{"x" * 30_000}"'), 400),
        (b"\xff\x00", 400),
    ],
    ids=lambda value: str(len(value)) if not isinstance(value, int) else "",
)
def test_xml_is_read_within_limits(dav, body, status):
    assert refusal(dav.send("PROPFIND", "", body, depth=0))[0] == status


def test_a_property_in_xmls_own_namespace_breaks_no_listing(dav):
    dav.put("f")
    entries(dav.patch("f", "<xml:odd>1</xml:odd>"))
    names = dav.send("PROPFIND", "", '<propfind xmlns="DAV:"><propname/></propfind>', depth=1)
    assert "{http://www.w3.org/XML/1998/namespace}odd" in entries(names)[1].found


def test_xml_in_utf_16_is_read(dav):
    body = f'<?xml version="1.0" encoding="utf-16"?>{propfind_body("d:getetag")}'.encode("utf-16")
    assert list(entries(dav.send("PROPFIND", "", body, depth=0))[0].found) == [f"{DAV}getetag"]


@pytest.mark.parametrize("headers", [{}, {"depth": "infinity"}])
def test_a_whole_tree_is_not_listed_at_once(dav, headers):
    reply = dav.send("PROPFIND", **headers)
    assert (reply.status_code, "propfind-finite-depth" in reply.text) == (403, True)


def test_a_large_folder_is_streamed_whole(shared_site, dav):
    with shared_site.open_store() as store:
        crowd.add(store, dav.name, made := crowd.numbered("big", 1300, 0))
    reply = dav.send("PROPFIND", "big", depth=1)
    assert reply.headers["transfer-encoding"] == "chunked"
    assert len({entry.href for entry in entries(reply)}) == len(made) + 1


@pytest.mark.parametrize("name", ["a.html", "a.svg", "a.xhtml", "noextension"])
def test_fetched_markup_runs_no_script(dav, cloud, name):
    dav.put(name, b"<script>alert(1)</script>", content_type="text/html")
    for client in (dav, cloud):
        for more in ({}, {"range": "bytes=0-20"}):
            about = client.send("GET", name, **more).raise_for_status().headers
            assert about["content-type"] == "application/octet-stream"
            assert about["content-disposition"].startswith("attachment")
            assert "sandbox" in about["content-security-policy"]


def test_quota_properties_and_refusals(shared_site):
    with shared_site.new_client(quota=10) as api, Dav(shared_site, api) as dav:
        dav.put("f", b"four")
        entry = dav.stat("", "d:quota-used-bytes", "d:quota-available-bytes")
        assert [each.text for each in entry.found.values()] == ["4", "6"]
        assert refusal(dav.send("PUT", "g", b"7 bytes"))[0] == 507
        assert dav.status("PUT", "g", iter([b"7 bytes"])) == 507
        assert f"{DAV}quota-used-bytes" not in dav.stat("").statuses


def test_a_checksum_is_verified_and_kept(dav):
    digest = hashlib.sha1(b"x").digest()
    dav.put("f", b"x", oc_checksum=f"SHA1:{digest.hex().upper()}")
    assert dav.item("f")["digests"] == {"sha": base64.b64encode(digest).decode()}


def test_under_a_sub_path(site):
    site.port, public = free_port(), "https://files.example/cloud"
    with site.start(public_url=public).new_client() as api, Dav(site, api, "/cloud/dav") as dav:
        dav.put("a b")
        for url in (dav.at(""), f"{site.url}/dav"):  # A proxy may strip the sub-path.
            assert [entry.href for entry in dav.list(url)] == ["/cloud/dav/", "/cloud/dav/a%20b"]
        assert dav.status("MOVE", "a b", destination="https://files.example/dav/g") == 502
        assert dav.status("MOVE", "a b", destination=f"{public}/dav/{quote('я')}") == 201
        assert dav.names() == ["я"]
        flow = dav.http.post(f"{site.url}/cloud/index.php/login/v2").json()
        assert flow["poll"]["endpoint"] == f"{public}/index.php/login/v2/poll"
