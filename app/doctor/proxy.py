"""Checks of whatever stands between users and the server. The remedies are in nginx's words."""

import ssl
import time
from collections.abc import Iterator

from app.doctor.findings import SkippedError, Verdict, bad, good, warning
from app.doctor.installation import Installation
from app.doctor.public_address import PublicAddress, Reply
from app.http import echo

_FILE = "/api/v1/files/doctor"
_ENCODED = "/api/v1/files/a%20b%2Fc%25%3F%23%C3%A4+d"
_METHODS = {
    _FILE: ("PUT", "PATCH", "DELETE"),
    "/dav/doctor": ("OPTIONS", "PROPFIND", "PROPPATCH", "MKCOL", "COPY", "MOVE", "LOCK", "UNLOCK"),
}
_HOP_BY_HOP = "keep-alive, doctor"
"""A value of Connection, which no HTTP proxy passes on."""
_LENGTHS = {"2 MiB": 2 << 20, "128 MiB": 128 << 20, "8 GiB": 8 << 30}
_PAUSES = (4, 16)
"""In tenths of a second. The longer one rules out that a busy machine hid the shorter."""


def reachable(site: Installation) -> Verdict:
    if (url := site.settings().public_url) is None:
        raise SkippedError("STRONGROOM_PUBLIC_URL is not set.")
    address = PublicAddress(url, site.unlocked().ring)
    try:
        reply = address.ask("GET", _FILE)
    except ssl.SSLCertVerificationError as error:
        return bad(
            f"The certificate at {url} is not trusted: {error.verify_message}",
            "Serve a current one for that name, with its chain. If it is from an authority of "
            "your own, name that one's certificate in SSL_CERT_FILE.",
        )
    except OSError as error:
        advice = "Start the server and its proxy, and check the name, the port and the firewall."
        return bad(f"{url} doesn't answer: {error.strerror or error}.", advice)
    if reply.seen:
        site.address.value = address
        return good(f"{url} leads to this store's server.")
    if reply.status in (502, 503, 504):
        advice = "Start the server, and check the address that the proxy passes requests to."
    elif reply.status // 100 == 3:
        advice = "Set STRONGROOM_PUBLIC_URL to the address that it redirects to."
    else:
        advice = (
            "Check STRONGROOM_PUBLIC_URL and the proxy's rules. Another store or an older release "
            "may be there, or the proxy may ask for a sign-in of its own."
        )
    return bad(f"{url} answers with {reply.status}, and not from this store's server.", advice)


def _echoed(reply: Reply) -> Reply:
    if not reply.seen:
        raise SkippedError(f"The proxy answered the test's request itself, with {reply.status}.")
    return reply


def headers(site: Installation) -> Verdict:
    address = site.address()
    sent = {"authorization": "Bearer doctor", "if-match": echo.ETAG}
    sent["destination"] = f"{address.url}/dav/doctor"
    seen = _echoed(address.ask("DELETE", _FILE, sent)).seen["headers"]
    if seen["host"].lower() != address.host.lower():
        summary = f"Host arrives as {seen['host'][:100]!r}, so S3 clients' signatures fail."
        return bad(summary, "Pass it on as it came: proxy_set_header Host $http_host;")
    for name in sent:
        if seen[name] != sent[name]:
            return bad(f"The proxy changes or drops {name.title()}.", "Pass it on as it came.")
    return good("Host, Authorization, If-Match and Destination arrive as they were sent.")


def client_address(site: Installation) -> Verdict:
    seen = _echoed(site.address().ask("GET", _FILE, {"Connection": _HOP_BY_HOP})).seen
    if seen["headers"]["connection"] == _HOP_BY_HOP:
        return good("No proxy stands in between.")
    shared = "so all users share one address, and its limit on failed sign-ins."
    if not seen["headers"]["x-forwarded-for"]:
        advice = "Have it set that: proxy_set_header X-Forwarded-For $remote_addr;"
        return warning(f"The proxy sets no X-Forwarded-For, {shared}", advice)
    if not seen["is_believed"]:
        advice = f"Add {seen['client']} to the server's STRONGROOM_TRUSTED_PROXIES."
        return warning(f"The server doesn't believe the proxy's X-Forwarded-For, {shared}", advice)
    return good("The server believes the proxy's X-Forwarded headers.")


def body_limit(site: Installation) -> Verdict:
    address, largest = site.address(), site.settings().max_file_size
    advice = "Lift its limit, as Strongroom has its own: client_max_body_size 0;"
    for name, length in _LENGTHS.items():
        if length <= largest and address.refuses_length(_FILE, length):
            judge = bad if length < echo.MOST_BYTES else warning
            return judge(f"The proxy refuses a body of {name}.", advice)
    size = min(echo.MOST_BYTES, largest)
    reply = address.ask("PUT", _FILE, {"Content-Length": str(size)}, [bytes(size)])
    if reply.seen.get("received") != size:
        return bad(f"A body of {size / 2**20:.3g} MiB gets {reply.status} from the proxy.", advice)
    return good("Large bodies are let through.")


def etag(site: Installation) -> Verdict:
    found = _echoed(site.address().ask("GET", _FILE, {"Accept-Encoding": "gzip"})).headers["etag"]
    if found != echo.ETAG:
        return warning(
            f"The proxy {'changes' if found else 'drops'} ETag, which clients need to resume a "
            "download and to overwrite safely.",
            "Don't compress or rewrite Strongroom's replies: gzip off;",
        )
    return good("ETag comes back as it was sent.")


def buffering(site: Installation) -> Verdict:
    """Pause in the middle of both bodies. A proxy that buffers one hides its pause."""
    held = {"uploads": "proxy_request_buffering off;", "downloads": "proxy_buffering off;"}
    for tenths in _PAUSES:
        pause, asked = tenths / 10, {"Content-Length": "2", echo.PAUSE_HEADER.decode(): str(tenths)}
        reply = _echoed(site.address().ask("PUT", _FILE, asked, _two_bytes(pause)))
        for name, seconds in (("uploads", reply.seen["seconds"]), ("downloads", reply.seconds)):
            if seconds > 0.6 * pause:
                held.pop(name, None)
        if not held:
            return good("Uploads and downloads stream through.")
    summary = f"The proxy buffers {' and '.join(held)}, and may put them on its disk unencrypted."
    return warning(summary, f"Turn that off: {' '.join(held.values())}")


def _two_bytes(pause: float) -> Iterator[bytes]:
    yield b"a"
    time.sleep(pause)
    yield b"b"


def methods(site: Installation) -> Verdict:
    refused = [
        method
        for path, listed in _METHODS.items()
        for method in listed
        if site.address().ask(method, path).seen.get("method") != method
    ]
    if refused:
        advice = "Let every method through, on every path. Look for limit_except or a firewall."
        return bad(f"The proxy doesn't pass on {', '.join(refused)}.", advice)
    return good("All methods of the API and of WebDAV arrive.")


def encoded_paths(site: Installation) -> Verdict:
    address = site.address()
    if address.ask("GET", _ENCODED).seen.get("path") not in (_ENCODED, address.base + _ENCODED):
        return bad(
            "The proxy refuses or rewrites a path with encoded characters, so some names fail.",
            "Pass the path on as it came: write proxy_pass with no path, not even a slash.",
        )
    return good("Encoded paths arrive as they were sent.")
