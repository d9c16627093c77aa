"""The page, in Chromium."""

import socket
import subprocess

import pytest
from playwright.sync_api import expect

from tests.site import PASSWORD
from tests.support import EPOCH, eventually, noise, program

expect.set_options(timeout=20_000)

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
      proxy_request_buffering off; proxy_buffering off; client_max_body_size 0;
    }}
  }}
}}
"""


def sign_in(page, url, name, password=PASSWORD):
    page.goto(url)
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()


def upload(page, files, cipher=None):
    chosen = [
        {"name": name, "mimeType": "text/plain", "buffer": data} for name, data in files.items()
    ]
    page.get_by_label("Files").set_input_files(chosen)
    if cipher:
        page.get_by_label("Cipher").select_option(cipher)
    page.get_by_role("button", name="Upload").click()


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name, exact=True).click()
    return started.value


def set_up(page, link):
    page.goto(link)
    page.get_by_label("Name").fill("ann")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_label("Repeat it").fill("a slip of the finger")
    page.get_by_role("button", name="Create account").click()
    expect(page.get_by_role("alert")).to_contain_text("differ")
    page.get_by_label("Repeat it").fill(PASSWORD)
    page.get_by_role("button", name="Create account").click()
    expect(page.get_by_text("This folder is empty.")).to_be_visible()


def test_from_the_printed_link_to_the_same_bytes_back(site, page):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(site.start().url)
    expect(page.get_by_text("There is no account yet.")).to_be_visible()
    set_up(page, site.setup_link())
    expect(page.locator("#plain-http")).to_have_count(0)

    content = noise(2 * EPOCH + 1)
    upload(page, {"я,1.bin": content, "empty": b""}, "3des")
    expect(page.get_by_role("row", name="я,1.bin")).to_contain_text("8.0 MiB3des (legacy)")
    saved = download(page, "я,1.bin")
    assert (saved.suggested_filename, saved.path().read_bytes()) == ("я,1.bin", content)
    assert download(page, "empty").path().read_bytes() == b""

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    sign_in(page, site.url, "ann", "wrong password")
    expect(page.get_by_role("alert")).to_have_text("The name or the password is wrong.")
    sign_in(page, site.url, "ann")
    expect(page.get_by_role("link", name="empty")).to_be_visible()
    assert all(url.startswith(site.url) for url in requested)


def test_names_stay_exact_and_never_run(shared_site, api, page):
    folder = "f#?%41 &"
    api.put(f"folders/{folder}".replace("%", "%25").replace("#", "%23").replace("?", "%3F"))
    names = ["a#b", "a&b", "a+b", "a b", "9%h", "a?b", "..\\x", "<img src=x onerror=alert(1)>.html"]
    files = {name: b"<script>alert(2)</script>" + name.encode() for name in names}
    sign_in(page, shared_site.url, api.name)
    page.get_by_role("link", name=f"{folder}/").click()
    expect(page.get_by_role("navigation")).to_have_text(f"Home / {folder}")
    upload(page, files)
    for name, content in files.items():
        assert download(page, name).path().read_bytes() == content
    assert sorted(api.names(folder)) == sorted(names)

    with page.expect_download():  # Even opened directly, it is saved and not shown.
        href = page.get_by_role("link", name=names[-1]).get_attribute("href")
        page.evaluate("url => { location.href = url }", href)


def test_a_refused_upload_says_why(shared_site, page):
    with shared_site.new_client(quota=10) as api:
        sign_in(page, shared_site.url, api.name)
        upload(page, {"large": noise(3 * EPOCH), "small": b"1"})
        expect(page.locator("#uploads li").first).to_contain_text("quota of 10 bytes")
        expect(page.locator("#items tr")).to_have_count(1)
        assert api.names() == ["small"]


def test_a_token_is_made_and_revoked(shared_site, api, page):
    sign_in(page, shared_site.url, api.name)
    page.get_by_text("API tokens").click()
    page.get_by_label("Label").fill("laptop")
    page.get_by_role("button", name="Create token").click()
    line = page.locator("#tokens li", has_text="laptop")
    expect(line).to_be_visible()
    with shared_site.client(page.locator("#token").inner_text()) as script:
        assert script.get("account").status_code == 200
        line.get_by_role("button", name="Revoke").click()
        expect(line).to_have_count(0)
        assert script.get("account").status_code == 401


def test_plain_http_on_a_lan_works_with_a_warning(shared_site, api, page):
    url = f"http://nas.lan:{shared_site.port}/"
    page.goto(url)
    expect(page.locator("#plain-http")).to_contain_text("not encrypted")
    sign_in(page, url, api.name)
    upload(page, {"f": b"over the LAN"})
    assert download(page, "f").path().read_bytes() == b"over the LAN"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize("suffix", ["/", ""], ids=["sub-path taken off", "sub-path left on"])
def test_behind_a_tls_proxy_under_a_sub_path(site, page, tmp_path, suffix):
    port, site.port = free_port(), free_port()
    site.start("--public-url", f"https://nas.lan:{port}/vault")
    certificate = (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=nas.lan -keyout key.pem -out cert.pem"
    )
    subprocess.run([program("openssl"), *certificate.split()], cwd=tmp_path, check=True)
    (tmp_path / "nginx.conf").write_text(NGINX.format(port=port, upstream=site.url + suffix))
    failed = []
    page.on("response", lambda reply: reply.ok or failed.append(reply.url))
    nginx = subprocess.Popen([program("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"])
    try:
        eventually(lambda: accepts(port))
        set_up(page, site.setup_link())
        upload(page, {"a b#c": noise(EPOCH)})
        assert download(page, "a b#c").path().read_bytes() == noise(EPOCH)
    finally:
        nginx.terminate()
        nginx.wait()
    [cookie] = page.context.cookies()
    assert (cookie["path"], cookie["secure"], cookie["httpOnly"]) == ("/vault", True, True)
    expect(page.locator("#plain-http")).to_have_count(0)
    assert failed == []
