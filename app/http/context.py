"""What every route can ask for."""

from typing import Annotated

from fastapi import Depends, Request

from app.store.store import Store


def store_of(request: Request) -> Store:
    store: Store = request.scope["app"].state["store"]
    return store


async def _store(request: Request) -> Store:
    return store_of(request)


OpenStore = Annotated[Store, Depends(_store)]


def is_encrypted(request: Request) -> bool:
    """Whether the browser reached us over TLS, which may have ended at a proxy."""
    origin = request.headers.get("origin", "")
    if origin.startswith(("http://", "https://")):
        return origin.startswith("https://")
    public_url = store_of(request).settings.public_url or ""
    return request.scope["scheme"] == "https" or public_url.startswith("https://")


def root_url(request: Request) -> str:
    """The service's URL as users see it, with no slash at its end."""
    return store_of(request).settings.public_url or str(request.base_url).rstrip("/")
