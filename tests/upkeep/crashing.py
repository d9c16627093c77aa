"""Users who keep track of what the server has promised them, for the tests that kill it."""

import os
import random
from pathlib import Path

import httpx

from tests.support import F, noise
from tests.upkeep.support import append, begin_upload, files_of

_SIZES = (0, 9, F, F + 1, 5 * F)
PATHS = [f"{folder}/{name}" for folder in "ab" for name in "xyz"]


class Attempt:
    """One try at a change. Its identity tells it from the next one of the same kind."""

    def __init__(self, kind):
        self.kind = kind


class Worker:
    """Makes changes until the server is gone. `check` then holds the new server to them."""

    def __init__(self, seed):
        self.acknowledged = 0
        self.found_partly_done = 0
        """Of the changes that take several transactions."""
        self.under_way = None
        """It stays if the attempt is cut off."""
        self._random = random.Random(seed)

    def work(self):
        while self.attempt(self._random.choice(self._choices())):
            pass

    def attempt(self, action):
        self.under_way = Attempt(action.__name__)
        try:
            action()
        except httpx.TransportError:
            return False
        self.under_way = None
        return True

    def _choices(self):
        raise NotImplementedError

    def _content(self, size=None):
        return noise(self._random.choice(_SIZES) if size is None else size, self._random.random())


class User(Worker):
    """Each change is acknowledged, and so certain, or was cut off, and so is whole or absent."""

    def __init__(self, api, seed):
        super().__init__(seed)
        self.api = api
        self.files = {}
        self._perhaps = None

    def check(self):
        found = files_of(self.api)
        assert found in (self.files, self._perhaps), differences(found, self.files)
        self.files, self._perhaps = found, None
        check_usage(self.api, found)

    def put(self, size=None, path=None):
        path, content = path or self._random.choice(PATHS), self._content(size)
        self._change(self.files | {path: content}, lambda: self.api.put_file(path, content))

    def resume(self):
        path, content = self._random.choice(PATHS), self._content(2 * F)
        upload = begin_upload(self.api, path, len(content))
        append(self.api, upload, 0, content[:F]).raise_for_status()
        self._change(self.files | {path: content}, lambda: append(self.api, upload, F, content[F:]))

    def move(self):
        source, target = self._random.choice(sorted(self.files)), self._random.choice(PATHS)
        after = self._without(source) | {target: self.files[source]}
        self._change(after, lambda: self.api.move(source, target, overwrite=True))

    def delete(self):
        path = self._random.choice(sorted(self.files))
        self._change(self._without(path), lambda: self.api.delete(f"files/{path}"))

    def delete_folder(self):
        folder = self._random.choice(sorted(self.files))[0]
        self._change(self._without(folder), lambda: self.api.delete(f"folders/{folder}"))

    def empty_trash(self):
        self._change(self.files, lambda: self.api.delete("trash"))

    def _choices(self):
        with_files = [self.move, self.move, self.delete, self.delete_folder] if self.files else []
        return [*[self.put] * 6, self.resume, self.empty_trash, *with_files]

    def _without(self, top):
        return {path: data for path, data in self.files.items() if not path.startswith(top)}

    def _change(self, after, request):
        self._perhaps = after
        reply = request().raise_for_status()
        self.files, self._perhaps = after, None
        self.acknowledged += 1
        return reply


def check_usage(api, files):
    usage = api.get("usage").json()
    assert usage["files"] == sum(map(len, files.values()))
    assert usage["used"] == sum(usage[part] for part in ("files", "versions", "trash", "uploads"))


def differences(found, expected):
    return sorted(path for path in found | expected if found.get(path) != expected.get(path))


class Upkeep:
    """Runs the commands that change keys, and finds out which master key they have left."""

    def __init__(self, site):
        self._site = site
        self._keys = 0
        self._new = None

    def start(self, *arguments, **more):
        site, words = self._site, list(arguments)
        if words[0] == "key":
            self._keys += 1
            self._new = site.key.with_name(f"{self._keys}.key")
            words += ["--new-key-file", self._new]
        self.words = words
        with (site.folder / "upkeep.log").open("ab") as log, Path(os.devnull).open() as nothing:
            return site.spawn(words, nothing, log, log, **more)

    def settle(self):
        new, self._new = self._new, None
        if new and self._site.run("key", "export", master_key_file=new).returncode == 0:
            self._site.key = new
