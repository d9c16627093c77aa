"""The pages that need no account."""

import re
from functools import lru_cache

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from app.http.context import OpenStore, root_url
from app.links import visits
from app.runtime.errors import LinkExpiredError, NotFoundError
from app.web import reference
from app.web.pages import page

router = APIRouter(include_in_schema=False)

_WITH_PUNCTUATION = re.compile(r"([\w-]{32})[\W_]+", re.ASCII)
"""Mail and chat programs take what follows a link in its sentence for a part of it."""


@router.get("/s/{secret:path}")
async def link_page(secret: str, request: Request, store: OpenStore) -> Response:
    """The same page for every link, so a program that unfurls one learns no name.

    A used-up link gets 200: only the API sees the cookie that may still let this browser in.
    """
    if found := _WITH_PUNCTUATION.fullmatch(secret):
        return RedirectResponse(f"{store.settings.base_path}/s/{found[1]}")
    status = 200
    try:
        await visits.begin(store, secret)
    except (NotFoundError, LinkExpiredError) as error:
        status = error.status
    reply = page(request, "public_link.html", status)
    reply.headers.update({"referrer-policy": "no-referrer", "x-robots-tag": "noindex, nofollow"})
    return reply


@router.get("/reference")
async def reference_page(request: Request, store: OpenStore) -> HTMLResponse:
    root = root_url(request)
    return await store.on_thread(
        lambda: page(request, "reference.html", outline=_outline(request.app), root=root)
    )


@lru_cache(maxsize=1)
def _outline(app: FastAPI) -> reference.Outline:
    return reference.outline(app.openapi())
