"""How the object store and Vault are reached."""

import urllib.request
from urllib.parse import urlsplit


def proxy_for(url: str) -> str | None:
    """`HTTPS_PROXY` only tunnels to the host that the settings name. Plain HTTP never takes a
    proxy, which would see tokens and keys, and which Docker may put into every container."""
    address, proxy = urlsplit(url), urllib.request.getproxies().get("https")
    if not proxy or address.scheme != "https" or urllib.request.proxy_bypass(address.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
