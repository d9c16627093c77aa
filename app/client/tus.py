"""One upload by tus 1.0, which goes on from wherever the server says that it is."""

import base64
import re
from collections.abc import Callable, Iterator

import httpx

from app.client.errors import ClientError, TransientError
from app.client.progress_bars import OnProgress
from app.client.remote import Remote, etag_of

Read = Callable[[int, int], bytes | memoryview]
"""Gives exactly `size` bytes at `offset`, or raises."""

PIECE = 32 << 20
"""Well under the 100 MB that proxies commonly allow, and little to hold for standard input."""
_CHUNK = 1 << 20
_VERSION = {"tus-resumable": "1.0.0"}


class TusUpload:
    def __init__(self, remote: Remote, upload_id: str) -> None:
        self.id = upload_id
        self.offset = 0
        self.etag: str | None = None
        """The new version's ETag, once the upload has finished."""
        self.digest: dict[str, str] = {}
        """Headers for the server to check, if one request sends the whole file."""
        self._remote = remote
        self._route = f"uploads/{upload_id}"
        self._offset_is_known = True
        self._length_is_known = True

    @classmethod
    def create(
        cls,
        remote: Remote,
        metadata: dict[str, str],
        size: int | None,
        precondition: dict[str, str],
    ) -> "TusUpload":
        pairs = (
            f"{key} {base64.b64encode(text.encode()).decode()}" for key, text in metadata.items()
        )
        length = {"upload-defer-length": "1"} if size is None else {"upload-length": str(size)}
        headers = _VERSION | length | precondition | {"upload-metadata": ",".join(pairs)}
        reply = remote.repeatable("POST", "uploads", headers=headers)
        # Only the id is taken, so that no Location can lead the token to another place.
        found = re.search(r"/uploads/([0-9a-f]{32})$", reply.headers.get("location", ""))
        if found is None:
            raise remote.unexpected_reply()
        upload = cls(remote, found[1])
        upload._length_is_known = size is not None
        upload.etag = etag_of(reply)  # An empty file is finished as it is created.
        return upload

    def find(self) -> bool:
        """Ask for the upload's offset. False if the server no longer has the upload."""
        try:
            self._remote.retry(self._ask_offset)
        except ClientError as error:
            if error.code != "not_found":
                raise
            return False
        return True

    def send(self, read: Read, stop: int, on_progress: OnProgress, *, last: bool) -> None:
        """Send all up to `stop`. If that is the `last` byte, the file is then listed."""

        def attempt() -> None:
            if not self._offset_is_known:
                self._ask_offset()
            while self.offset < stop or (last and not self._length_is_known):
                on_progress(self.offset)
                size = self._remote.body_limit.of(min(PIECE, stop - self.offset))
                end = self.offset + size
                try:
                    self._patch(read, end, on_progress, last=last and end == stop)
                except ClientError as error:
                    if not self._remote.body_limit.lower_for(error, size):
                        raise
                    self._ask_offset()
            if self.offset != stop:
                raise self._remote.unexpected_reply()

        try:
            self._remote.retry(attempt, lambda: self.offset)
        except ClientError as error:
            if error.code == "not_found":
                raise ClientError("upload_lost", "The server dropped the upload.") from None
            raise

    def abandon(self) -> None:
        """Cancel the upload to free its quota now. If this fails, the upload expires later."""
        self._remote.best_effort("DELETE", self._route, headers=_VERSION)

    def _patch(self, read: Read, end: int, on_progress: OnProgress, *, last: bool) -> None:
        start = self.offset

        def chunks() -> Iterator[bytes | memoryview]:
            for offset in range(start, end, _CHUNK):
                self._remote.check_running()
                size = min(_CHUNK, end - offset)
                yield read(offset, size)
                on_progress(offset + size)

        headers = _VERSION | {
            "content-type": "application/offset+octet-stream",
            "content-length": str(end - start),
            "upload-offset": str(start),
            **(self.digest if last and not start else {}),
        }
        if last and not self._length_is_known:
            headers["upload-length"] = str(end)
        self._offset_is_known = False
        try:
            reply = self._remote.once("PATCH", self._route, headers=headers, content=chunks())
        except ClientError as error:
            if error.code == "offset_mismatch":
                raise TransientError(error.code, error.detail) from None
            raise
        self._take_offset(reply)
        self._length_is_known |= last
        if self.offset != end:
            self._offset_is_known = False
            raise TransientError("offset_mismatch", "The server kept only part of a piece.")

    def _ask_offset(self) -> None:
        reply = self._remote.once("HEAD", self._route, headers=_VERSION)
        self._take_offset(reply)
        self._length_is_known = "upload-length" in reply.headers

    def _take_offset(self, reply: httpx.Response) -> None:
        offset = reply.headers.get("upload-offset", "")
        if not re.fullmatch(r"[0-9]{1,19}", offset):
            raise self._remote.unexpected_reply()
        self.offset, self._offset_is_known = int(offset), True
        self.etag = etag_of(reply)
