"""Users of WebDAV, of Nextcloud's chunks and of S3's parts, for the test that kills the server."""

import hashlib
import itertools
from xml.etree import ElementTree

from tests.dav.support import DAV, entries
from tests.s3.support import BUCKET, MIB, S3
from tests.support import F
from tests.upkeep.crashing import PATHS, User


class _WebDavUser(User):
    def __init__(self, site, seed):
        super().__init__(site.new_client(), seed)
        self._url = site.url
        for folder in "ab":
            self.api.put(f"folders/{folder}").raise_for_status()

    def _send(self, method, address, content=None, **headers):
        fields = {name.replace("_", "-"): str(value) for name, value in headers.items()}
        return self.api.request(method, f"{self._url}/{address}", content=content, headers=fields)


class DriveUser(_WebDavUser):
    """Saves in each of the ways that editors have. Every request of a save is whole or absent."""

    def webdav_put(self):
        self._put(self._random.choice(PATHS))

    def webdav_move(self):
        self._move(self._random.choice(self._documents()), self._random.choice(PATHS))

    def editor_save(self):
        document = self._random.choice(self._documents())
        draft, old, backup = f"{document}.draft", f"{document}.old", f"{document}~"
        match self._random.randrange(4):
            case 0:
                self._put(draft)
                self._move(draft, document)
            case 1:
                self._put(draft)
                self._delete(document)
                self._move(draft, document)
            case 2:
                self._put(draft)
                self._move(document, old)
                self._move(draft, document)
                self._delete(old)
            case 3:
                self._move(document, backup)
                self._put(document)

    def _choices(self):
        changes = [self.webdav_move, self.editor_save] * 3 if self._documents() else []
        return [*[self.webdav_put] * 4, self.empty_trash, *changes]

    def _documents(self):
        return [path for path in PATHS if path in self.files]

    def _put(self, path):
        content = self._content()
        self._change(
            self.files | {path: content}, lambda: self._send("PUT", f"dav/{path}", content)
        )

    def _move(self, source, target):
        if source != target:
            after = self._less(source) | {target: self.files[source]}
            to = f"{self._url}/dav/{target}"
            self._change(after, lambda: self._send("MOVE", f"dav/{source}", destination=to))

    def _delete(self, path):
        self._change(self._less(path), lambda: self._send("DELETE", f"dav/{path}"))

    def _less(self, gone):
        return {path: content for path, content in self.files.items() if path != gone}


class _Upload:
    def __init__(self, name, path, pieces):
        self.name, self.path = name, path
        self.pieces = dict(enumerate(pieces, 1))
        self.content = b"".join(pieces)
        self.kept = {}
        """The pieces that were acknowledged, by number."""


class _InPieces(User):
    """An upload that a kill has cut off must have every acknowledged piece, and be finished."""

    _upload = None

    def check(self):
        super().check()
        if (upload := self._upload) and self.files.get(upload.path) != upload.content:
            assert upload.kept.items() <= self._listed(upload).items()
            self._finish(upload)
            super().check()
        self._upload = None

    def _finish(self, upload):
        self._upload = upload
        missing = [number for number in upload.pieces if number not in upload.kept]
        for number in self._random.sample(missing, len(missing)):
            upload.kept[number] = self._send_piece(upload, number)
        self._change(self.files | {upload.path: upload.content}, lambda: self._join(upload))
        self._upload = None


class ChunkUser(_InPieces, _WebDavUser):
    _numbers = itertools.count()

    def chunked_upload(self):
        name = f"remote.php/dav/uploads/{self.api.name}/upload-{next(self._numbers)}"
        pieces = [self._content(size) for size in (2 * F, F + 1, 9)]
        upload = _Upload(name, self._random.choice(PATHS), pieces)
        self._send("MKCOL", name, destination=self._address_of(upload)).raise_for_status()
        self._finish(upload)

    def _choices(self):
        return [self.chunked_upload]

    def _send_piece(self, upload, number):
        self._send("PUT", f"{upload.name}/{number}", upload.pieces[number]).raise_for_status()
        return len(upload.pieces[number])

    def _listed(self, upload):
        chunks = entries(self._send("PROPFIND", upload.name, depth=1))[1:]
        return {int(each.name): int(each.text(f"{DAV}getcontentlength")) for each in chunks}

    def _join(self, upload):
        return self._send(
            "MOVE",
            f"{upload.name}/.file",
            destination=self._address_of(upload),
            oc_total_length=len(upload.content),
            oc_checksum=f"SHA1:{hashlib.sha1(upload.content).hexdigest()}",
        )

    def _address_of(self, upload):
        return f"{self._url}/remote.php/dav/files/{self.api.name}/{upload.path}"


class MultipartUser(_InPieces):
    def __init__(self, site, seed):
        super().__init__(site.new_client(), seed)
        self._s3 = S3(site, self.api)
        self._s3.send("PUT", BUCKET).raise_for_status()

    def multipart_upload(self):
        path = f"{BUCKET}/object"
        begun = self._s3.send("POST", f"{path}?uploads").raise_for_status()
        name = f"{path}?uploadId={ElementTree.fromstring(begun.content).findtext('{*}UploadId')}"
        # All parts but the last have at least 5 MiB.
        sizes = self._random.choice([[5 * MIB, F + 1], [F + 1]])
        self._finish(_Upload(name, path, [self._content(size) for size in sizes]))

    def _choices(self):
        return [self.multipart_upload]

    def _send_piece(self, upload, number):
        reply = self._s3.send("PUT", f"{upload.name}&partNumber={number}", upload.pieces[number])
        return reply.raise_for_status().headers["etag"]

    def _listed(self, upload):
        listed = ElementTree.fromstring(
            self._s3.send("GET", upload.name).raise_for_status().content
        )
        parts = listed.findall("{*}Part")
        return {int(part.findtext("{*}PartNumber")): part.findtext("{*}ETag") for part in parts}

    def _join(self, upload):
        parts = "".join(
            f"<Part><PartNumber>{number}</PartNumber><ETag>{etag}</ETag></Part>"
            for number, etag in sorted(upload.kept.items())
        )
        order = f"<CompleteMultipartUpload>{parts}</CompleteMultipartUpload>"
        reply = self._s3.send("POST", upload.name, order.encode())
        assert "<Error>" not in reply.text, reply.text  # S3 may report one after a 200.
        return reply
