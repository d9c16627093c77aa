"""Whole blobs in memory, through the public interface."""

import io

import offload

KEY = bytes(range(32))


def seal(data, cipher="aes-256-gcm", scheduler=None, key=KEY):
    file = io.BytesIO()
    with offload.Writer(file, key, cipher=cipher, scheduler=scheduler) as writer:
        writer.write(data)
    return file.getvalue()


def unseal(blob, scheduler=None, key=KEY):
    return offload.Reader(io.BytesIO(blob), key, scheduler=scheduler).read()


class Pipe(io.RawIOBase):
    """Can't seek, and gives at most `step` bytes a read."""

    def __init__(self, data, step=50_000):
        self._source = io.BytesIO(data)
        self._step = step

    def readable(self):
        return True

    def read(self, size=-1):
        return self._source.read(min(size, self._step))
