"""The requests of clients that can't run here, as their source and bug reports give them."""

from xml.etree import ElementTree

from tests.dav.support import DAV, entries, lockinfo

WHEN = "Thu, 09 Oct 2025 17:54:43 GMT"
WIN32 = "urn:schemas-microsoft-com:"


def win32(**values):
    return "".join(
        f'<Z:Win32{name} xmlns:Z="{WIN32}">{text}</Z:Win32{name}>' for name, text in values.items()
    )


def times_of(dav, path):
    return {dav.value(path, "d:getlastmodified"), dav.send("HEAD", path).headers["last-modified"]}


def test_finder_copies_a_file_in(dav):
    assert "2" in dav.send("OPTIONS").headers["dav"].split(", ")
    asked = "d:getlastmodified", "d:getcontentlength", "d:creationdate", "d:resourcetype"
    assert dav.stat("", *asked).found[f"{DAV}resourcetype"][0].tag == f"{DAV}collection"
    assert dav.value("", "d:quota-used-bytes") == "0"
    assert dav.status("PROPFIND", ".metadata_never_index", depth=0) == 404
    for name, content in (("a.jpg", b"picture"), ("._a.jpg", bytes(4096))):
        assert dav.put(name, None).status_code == 201
        owner = "<d:owner><d:href>http://www.apple.com/webdav_fs/</d:href></d:owner>"
        reply = dav.send("LOCK", name, lockinfo(owner=owner), depth=0, timeout="Second-600")
        token = ElementTree.fromstring(reply.content).findtext(f".//{DAV}locktoken/{DAV}href")
        again = dav.send(
            "LOCK", name, if_=f"(<{token}>)", timeout="Second-600", content_type="text/xml"
        )
        assert (token in again.text, "Second-600" in again.text) == (True, True)
        dav.put(name, iter([content]), x_expected_entity_length=len(content), if_=f"(<{token}>)")
        dav.unlock(name, f"<{token}>")
    dav.delete("._a.jpg")
    assert (dav.history("a.jpg"), dav.trash()) == ([b"picture"], [])


def test_finder_whose_body_a_proxy_dropped_empties_nothing(dav):
    dav.put("f", b"kept")
    assert (dav.status("PUT", "f", b"", x_expected_entity_length=7), dav.get("f")) == (400, b"kept")


def test_finder_renames_a_folder_with_an_open_file(dav):
    dav.mkcol("d")
    assert dav.move("d/", "e/", if_=f"({dav.lock('d/f', depth=0)})") == 201


def test_finder_revalidates_by_date_alone(dav):
    def status(date):
        return dav.status("GET", "f", if_modified_since=date)

    dav.put("f", b"one")
    date = dav.send("GET", "f").headers["last-modified"]
    assert status(date) == 304
    for mtime in (1000, 4_000_000_000):  # An edit may keep the file's time, and that may be any.
        dav.put("f", b"two", x_oc_mtime=mtime)
        assert status(date) == 200
        date = dav.send("GET", "f").headers["last-modified"]
        dav.put("f", b"three", x_oc_mtime=mtime)
        assert status(date) == 200
        assert dav.send("GET", "f", range="bytes=2-", if_range=date).content == b"three"
    dav.put("f", b"four")
    assert status(date) == 200


def test_explorer_mounts_and_copies_a_folder_in(shared_site, dav):
    with shared_site.client() as anonymous:
        for url in (f"{dav.origin}/", dav.url):
            about = anonymous.options(url).raise_for_status().headers
            assert (about["dav"], about["ms-author-via"]) == ("1, 2", "DAV")
        assert anonymous.put(dav.at("early"), content=bytes(2 << 20)).status_code == 401
    assert dav.stat(dav.url).href == "/dav/"
    dav.mkcol("d")
    dav.put("d/f", b"", translate="f")
    token = dav.lock("d/f", timeout="Second-3600")
    all_four = win32(
        CreationTime=WHEN, LastAccessTime=WHEN, LastModifiedTime=WHEN, FileAttributes="00000000"
    )
    assert (
        list(entries(dav.patch("d/f", all_four, if_=f"({token})"))[0].statuses.values())
        == [200] * 4
    )
    etag = dav.put("d/f", b"content", if_=f"({token})").headers["etag"]
    entries(
        dav.patch("d/f", win32(LastModifiedTime=WHEN, FileAttributes="00000020"), if_=f"({token})")
    )
    dav.unlock("d/f", token.strip("<>"))
    entries(dav.patch("d", win32(LastModifiedTime=WHEN)))
    [folder, file] = dav.list("d")
    assert (folder.href, folder.text(f"{DAV}getlastmodified")) == ("/dav/d/", WHEN)
    assert (file.text(f"{{{WIN32}}}Win32FileAttributes"), file.text(f"{DAV}getetag")) == (
        "00000020",
        etag,
    )
    assert (times_of(dav, "d/f"), dav.history("d/f")) == ({WHEN}, [b"content"])
    assert dav.item("d/f")["modified_at"] == "2025-10-09T17:54:43Z"
    assert [entry.name for entry in dav.list("d", depth="1,noroot")] == ["f"]
    assert (dav.copy("d", "c"), dav.move("c/f", "g"), times_of(dav, "g")) == (201, 201, {WHEN})


