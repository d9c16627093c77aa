"""What `put` can learn of the files on the server."""

from collections.abc import Iterable
from typing import Protocol

from app.client import names
from app.client.errors import ClientError
from app.client.names import RemotePath
from app.client.remote import Remote
from app.client.replies import Item


class RemoteTree(Protocol):
    """A `Remote` is one, if its token may read."""

    def is_folder(self, path: RemotePath) -> bool: ...

    def item(self, path: RemotePath) -> Item | None: ...

    def file(self, path: RemotePath) -> Item | None: ...

    def children(self, folder: RemotePath) -> Iterable[Item]: ...


class AddOnlyTree:
    """For a token that sees no files."""

    def __init__(self, remote: Remote) -> None:
        self._remote = remote

    def is_folder(self, path: RemotePath) -> bool:
        """With `If-Match: *`, the request to make a folder succeeds only if it is there already."""
        try:
            if path:
                route = names.route("folders", path)
                self._remote.repeatable("PUT", route, headers={"if-match": "*"})
        except ClientError as error:
            if error.code not in ("precondition_failed", "conflict"):
                raise
            return False
        return True

    def item(self, path: RemotePath) -> None:
        return None

    def file(self, path: RemotePath) -> None:
        return None

    def children(self, folder: RemotePath) -> Iterable[Item]:
        return ()
