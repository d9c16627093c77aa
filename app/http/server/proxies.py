"""Takes a client's address and scheme from the X-Forwarded headers of a trusted proxy."""

from typing import Any, cast

from starlette.types import ASGIApp, Scope
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware


class TrustedProxies:
    """Sends a trusted proxy's requests to `proxied`, and all others to `direct`.

    uvicorn's own option would hide from the application whether the peer was a proxy.
    """

    def __init__(self, addresses: str, *, direct: ASGIApp, proxied: ASGIApp) -> None:
        self._direct = direct
        self._proxied: Any = ProxyHeadersMiddleware(cast("Any", proxied), addresses)
        self._trusted = self._proxied.trusted_hosts if addresses else ()

    def app_for(self, scope: Scope) -> ASGIApp:
        is_proxy = scope["client"] and scope["client"][0] in self._trusted
        return cast("ASGIApp", self._proxied) if is_proxy else self._direct