def test_office_opens_an_address_and_saves(shared_site, dav):
    dav.api.store("d/a.docx", b"one")
    with shared_site.client() as word:
        word.headers["Authorization"] = "Bearer"
        assert "LOCK" in word.options(dav.at("d/")).raise_for_status().headers["allow"]
        assert word.head(dav.at("d/a.docx")).headers["www-authenticate"].startswith("Basic")
    assert dav.status("HEAD", "d/") == 200
    token = dav.lock("d/a.docx", timeout="Second-3600")
    assert token.startswith("<opaquelocktoken:")
    assert dav.send("GET", "d/a.docx", depth=0, translate="f").content == b"one"
    dav.put("d/a.docx", b"two", if_=f"({token})")
    entries(dav.patch("d/a.docx", win32(LastModifiedTime=WHEN)))  # It shows no token here.
    assert dav.patch("d/a.docx", "<d:lastmodified>1</d:lastmodified>").status_code == 423
    dav.unlock("d/a.docx", token)
    assert times_of(dav, "d/a.docx") == {WHEN}


def test_libreoffice_finds_the_time_unchanged_while_it_has_the_file_open(dav):
    dav.put("a.odt", b"one", x_oc_mtime=1_760_032_483)
    propname = '<propfind xmlns="DAV:"><propname/></propfind>'
    assert (
        f"{DAV}supportedlock" in entries(dav.send("PROPFIND", "a.odt", propname, depth=0))[0].found
    )
    token = dav.lock("a.odt", depth=0, timeout="Second-180")
    dav.send("LOCK", "a.odt", if_=f"({token})", timeout="Second-180").raise_for_status()
    assert times_of(dav, "a.odt") == {WHEN}
    reply = dav.send("LOCK", "new.odt", lockinfo(), depth=0)
    dav.put("new.odt", b"saved as", if_=f"({reply.headers['lock-token']})")
    assert (reply.status_code, dav.history("new.odt")) == (201, [b"saved as"])
    assert len(times_of(dav, "new.odt")) == 1


def test_gnome_files_finds_the_top_and_replaces_by_etag(dav):
    assert dav.status("PROPFIND", f"{dav.origin}/", depth=1) == 405  # Else it would mount that.
    dav.put("f", b"one", x_oc_mtime=1_760_032_483)
    asked = "d:displayname", "d:getetag", "d:getlastmodified"
    etag = dav.list(dav.url, *asked)[1].text(f"{DAV}getetag")
    assert dav.status("HEAD", "f", if_match=etag) == 200
    assert (dav.copy("f", "g", overwrite="F"), dav.move("g", "h", overwrite="F")) == (201, 201)
    assert times_of(dav, "h") == {WHEN}
    assert [dav.status("PUT", "f", b"two", if_match=etag) for _ in "12"] == [204, 412]


def test_davfs2_renames_a_file_that_it_has_yet_to_upload(dav):
    file_id, agent = dav.api.store("doc", b"one")["id"], {"user_agent": "davfs2/1.6.1 neon/0.32.5"}
    token = dav.lock("sedAb12Cd", if_none_match="*", **agent)
    dav.delete("doc")
    dav.unlock("sedAb12Cd", token, **agent)
    reply = dav.send("LOCK", "doc", lockinfo(), if_none_match="*", **agent)
    held = f"<{dav.at('doc')}> ({reply.headers['lock-token']})"
    dav.put("doc", b"two", if_=held, if_match=dav.send("HEAD", "doc").headers["etag"])
    assert (reply.status_code, dav.item("doc")["id"]) == (201, file_id)
    assert (dav.history("doc"), dav.names(), dav.trash()) == ([b"two", b"one"], ["doc"], [])


def test_for_other_clients_a_locks_empty_file_stays(dav):
    dav.unlock("f", dav.lock("f"))
    assert dav.get("f") == b""
