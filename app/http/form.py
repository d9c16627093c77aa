"""Streams the files of a multipart form. Nothing is spooled, since that would be plaintext."""

from collections.abc import AsyncIterable, AsyncIterator

from multipart import MultipartError, MultipartSegment, PushMultipartParser, parse_options_header

from app.runtime.errors import InvalidRequestError, MediaTypeError
from offload.format import Buffer

_MOST_PARTS = 1000
_MOST_FIELD_BYTES = 1024
_NOT_FOR_A_PART = (
    *("Content-Digest", "Repr-Digest", "Digest", "Content-MD5"),
    *("Content-Range", "Content-Encoding"),
)

_Event = MultipartSegment | bytes | None


class Part:
    """A form's part. Read it to its end, or not at all, before asking for the next."""

    def __init__(self, segment: MultipartSegment, events: AsyncIterator[_Event]) -> None:
        encoding = segment.header("Content-Transfer-Encoding", "binary")
        if encoding.lower() not in ("binary", "8bit", "7bit"):
            raise MediaTypeError("Send the bytes as they are, with no Content-Transfer-Encoding.")
        if any(segment.header(name) for name in _NOT_FOR_A_PART):
            raise InvalidRequestError(
                "A part can't have a digest, a range or a Content-Encoding. Send it by PUT."
            )
        if not segment.filename and "filename*" in segment.header("Content-Disposition", ""):
            raise InvalidRequestError('Name each file by a quoted filename="…".')
        self.field = segment.name
        self.filename = segment.filename
        self._events = events

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while isinstance(piece := await anext(self._events, None), bytes):
            yield piece

    async def text(self) -> str:
        value = b""
        async for piece in self:
            value += piece
            if len(value) > _MOST_FIELD_BYTES:
                raise InvalidRequestError('A long part has no quoted filename="…".')
        return value.decode(errors="replace")


async def parts(content_type: str, body: AsyncIterable[Buffer]) -> AsyncIterator[Part]:
    media_type, options = parse_options_header(content_type)
    if media_type != "multipart/form-data" or not options.get("boundary"):
        raise MediaTypeError("Send multipart/form-data, or PUT one file's bytes under /files.")
    events = _events(options["boundary"], body)
    async for event in events:
        if isinstance(event, MultipartSegment):
            yield Part(event, events)


async def _events(boundary: str, body: AsyncIterable[Buffer]) -> AsyncIterator[_Event]:
    try:
        with PushMultipartParser(
            boundary, max_header_size=16384, max_segment_count=_MOST_PARTS
        ) as parser:
            async for piece in body:
                for event in parser.parse(bytes(piece)):
                    yield bytes(event) if isinstance(event, bytearray) else event
    except MultipartError as error:
        raise InvalidRequestError(f"The form can't be read: {error}.") from None
