"""`strongroom doctor` before a real nginx."""

import contextlib
import re
import subprocess
from pathlib import Path

import pytest

from app.http import echo
from tests import parts
from tests.authority import Authority
from tests.nginx import NGINX
from tests.site import Site
from tests.support import accepts, eventually, program
from tests.upkeep.test_doctor import examine, make_store, told

pytestmark = pytest.mark.once

CARELESS = """
gzip on; gzip_types text/plain;
location /vault/ { proxy_pass http://127.0.0.1:8000/; }
if ($request_method = PROPFIND) { return 405; }
"""
PAGE = Path(__file__).parents[2] / "docs/operating/proxy.md"
DOCUMENTED = re.findall(r"(?s)```nginx\n(.*?)```", PAGE.read_text())[0]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("doctor"), trusted_proxies="127.0.0.1") as site:
        site.port, site.proxy_port = parts.free_ports(2)
        site.settings["public_url"] = f"http://127.0.0.1:{site.proxy_port}/vault"
        yield site.start()


@contextlib.contextmanager
def nginx(site, block):
    config = NGINX.format(port=site.proxy_port, block=block.replace(":8000", f":{site.port}"))
    (site.folder / "nginx.conf").write_text(config)
    command = [program("nginx"), "-p", site.folder, "-c", "nginx.conf", "-e", "errors"]
    with subprocess.Popen(command) as process:
        try:
            eventually(lambda: accepts(site.proxy_port))
            yield
        finally:
            process.terminate()


def levels(found):
    return {each.level for name, each in found.items() if name.startswith(("proxy", "public"))}


def test_the_documented_proxy_passes(served):
    with nginx(served, DOCUMENTED):
        assert levels(examine(served)) == {"good"}


def test_each_fault_of_a_careless_proxy_is_named(served):
    with nginx(served, CARELESS):
        found = examine(served)
    assert "Host $http_host" in told(found["proxy headers"])
    assert "X-Forwarded-For $remote_addr" in told(found["proxy client address"], "warning")
    assert "client_max_body_size 0" in told(found["proxy body limit"])
    assert "gzip off" in told(found["proxy ETag"], "warning")
    assert "uploads and downloads" in told(found["proxy buffering"], "warning")
    assert "pass on PROPFIND." in told(found["proxy methods"])
    assert "no path" in told(found["proxy paths"])


def test_a_proxy_that_is_not_trusted_or_drops_a_header(served):
    more = 'proxy_bind 127.0.0.2; proxy_set_header Authorization ""; proxy_pass '
    with nginx(served, DOCUMENTED.replace("proxy_pass ", more)):
        found = examine(served)
    assert "Add 127.0.0.2 to" in told(found["proxy client address"], "warning")
    assert "Authorization" in told(found["proxy headers"])


def test_an_address_that_leads_nowhere_or_to_another_store(served, site):
    assert "doesn't answer" in told(examine(served)["public URL"])
    make_store(site)
    assert "not from this store" in told(examine(site, public_url=served.url)["public URL"])
    for forged in ("x", "a." + "0" * 64, "\xe4.\xe4"):
        reply = served.client().get("account", headers={echo.HEADER: forged.encode("latin-1")})
        assert reply.status_code == 401


def test_a_server_that_speaks_https_itself(site, monkeypatch):
    authority, [port] = Authority(site.folder / "tls"), parts.free_ports(1)
    site.settings |= {"tls_cert": authority.cert, "tls_key": authority.key}
    site.settings["public_url"] = f"https://127.0.0.1:{port}"
    with (site.folder / "log").open("wb") as log, Path("/dev/null").open() as nothing:
        site.process = site.spawn(["serve", "--port", port], nothing, log, log)
    eventually(lambda: "is serving" in (site.folder / "log").read_text())
    assert "not trusted" in told(examine(site)["public URL"])
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.root))
    found = examine(site)
    assert (levels(found), "No proxy" in found["proxy client address"].summary) == ({"good"}, True)
