"""The tus protocol, by hand."""

import base64

TUS = {"Tus-Resumable": "1.0.0"}
BYTES = TUS | {"Content-Type": "application/offset+octet-stream"}


def b64(value):
    return base64.b64encode(value.encode() if isinstance(value, str) else value).decode()


def post(api, path, length, headers=(), content=b"", params=None, **metadata):
    pairs = ",".join(f"{key} {b64(value)}" for key, value in {"path": path, **metadata}.items())
    size = {"Upload-Defer-Length": "1"} if length is None else {"Upload-Length": str(length)}
    headers = (BYTES if content else TUS) | size | {"Upload-Metadata": pairs} | dict(headers)
    return api.post("uploads", headers=headers, content=content, params=params)


class Tus:
    def __init__(self, api, path, length, **more):
        self.api, self.created = api, post(api, path, length, **more).raise_for_status()
        self.url = self.created.headers["location"].removeprefix("/api/v1/")

    def head(self):
        return self.api.head(self.url, headers=TUS)

    def offset(self):
        return int(self.head().raise_for_status().headers["upload-offset"])

    def patch(self, offset, content, headers=()):
        headers = BYTES | {"Upload-Offset": str(offset)} | dict(headers)
        return self.api.patch(self.url, content=content, headers=headers)

    def send(self, content, step, start=0):
        for offset in range(start, len(content), step):
            reply = self.patch(offset, content[offset : offset + step]).raise_for_status()
        return reply

    def begin(self, offset, declared, content, *headers):
        """A request whose body is not all there yet."""
        lines = [f"{name}: {value}" for name, value in BYTES.items()]
        lines += [f"Upload-Offset: {offset}", f"Content-Length: {declared}", *headers]
        return self.api.raw(f"PATCH {self.url}", *lines, body=content)
