"""Every entrance over the server's own TLS, and the certificate's renewal."""

import contextlib
import io
import re
import socket
import ssl
import sys
import zipfile
from http.client import HTTPSConnection

import httpx
import pytest
from cryptography.hazmat.primitives import serialization

from app.http.server import balancer
from tests import pictures
from tests.authority import PEM, Authority, key_text
from tests.dav.conftest import NEXTCLOUD
from tests.dav.support import Dav, local_tree, run
from tests.dav.test_real_clients import rclone_for
from tests.s3.support import BUCKET, MIB, S3
from tests.service.tus import Tus
from tests.site import PASSWORD, Site
from tests.support import EPOCH, eventually, long, noise, program

pytestmark = pytest.mark.once

FILES = {"empty": b"", "a b/я.txt": b"text", "a b/big": noise(9 * MIB + 1)}


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("tls")) as site:
        site.authority = site.serve_tls()
        yield site.start()


@pytest.fixture
def api(secure):
    with secure.new_client(quota=100 * MIB) as client:
        yield client


@pytest.fixture
def local(tmp_path):
    for path, content in FILES.items():
        (file := tmp_path / "local" / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    return tmp_path / "local"


def connect(site, name="localhost"):
    plain = socket.create_connection(("127.0.0.1", site.port), 30)
    return site.trust.wrap_socket(plain, server_hostname=name)


def shown(site, name="localhost"):
    with connect(site, name) as connection:
        return connection.getpeercert(binary_form=True)


@pytest.mark.parametrize("size", [0, 1, 128 << 10, MIB - 1, MIB, 2 * EPOCH + 1])
def test_rest_and_tus(api, size):
    content = noise(size)
    api.store("whole", content)
    api.put_file("chunked", iter([content[:9], content[9:]])).raise_for_status()
    upload = Tus(api, "resumed", size)
    if size:
        upload.send(content, 3 * MIB)
    assert [api.fetch(name) for name in ("whole", "chunked", "resumed")] == [content] * 3
    if size > 9:
        assert api.get_file("whole", headers={"Range": "bytes=9-"}).content == content[9:]


def test_links_zips_thumbnails_and_probes(secure, api):
    api.store("album/a.jpg", photo := pictures.photo())
    link = api.post("shares", json={"path": "album"}).raise_for_status().json()
    assert link["url"].startswith(f"{secure.url}/s/")
    with secure.client() as visitor:
        visitor.get(link["url"]).raise_for_status()
        archive = zipfile.ZipFile(io.BytesIO(visitor.get(link["download_url"]).content))
        assert archive.read(archive.namelist()[-1]) == photo
        assert visitor.get(f"{secure.url}/healthz").status_code == 200
        reply = visitor.post("session", json={"name": api.name, "password": PASSWORD})
        assert "; Secure" in reply.headers["set-cookie"]
    assert pictures.is_upright(api.get("thumbnails/album/a.jpg").content)


def test_the_client(secure, api, local, tmp_path):
    def strongroom(*words, **more):
        login = {"STRONGROOM_URL": secure.url, "STRONGROOM_TOKEN": api.token}
        return run(sys.executable, "-m", "app", *words, home=tmp_path, **login, **more)

    assert "certificate" in strongroom("ls", check=False).stderr
    strongroom("put", local, "up", SSL_CERT_FILE=str(secure.authority.root))
    strongroom("get", "up", tmp_path / "back", SSL_CERT_FILE=str(secure.authority.root))
    assert local_tree(tmp_path / "back") == FILES


@pytest.mark.parametrize(("prefix", "vendor"), [("/dav", "other"), (NEXTCLOUD, "nextcloud")])
def test_webdav_and_nextclouds_chunks(secure, api, local, tmp_path, prefix, vendor):
    with Dav(secure, api, prefix) as dav:
        rclone, trust = rclone_for(dav, vendor, tmp_path), f"--ca-cert={secure.authority.root}"
        rclone("sync", local, "far:tree", trust, "--webdav-nextcloud-chunk-size=4Mi")
        assert "3 matching files" in rclone("check", "--download", local, "far:tree", trust).stderr


def test_nextclouds_sign_in_and_sync(secure, api, local, tmp_path):
    with Dav(secure, api, NEXTCLOUD) as cloud:
        flow = httpx.post(f"{secure.url}/index.php/login/v2", verify=secure.trust, trust_env=False)
        assert flow.json()["login"].startswith(secure.url)
        account = "--non-interactive", "--trust", "-u", cloud.name, "-p", cloud.token
        run(program("nextcloudcmd"), *account, local, secure.url, home=tmp_path)
    assert {path: api.fetch(path) for path in FILES} == FILES


def test_s3_with_trailers(secure, api, local):
    with S3(secure, api, verify=str(secure.authority.root)) as s3:
        s3.create_bucket()
        s3.put("small", b"123456789")
        s3.boto.upload_file(str(local / "a b/big"), BUCKET, "in parts")
        assert (s3.get("small"), s3.get("in parts")) == (b"123456789", FILES["a b/big"])


def test_a_refusal_reaches_a_client_that_sends_its_whole_body_first(secure, api):
    connection = HTTPSConnection("127.0.0.1", secure.port, context=secure.trust, timeout=30)
    with contextlib.closing(connection):
        connection.request("PUT", "/api/v1/files/f", bytes(40 * MIB), {"Connection": "close"})
        assert connection.getresponse().status == 401


def test_a_slow_reader_gets_the_end_of_the_last_reply(secure, api):
    api.store("f", content := noise(EPOCH))
    with connect(secure) as connection:
        head = f"GET /api/v1/files/f HTTP/1.0\r\nAuthorization: Bearer {api.token}\r\n\r\n"
        connection.sendall(head.encode())
        assert b"".join(iter(lambda: connection.recv(512), b"")).endswith(content)


def test_plain_http_and_old_tls_get_nothing(secure):
    with pytest.raises(httpx.TransportError):
        httpx.get(f"http://127.0.0.1:{secure.port}/healthz", trust_env=False)
    options = ["s_client", "-connect", f"127.0.0.1:{secure.port}", "-cipher", "ALL:@SECLEVEL=0"]
    codes = [
        run(program("openssl"), *options, version, home=secure.temp, check=False).returncode
        for version in ("-tls1_1", "-tls1_2", "-tls1_3")
    ]
    assert codes == [1, 0, 0]
    assert "Traceback" not in secure.output()


def test_stalled_handshakes_make_way(secure, api):
    with contextlib.ExitStack() as stack:
        first, *_ = [
            stack.enter_context(socket.create_connection(("127.0.0.1", secure.port), 20))
            for _ in range(balancer._MOST_HANDSHAKES + 1)
        ]
        assert first.recv(1) == b""
        assert api.names() == []


@pytest.mark.parametrize("workers", [long(1), 2])
def test_a_renewed_certificate_is_taken_up_and_a_broken_one_is_not(site, workers):
    authority = site.serve_tls()
    with site.start(workers=workers, drain_seconds=200).new_client() as api:
        api.store("f", b"before")
        first = shown(site)
        authority.cert.write_bytes(authority.issue()[0].public_bytes(PEM))
        eventually(lambda: site.output().count("earlier certificate stays in use") == workers)
        assert shown(site) == first

        renewed = authority.renew()
        eventually(lambda: site.output().count("renewed certificate") == workers)
        assert {shown(site, name) for name in ("localhost", "127.0.0.1") * 4} == {renewed}
        assert api.fetch("f") == b"before"
        with connect(site), socket.create_connection(("127.0.0.1", site.port)):
            site.stop()  # No idle client holds up the drain.


def test_files_that_are_unfit_stop_the_start_and_are_named(site):
    authority = Authority(site.folder / "tls")
    certificate, key = authority.issue()
    files = {
        "der": certificate.public_bytes(serialization.Encoding.DER),
        "other": certificate.public_bytes(PEM),
        "locked": key_text(key, serialization.BestAvailableEncryption(b"word")),
        "root first": authority.root.read_bytes() + authority.cert.read_bytes(),
    }
    for name, content in files.items():
        (site.folder / name).write_bytes(content)
    for cert, key, message in [
        ("absent", "tls/key.pem", "TLS_CERT: Can't read .*absent"),
        ("tls/key.pem", "tls/cert.pem", "TLS_CERT: .* holds no whole certificate"),
        ("der", "tls/key.pem", "TLS_CERT: .* in PEM form"),
        ("tls/cert.pem", None, "TLS_KEY: .* holds no private key"),
        ("other", "tls/key.pem", "TLS_KEY: .* is not the key of the first"),
        ("root first", "tls/key.pem", "must come before its chain"),
        ("other", "locked", "TLS_KEY: .* has a password"),
        (None, "tls/key.pem", "--tls-key: It needs STRONGROOM_TLS_CERT"),
    ]:
        flags = [f"--tls-{k}={site.folder / v}" for k, v in {"cert": cert, "key": key}.items() if v]
        done = site.run("serve", "--port", 0, *flags)
        assert (done.returncode, bool(re.search(message, done.stderr))) == (1, True), done.stderr
    assert not site.data.exists()


def test_one_file_as_a_windows_editor_saves_it(site):
    authority = site.serve_tls()
    both = authority.cert.read_bytes() + authority.key.read_bytes()
    authority.cert.write_bytes(b"\xef\xbb\xbf" + both.replace(b"\n", b"\r\n"))
    del site.settings["tls_key"]
    assert ssl.DER_cert_to_PEM_cert(shown(site.start())) in both.decode()
    assert site.setup_link().startswith(f"https://127.0.0.1:{site.port}/")
