"""Talking to one server: requests, their failures, and trying again."""

import copy
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, Self, TypeVar

import httpx
from pydantic import ValidationError
from socksio import SOCKSError

from app.client import addresses, names, spaces
from app.client.body_limit import BodyLimit
from app.client.errors import ClientError, StoppedError, TransientError
from app.client.names import RemotePath
from app.client.replies import (
    Account,
    Content,
    Folder,
    Item,
    Listing,
    Problem,
    Reply,
    Space,
    Spaces,
    Version,
    Versions,
)

T = TypeVar("T")
Model = TypeVar("Model", bound=Reply)

# Twice the server's own wait for a silent body: a board on a serial line is slow to answer.
_TIMEOUT = httpx.Timeout(120, connect=15)
_TRANSIENT_STATUSES = {408, 502, 503, 504}
_CODES_BY_STATUS = {
    401: "unauthenticated",
    403: "forbidden",
    404: "not_found",
    410: "not_found",
    412: "precondition_failed",
    413: "proxy_limit",
}
"""For replies with no problem document, as those to HEAD are."""
_IN_A_SPACE = re.compile(
    r"(files|folders|items|trash|versions)/.*"
    r"|activity|bundles.*|move|rewind|search|shares|trash|uploads|usage"
)
"""The routes that take `?space=`. The server refuses it elsewhere."""


