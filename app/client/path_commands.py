"""`ls`, `mv` and `rm`."""

from collections.abc import Iterator

from app.client import console, names
from app.client.batch import Batch
from app.client.errors import ClientError
from app.client.names import RemotePath
from app.client.remote import Remote
from app.client.replies import Item


def list_path(remote: Remote, text: str, *, long: bool, recursive: bool, as_json: bool) -> None:
    top = names.parse(text)
    found: Iterator[tuple[RemotePath, Item]]
    if file := remote.file(top):
        found, top = iter([(top, file)]), top[:-1]
    elif remote.is_folder(top):
        found = _walk(remote, top, recursive=recursive)
    else:
        raise ClientError("not_found", f"{text}: There is no such file or folder.")
    if as_json:
        console.show_json(
            [item.model_dump(mode="json") | {"path": names.as_text(path)} for path, item in found]
        )
        return
    for path, item in found:
        name = names.as_text(path[len(top) :]) + "/" * (item.type == "folder")
        console.show(f"{_details(item)}  {name}" if long else name)


def move(
    batch: Batch,
    sources: list[str],
    destination: str,
    *,
    from_space: str | None,
    to_space: str | None,
    force: bool,
) -> None:
    origin, remote = batch.remote.in_space(from_space), batch.remote.in_space(to_space)
    for end in {origin, remote}:
        end.check_access()
    base = names.parse(destination)
    inside = names.names_a_folder(destination) or remote.is_folder(base)
    if len(sources) > 1 and not inside:
        raise ClientError("usage", "Several sources go into a folder: end its name with /.")
    taken: set[RemotePath] = set()
    for source in sources:
        subject = {"from": source, "to": destination}
        with batch.attempt(subject):
            path = _source_path(origin, source)
            target = (*base, path[-1]) if inside else base
            subject |= {"from": names.as_text(path), "to": names.as_text(target)}
            order = subject | {
                "overwrite": force and target not in taken,
                "from_space": origin.space,
            }
            try:
                if batch.dry_run:
                    _require(origin, path)
                    is_same_space = origin.root_id == remote.root_id
                    if is_same_space and target[:-1][: len(path)] == path:
                        raise ClientError("conflict", "Nothing can be moved into itself.")
                    if target in taken or (not force and remote.item(target)):
                        raise ClientError("already_exists", "")
                else:
                    remote.once("POST", "move", json=order)
            except ClientError as error:
                if error.code != "already_exists":
                    raise
                advice = "" if force else " Add --force to move what is there to the trash."
                raise ClientError(error.code, f"The new path is taken.{advice}") from None
            taken.add(target)
            batch.record(subject, "moved")


def remove(batch: Batch, sources: list[str], *, recursive: bool, force: bool) -> None:
    remote = batch.remote
    for source in sources:
        with batch.attempt({"path": source}):
            path = _source_path(remote, source)
            is_folder = remote.is_folder(path)
            if is_folder and not recursive:
                raise ClientError("conflict", "It is a folder. Add -r to remove all that it holds.")
            try:
                if batch.dry_run:
                    _require(remote, path)
                else:
                    remote.once("DELETE", names.route("folders" if is_folder else "files", path))
            except ClientError as error:
                if error.code != "not_found":
                    raise
                if not force:
                    raise ClientError(error.code, "There is no such file or folder.") from None
            else:
                batch.record({"path": names.as_text(path)}, "trashed")


def _require(remote: Remote, path: RemotePath) -> None:
    if remote.item(path) is None:
        raise ClientError("not_found", "There is no such file or folder.")


def _walk(remote: Remote, top: RemotePath, *, recursive: bool) -> Iterator[tuple[RemotePath, Item]]:
    stack = [(top, remote.children(top))]
    while stack:
        folder, items = stack[-1]
        if (item := next(items, None)) is None:
            stack.pop()
            continue
        path = (*folder, item.name)
        yield path, item
        if recursive and item.type == "folder":
            stack.append((path, remote.children((*folder, names.checked(item.name)))))


def _details(item: Item) -> str:
    cipher = f"{item.cipher} (legacy)" if item.legacy else item.cipher or "-"
    return f"{item.size:>17,}  {console.local_time(item.modified_at)}  {cipher:<17}"


def _source_path(remote: Remote, text: str) -> RemotePath:
    if not (path := names.parse(text)):
        raise ClientError("usage", "The top folder can't be moved or removed.")
    if names.names_a_folder(text) and remote.file(path):
        names.refuse_if_written_as_folder(text)
    return path
