"""Splits a request's body into the pieces of a resumable upload."""

from collections.abc import AsyncIterable, AsyncIterator, Callable, Sequence

from app.runtime.errors import BrokenUploadError, SilentBodyError, StrongroomError
from offload.format import Buffer

PIECE_SIZE = 32 << 20
"""What a killed server loses of a request, with what was still on its way to the disk."""


class PieceSplitter:
    """It looks a chunk ahead, so that a body that is too long fails before its piece ends."""

    def __init__(
        self, body: AsyncIterable[Buffer], check_size: Callable[[int], None], all_or_nothing: bool
    ) -> None:
        self.breakage: StrongroomError | None = None
        """Why the body ended early. The last piece then ends as if nothing were wrong."""
        self._chunks = aiter(body)
        self._check_size = check_size
        self._all_or_nothing = all_or_nothing
        self._ahead: Buffer | None = None
        self._size = 0

    async def has_more(self) -> bool:
        if self._ahead is None and self.breakage is None:
            try:
                self._ahead = await anext(self._chunks, None)
            except (BrokenUploadError, SilentBodyError) as error:
                if self._all_or_nothing:
                    raise
                self.breakage = error
            if self._ahead is not None:
                self._size += len(self._ahead)
                self._check_size(self._size)
        return self._ahead is not None

    async def piece(self, front: Sequence[Buffer]) -> AsyncIterator[Buffer]:
        for chunk in front:
            yield chunk
        size = 0
        while await self.has_more() and (size < PIECE_SIZE or self._all_or_nothing):
            chunk, self._ahead = self._ahead or b"", None
            size += len(chunk)
            yield chunk
