"""The app from its first start, on a LAN and behind a proxy."""

import json
import subprocess
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect

from tests.browser.manager import choose, download, expect_uploaded, press, row, upload
from tests.site import PASSWORD
from tests.support import EPOCH, accepts, eventually, free_port, noise, program

NGINX = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log off;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t;
  scgi_temp_path t;
  server {{
    listen 127.0.0.1:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
    location /vault/ {{
      proxy_pass {upstream}; proxy_http_version 1.1;
      proxy_request_buffering off; proxy_buffering off; client_max_body_size 2m;
    }}
  }}
}}
"""
IMAGE_SIZE = """async (src) => {
  const image = Object.assign(new Image(), {src});
  await image.decode();
  return `${image.width}x${image.height}`;
}"""


def sign_in(page, url, name):
    page.goto(url)
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    press(page, "Sign in")


def set_up(page, link):
    page.goto(link)
    page.get_by_label("Name").fill("ann")
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_label("Repeat it").fill("a slip of the finger")
    press(page, "Create account")
    expect(page.get_by_role("alert")).to_contain_text("differ")
    page.get_by_label("Repeat it").fill(PASSWORD)
    press(page, "Create account")
    expect(page.get_by_text("This folder is empty")).to_be_visible()


def check_installable(page, home):
    """The manifest as the browser reads it. No worker or cache may keep anyone's files."""
    found = page.context.new_cdp_session(page).send("Page.getAppManifest")
    manifest = found["manifest"]
    assert (found["errors"], manifest["startUrl"], manifest["scope"]) == ([], home, home)
    for icon in json.loads(found["data"])["icons"]:
        size = page.evaluate(IMAGE_SIZE, urljoin(found["url"], icon["src"]))
        assert size == icon["sizes"]
    kept = "Promise.all([caches.keys(), navigator.serviceWorker.getRegistrations()])"
    assert page.evaluate(kept) == [[], []]


def test_from_the_printed_link_to_the_same_bytes_back_on_the_reference_device(site, page):
    hide = "import sys; sys.modules['offload._native'] = None; import app.cli.main as m; m.main()"
    site.launcher = [site.launcher[0], "-c", hide]
    page.goto(site.start().url)
    expect(page.get_by_text("There is no account yet.")).to_be_visible()
    set_up(page, site.setup_link())
    expect(page.locator("#slow")).to_contain_text("on the reference device")
    expect(page.locator("#plain-http")).to_have_count(0)

    upload(page, {"я,1.bin": noise(100_000), "empty": b""})
    expect_uploaded(page, 2)
    saved = download(page, "я,1.bin")
    assert (saved.suggested_filename, saved.path().read_bytes()) == ("я,1.bin", noise(100_000))
    assert download(page, "empty").path().read_bytes() == b""

    press(page, "Sign out")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    sign_in(page, site.url, "ann")
    expect(row(page, "empty")).to_be_visible()


def test_plain_http_on_a_lan_works_with_a_warning(shared_site, api, page, tmp_path):
    url = f"http://nas.lan:{shared_site.port}/"
    sign_in(page, url, api.name)
    (tmp_path / "f").write_bytes(noise(EPOCH + 1))
    upload(page, tmp_path / "f")
    expect_uploaded(page, 1)
    expect(page.locator("#plain-http")).to_contain_text("not encrypted")
    expect(page.locator("#slow")).to_have_count(0)
    assert download(page, "f").path().read_bytes() == noise(EPOCH + 1)

    # Such a page has no navigator.clipboard.
    choose(page, "f", "Share")
    press(page, "Create link")
    press(page.get_by_role("dialog"), "Copy")
    expect(page.get_by_text("The link is copied.")).to_be_visible()
    press(page, "Close")
    page.get_by_role("searchbox").press("ControlOrMeta+v")
    [link] = api.get("shares").json()["items"]
    expect(page.get_by_role("searchbox")).to_have_value(url + link["url"].split("/", 3)[3])


@pytest.mark.parametrize(
    "suffix",
    ["/", pytest.param("", marks=pytest.mark.long)],
    ids=["sub-path taken off", "sub-path left on"],
)
def test_behind_a_tls_proxy_under_a_sub_path(site, page, tmp_path, suffix):
    port, site.port = free_port(), free_port()
    site.start("--public-url", f"https://nas.lan:{port}/vault")
    certificate = (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=nas.lan -keyout key.pem -out cert.pem"
    )
    subprocess.run([program("openssl"), *certificate.split()], cwd=tmp_path, check=True)
    (tmp_path / "nginx.conf").write_text(NGINX.format(port=port, upstream=site.url + suffix))
    statuses = set()
    page.on("response", lambda reply: statuses.add(reply.status))
    nginx = subprocess.Popen([program("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"])
    try:
        eventually(lambda: accepts(port))
        set_up(page, site.setup_link())
        (tmp_path / "a b#c").write_bytes(noise(EPOCH))
        upload(page, tmp_path / "a b#c")
        expect_uploaded(page, 1)
        assert download(page, "a b#c").path().read_bytes() == noise(EPOCH)
        check_installable(page, f"https://nas.lan:{port}/vault/")
        choose(page, "a b#c", "Share")
        press(page, "Create link")
        link = page.get_by_role("textbox", name="Link").input_value()
        assert link.startswith(f"https://nas.lan:{port}/vault/s/")
        press(page, "Close")
        page.get_by_role("link", name="Account").click()
        press(page, "Connect a device")
        address = page.get_by_role("textbox", name="Address")
        expect(address).to_have_value(f"https://nas.lan:{port}/vault/dav/")
    finally:
        nginx.terminate()
        nginx.wait()
    cookies = [(each["path"], each["secure"], each["httpOnly"]) for each in page.context.cookies()]
    assert sorted(cookies) == [("/vault", True, True), ("/vault/api/v1", True, True)]
    expect(page.locator("#plain-http")).to_have_count(0)
    # The proxy takes bodies of 2 MiB, so the upload had to find a size of piece that passes.
    assert {status for status in statuses if status >= 400} == {413}
