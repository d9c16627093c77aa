"""A server's URL, in the one spelling by which two are compared."""

import ipaddress

import httpx

from app.client.console import tell
from app.client.errors import ClientError


def normal(text: str) -> str:
    text = text.strip()
    try:
        url = httpx.URL(text if "://" in text else f"https://{text}")
        if "://" not in text and is_this_machine(str(url)):
            url = httpx.URL(f"http://{text}")
        usable = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 65536
    except (httpx.InvalidURL, ValueError):
        usable = False
    if not usable or url.userinfo or url.query or url.fragment:
        raise ClientError("usage", "Write the server's URL like https://files.example.org.")
    return str(url).rstrip("/?#")


def is_this_machine(url: str) -> bool:
    host = httpx.URL(url).host
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def warn_if_exposed(url: str) -> None:
    if url.startswith("http:") and not is_this_machine(url):
        tell(f"Warning: {url} is plain HTTP. Passwords, tokens and files travel unencrypted.")
