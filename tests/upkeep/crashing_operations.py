"""Rewinds and hand-overs, for the test that kills the server.

Both take several transactions. After a kill each item must be on one side or the other, and the
same request must finish the work.
"""

from datetime import UTC, datetime

from tests.service.links import Link
from tests.upkeep.crashing import Worker, check_usage, differences
from tests.upkeep.support import files_of

_FOLDERS = 100
"""A rewind commits this many steps at a time."""


class Rewinder(Worker):
    """Goes to and fro between two states, by rewinding to before its last rewind."""

    def __init__(self, site, seed):
        super().__init__(seed)
        self.api = api = site.new_client()
        for name in ("kept", "replaced", "moved", "deleted"):
            api.store(name, self._content(9))
        self._other, self._then = self._found(), _now()
        api.store("replaced", self._content(9))
        api.move("moved", "elsewhere").raise_for_status()
        api.delete("files/deleted").raise_for_status()
        api.store("added", self._content(9))
        for number in range(_FOLDERS):
            api.put(f"folders/{number}").raise_for_status()
        self._present, self._begun_at = self._found(), None

    def rewind(self):
        self._begun_at = self._begun_at or _now()
        reply = self.api.post("rewind", json={"path": "", "to": self._then}).raise_for_status()
        assert reply.json()["failures"] == []
        self._present, self._other = self._other, self._present
        self._then, self._begun_at = self._begun_at, None
        self.acknowledged += 1

    def check(self):
        if self._begun_at:
            found, sides = self._found(), (self._present, self._other)
            assert found.items() <= self._present.items() | self._other.items()
            assert {*found.values()} >= {*sides[0].values()} & {*sides[1].values()} - {None}
            self.found_partly_done += found not in sides
            self.rewind()
        found = self._found()
        assert found == self._present, differences(found, self._present)
        check_usage(self.api, {name: content for name, content in found.items() if content})

    def _choices(self):
        return [self.rewind]

    def _found(self):
        items = self.api.get("folders/").raise_for_status().json()["items"]
        return {
            item["name"]: self.api.fetch(item["name"]) if item["type"] == "file" else None
            for item in items
        }


class Leavers(Worker):
    """Two accounts hand the same files, old version, trash and link to each other in turn."""

    def __init__(self, site, seed):
        super().__init__(seed)
        self._admin = site.new_client(admin=True)
        self._owner, self._heir = site.new_client(), site.new_client()
        self._old, self._trashed = self._content(9), self._content(9)
        self._files = {path: self._content(9) for path in ("note", "work/a", "work/b")}
        self._owner.store("note", self._old)
        for path, content in (self._files | {"trashed": self._trashed}).items():
            self._owner.store(path, content)
        self._owner.delete("files/trashed").raise_for_status()
        self._link = Link(self._owner, "work/a")
        self._top = ""
        self._is_begun = False

    def hand_over(self):
        self._enable(self._heir)
        self._is_begun = True
        route, order = f"accounts/{self._owner.name}/hand-over", {"to": self._heir.name}
        self._admin.post(route, json=order).raise_for_status()
        self._top = f"From {self._owner.name}/{self._top}"
        self._owner, self._heir, self._is_begun = self._heir, self._owner, False
        self.acknowledged += 1

    def check(self):
        if self._is_begun:
            self._enable(self._owner)
            halves = [*files_of(self._owner).values(), *files_of(self._heir).values()]
            assert sorted(halves) == sorted(self._files.values())
            self.found_partly_done += bool(self._owner.used() and self._heir.used())
            self.hand_over()
        self._enable(self._heir)
        owner, top = self._owner, self._top
        assert (files_of(self._heir), self._heir.used()) == ({}, 0)
        assert files_of(owner) == {top + path: content for path, content in self._files.items()}
        check_usage(owner, self._files)
        old = owner.get(f"versions/{top}note").raise_for_status().json()["items"][1]
        assert owner.fetch(f"{top}note", version=old["version"]) == self._old
        assert self._link.get("/download").content == self._files["work/a"]
        [trashed] = owner.get("trash").raise_for_status().json()["items"]
        owner.post(f"trash/{trashed['id']}/restore", json={"to": "trashed"}).raise_for_status()
        assert owner.fetch("trashed") == self._trashed
        self._move_to_top()
        owner.delete("files/trashed").raise_for_status()

    def _choices(self):
        return [self.hand_over]

    def _enable(self, account):
        route = f"accounts/{account.name}"
        self._admin.patch(route, json={"disabled": False, "keep_tokens": True}).raise_for_status()

    def _move_to_top(self):
        """Else each hand-over would leave the files one folder deeper."""
        if self._top:
            for name in ("note", "work"):
                self._owner.move(self._top + name, name).raise_for_status()
            self._owner.delete(f"folders/{self._top.partition('/')[0]}").raise_for_status()
            self._owner.delete("trash").raise_for_status()
            self._top = ""


def _now():
    return datetime.now(UTC).isoformat()
