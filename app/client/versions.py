"""`versions`: listing a file's versions, choosing one, and going back to it."""

from app.client import console, names
from app.client.errors import ClientError
from app.client.names import RemotePath
from app.client.remote import Remote
from app.client.replies import Stored, Version

_SHORTEST_ID = 6


def list_versions(remote: Remote, path: RemotePath, *, as_json: bool) -> None:
    versions = _of(remote, path)
    if as_json:
        console.show_json([each.model_dump(mode="json", exclude_unset=True) for each in versions])
        return
    for each in versions:
        mark = "  (current)" if each is versions[0] else ""
        stored_at = console.local_time(each.created_at)
        console.show(f"{each.version}  {stored_at}  {each.size:>17,}  {each.author or '-'}{mark}")


def choose(remote: Remote, path: RemotePath, typed: str) -> Version:
    """By its id, by the start of that, or as `previous`."""
    versions, wanted = _of(remote, path), typed.strip().strip('"').lower()
    if wanted == "previous":
        found = versions[1:2]
    elif len(wanted) < _SHORTEST_ID:
        detail = f"Name a version by {_SHORTEST_ID} or more characters of its id, or as previous."
        raise ClientError("usage", detail)
    else:
        found = [each for each in versions if each.version.startswith(wanted)]
    if not found:
        raise ClientError("not_found", "It has no such version. See `strongroom versions list`.")
    if len(found) > 1:
        raise ClientError("usage", "Several versions' ids begin like that. Give more of it.")
    return found[0]


def restore(remote: Remote, path: RemotePath, typed: str, *, as_json: bool) -> None:
    version = choose(remote, path, typed)
    reply = remote.repeatable(
        "POST", names.route("versions", path), json={"version": version.version}
    )
    stored = remote.parse(Stored, reply)
    if as_json:
        console.show_json(stored.model_dump(mode="json"))
    else:
        console.tell(f"{names.as_text(path)} is at version {version.version} again.")


def _of(remote: Remote, path: RemotePath) -> list[Version]:
    if not (versions := remote.versions(path) if path else []):
        raise ClientError("not_found", f"{names.as_text(path) or '/'}: There is no such file.")
    return versions
