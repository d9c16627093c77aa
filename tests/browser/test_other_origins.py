"""Resumable uploads from another site's page."""

import pytest

from tests.service.signing_in import sign_in
from tests.support import node_package
from tests.upkeep.s3_front import Mock

pytestmark = pytest.mark.once

UPLOAD = """([endpoint, token, metadata]) => new Promise((resolve) => {
  new tus.Upload(new Blob(["0123456789"]), {
    endpoint, metadata, chunkSize: 4, retryDelays: null, addRequestId: true,
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    onSuccess: () => resolve("done"),
    onError: (error) => resolve(error.originalResponse?.getStatus() ?? "blocked"),
  }).start();
})"""
FETCH = "(url) => fetch(url).then(() => 'read', () => 'blocked')"


def as_uppy(name, folder="null"):
    names = {"name": name, "filename": name, "relativePath": folder}
    return names | {"type": "text/plain", "filetype": "text/plain"}


def test_only_a_listed_origin_uploads(chromium, site):
    script = (node_package("tus-js-client") / "dist" / "tus.min.js").read_text()
    html = (200, {"Content-Type": "text/html"}, b"<title>Another site</title>")
    with Mock(lambda _: html) as listed, Mock(lambda _: html) as other, chromium.new_page() as page:
        api = site.start(cors_origins=f"https://example.org, {listed.url.upper()}/").new_client()
        uploads = f"{site.url}/api/v1/uploads"

        def upload_from(origin, *arguments):
            page.goto(origin.url)
            page.add_script_tag(content=script)
            return page.evaluate(UPLOAD, list(arguments))

        assert upload_from(other, uploads, api.token, as_uppy("no")) == "blocked"
        assert upload_from(listed, uploads, None, as_uppy("no")) == 401
        assert upload_from(listed, uploads, api.token, as_uppy("ä.txt")) == "done"
        assert upload_from(listed, uploads, api.token, as_uppy("b", "/in/b")) == "done"
        link = api.post("shares", json={"path": "in", "kind": "drop"}).raise_for_status().json()
        dropping = f"{site.url}/api/v1/links/{link['url'].rpartition('/')[2]}/uploads"
        assert upload_from(listed, dropping, None, as_uppy("c")) == "done"
        assert page.evaluate(FETCH, f"{site.url}/healthz") == "blocked"
    assert (api.names(), api.names("in")) == (["ä.txt", "in"], ["b", "c"])
    assert api.fetch("ä.txt") == api.fetch("in/c") == b"0123456789"

    browser = site.client()
    sign_in(browser, api.name).raise_for_status()
    assert browser.get("uploads", headers={"Origin": other.url}).status_code == 200
    reply = browser.get("uploads", headers={"Origin": listed.url})
    assert (reply.status_code, "access-control-allow-credentials" in reply.headers) == (401, False)