class Remote:
    def __init__(
        self, url: str, token: str | None = None, *, space: str | None = None, retry_for: float = 0
    ) -> None:
        self.url = url
        self.space = space or ""
        self.retry_for = retry_for
        self.stopping = threading.Event()
        self.body_limit = BodyLimit()
        self._has_answered = False
        # A transport of our own leaves out the environment's proxy, whose loopback isn't ours.
        limits = httpx.Limits(max_connections=None)
        direct = httpx.HTTPTransport(limits=limits) if addresses.is_this_machine(url) else None
        try:
            self._http = httpx.Client(
                base_url=f"{url}/api/v1/",
                headers={"authorization": f"Bearer {token}"} if token else {},
                timeout=_TIMEOUT,
                limits=limits,
                transport=direct,
            )
        except (ValueError, httpx.InvalidURL):  # Their texts may quote the proxy's password.
            raise ClientError(
                "usage",
                "ALL_PROXY, HTTPS_PROXY, HTTP_PROXY or NO_PROXY can't be used. Write a proxy as "
                "socks5://HOST:PORT or http://HOST:PORT, and NO_PROXY as a list of hosts.",
            ) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def in_space(self, space: str | None) -> Self:
        """The same connection, for another space. None stands for the present one."""
        if space is None:
            return self
        other = copy.copy(self)
        other.space = spaces.resolve(space, self.spaces)
        vars(other).pop("root_id", None)
        return other

    @contextmanager
    def stream(self, method: str, route: str, **more: Any) -> Iterator[httpx.Response]:
        """One try. Redirects are not followed, so the token goes nowhere else."""
        self.check_running()
        if self.space and _IN_A_SPACE.fullmatch(route):
            more["params"] = more.get("params", {}) | {"space": self.space}
        try:
            with self._http.stream(method, route, **more) as reply:
                if not reply.is_success:
                    reply.read()
                    raise self._error_of(reply)
                self._has_answered = True
                yield reply
        except httpx.RequestError as error:
            reason = str(error).rstrip(".") or type(error).__name__
            raise TransientError("unreachable", f"No reply from {self.url}: {reason}.") from None
        except SOCKSError:
            detail = f"No reply from {self.url}: The proxy doesn't answer as SOCKS 5 does."
            raise TransientError("unreachable", detail) from None
        except httpx.InvalidURL:
            raise ClientError("invalid_name", "The path is too long.") from None

    def once(self, method: str, route: str, **more: Any) -> httpx.Response:
        with self.stream(method, route, **more) as reply:
            reply.read()
        return reply

    def repeatable(self, method: str, route: str, **more: Any) -> httpx.Response:
        """For a request that does no harm if it arrives twice."""
        return self.retry(lambda: self.once(method, route, **more))

    def best_effort(self, method: str, route: str, **more: Any) -> None:
        """One quick request whose failure is ignored, sent even while the command is ending."""
        # A closed client raises RuntimeError.
        with suppress(httpx.RequestError, SOCKSError, RuntimeError):
            self._http.request(method, route, timeout=5, **more)

    def retry(self, attempt: Callable[[], T], progress: Callable[[], int] = lambda: 0) -> T:
        """Try until `retry_for` seconds have gone by without `progress` rising.

        A server that has never answered gets one try: its URL may just be wrong.
        """
        best, deadline, pause = -1, 0.0, 0.0
        while True:
            try:
                return attempt()
            except TransientError as error:
                if progress() > best:
                    best, deadline, pause = progress(), time.monotonic() + self.retry_for, 0.05
                if not self._has_answered:
                    raise
                if time.monotonic() >= deadline:
                    raise self._give_up(error) from None
            self.stopping.wait(pause)
            pause = min(2 * pause, 3)

    def check_running(self) -> None:
        if self.stopping.is_set():
            raise StoppedError

    def parse(self, shape: type[Model], reply: httpx.Response) -> Model:
        try:
            return shape.model_validate_json(reply.content)
        except ValidationError:
            raise self.unexpected_reply() from None

    def unexpected_reply(self) -> ClientError:
        return ClientError("unreachable", f"{self.url} doesn't answer as Strongroom does.")

    @cached_property
    def account(self) -> Account:
        return self.parse(Account, self.repeatable("GET", "account"))

    @cached_property
    def spaces(self) -> list[Space]:
        return self.parse(Spaces, self.repeatable("GET", "spaces")).items

    @cached_property
    def is_add_only(self) -> bool:
        """Whether the token may only make new files and folders, and so can read nothing."""
        return any(space.rights == "add" for space in self.spaces)

    @cached_property
    def root_id(self) -> str:
        """The id of the folder where paths start: the space's top folder, or the token's own."""
        if self.is_add_only:  # Making a folder that exists changes nothing, and gives its id.
            return self.parse(Folder, self.repeatable("PUT", "folders/")).id
        return self.parse(Listing, self.repeatable("GET", "folders/", params={"limit": 1})).id

    def children(self, folder: RemotePath) -> Iterator[Item]:
        params: dict[str, str] = {}
        while True:
            reply = self.repeatable("GET", names.route("folders", folder), params=params)
            page = self.parse(Listing, reply)
            yield from page.items
            if page.next_cursor is None:
                return
            params = {"cursor": page.next_cursor}

    def is_folder(self, path: RemotePath) -> bool:
        if not path:
            return True
        try:
            reply = self.repeatable("GET", names.route("folders", path), params={"limit": 1})
        except ClientError as error:
            if error.code != "not_found":
                raise
            return False
        self.parse(Listing, reply)
        return True

    def versions(self, path: RemotePath) -> list[Version]:
        """The file's versions, the current one first. Empty if no file is at the path."""
        try:
            return self.parse(Versions, self.repeatable("GET", names.route("versions", path))).items
        except ClientError as error:
            if error.code != "not_found":
                raise
            return []

    def item(self, path: RemotePath) -> Item | None:
        """None if nothing is at the path, and for the top folder."""
        if not path:
            return None
        try:
            return self.parse(Item, self.repeatable("GET", names.route("items", path)))
        except ClientError as error:
            if error.code != "not_found":
                raise
            return None

    def file(self, path: RemotePath) -> Item | None:
        """None if a folder is at the path, or nothing."""
        item = self.item(path)
        return item if item and item.type == "file" else None

    def has_version(self, path: RemotePath, etag: str | None) -> bool:
        """Whether the file at the path has this ETag. An `add` token may ask this too.

        A request to make a folder there changes nothing: either its `If-Match` fails, or the file
        is in its way.
        """
        headers = {"if-match": etag.removeprefix("W/") if etag else "*"}
        try:
            self.repeatable("PUT", names.route("folders", path), headers=headers)
        except ClientError as error:
            if error.code not in ("precondition_failed", "conflict"):
                raise
            return error.code == "conflict"
        return False

    def crc32(self, path: RemotePath, version: Content) -> int | None:
        """The version's CRC-32. None if the version has gone, or is too damaged to tell."""
        if version.crc32 is not None:
            return int(version.crc32, 16)
        params = {"version": str(version.etag).strip('"')}
        try:
            return crc32_of(self.repeatable("HEAD", names.route("files", path), params=params))
        except ClientError as error:
            if error.code not in ("not_found", "http_error"):
                raise
            return None

    def check_access(self) -> None:
        """Raise now if the URL, the token or the space is wrong, and not once for each file."""
        try:
            _ = self.is_add_only
        except ClientError as error:
            if error.code == "not_found":
                raise self.unexpected_reply() from None
            raise
        if self.space:
            self.space = spaces.resolve(self.space, self.spaces)
        _ = self.root_id

    def _give_up(self, error: TransientError) -> ClientError:
        """Give up on the one file if the server still answers, else on everything."""
        try:
            self.once("GET", "account")
        except ClientError:
            return ClientError("unreachable", error.detail)
        return ClientError("transfer_failed", error.detail)

    def _error_of(self, reply: httpx.Response) -> ClientError:
        status = reply.status_code
        try:
            problem = Problem.model_validate_json(reply.content)
            code, detail = problem.code, problem.detail
        except ValidationError:
            code = (
                _CODES_BY_STATUS.get(status, "http_error") if self._has_answered else "unreachable"
            )
            detail = f"{self.url} answered {status} {reply.reason_phrase}."
        if code == "proxy_limit":
            detail += " A proxy limits the size of requests. In nginx, set client_max_body_size 0."
        if reply.is_redirect:
            code = "unreachable"
            detail = f"{self.url} redirects to {reply.headers.get('location')}. Check the URL."
        if code == "unauthenticated":
            detail += " Run `strongroom login`."
        return (TransientError if status in _TRANSIENT_STATUSES else ClientError)(code, detail)


def crc32_of(reply: httpx.Response) -> int | None:
    """The whole file's CRC-32, even if the reply holds only a range."""
    text = reply.headers.get("x-file-crc32", "")
    return int(text, 16) if re.fullmatch(r"[0-9a-f]{8}", text) else None


def etag_of(reply: httpx.Response) -> str | None:
    """As the server sent it. A proxy may drop it, or add `W/` or `-gzip` when it compresses."""
    found = re.search(r'"([^"-]*)', reply.headers.get("etag", ""))
    return f'"{found[1]}"' if found else None
