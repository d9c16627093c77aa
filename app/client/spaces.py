"""Which space `--space` names: a team, or a folder that a colleague shares."""

import re

from app.client import names, state
from app.client.errors import ClientError
from app.client.replies import Space
from app.runtime.name_folding import fold

_LONGEST = 4096


def label(space: Space) -> str:
    """What names it for certain. No team's name has a slash."""
    if space.name is None:
        return space.id
    return f"{space.owner}/{space.name}" if space.kind == "shared" else space.name


def resolve(typed: str, spaces: list[Space]) -> str:
    """The value for `?space=`. The server itself knows ids, and the names of teams."""
    # Before any name, since a colleague could name a folder after another space's id.
    if re.fullmatch(r"[0-9a-f]{32}", space_id := typed.strip().lower()):
        return space_id
    owner, _, name = typed.strip().removesuffix("/").rpartition("/")
    wanted = fold(names.checked(name)[:_LONGEST])
    found = [
        space
        for space in spaces
        if space.name is not None and fold(space.name) == wanted
        if not owner
        or (space.kind == "shared" and fold(space.owner or "") == fold(owner[:_LONGEST]))
    ]
    found = [space for space in found if space.kind == "team"] or found
    found = [space for space in found if space.name == name] or found
    if len(found) > 1:
        choices = ", ".join(f"{label(space)} (id {space.id})" for space in found)
        raise ClientError("usage", f"Several folders are called {name}. Name one: {choices}.")
    if not found and owner:
        raise ClientError(
            "not_found", "No such folder is shared with you. See `strongroom spaces`."
        )
    if not found:
        return name
    [space] = found
    if not owner:
        _require_same_owner(wanted, space, spaces[0].id)
    return space.id if space.kind == "shared" else str(space.name)


def _require_same_owner(name: str, space: Space, home_id: str) -> None:
    """Anyone may share a folder under a name that a script still sends its files to."""
    note, owner = state.ResumeNote("space", home_id, name), state.digest(space.owner)
    if space.kind == "shared" and note.read().get("owner", owner) != owner:
        raise ClientError(
            "usage",
            f"{space.name} was another space when it was last used here. "
            f"If you mean the folder that {space.owner} shares, write {label(space)}.",
        )
    note.write(owner=owner)
