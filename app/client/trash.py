"""`trash`: listing it, restoring from it and emptying it."""

from collections.abc import Iterator
from datetime import datetime

from rich.filesize import decimal

from app.client import console, names
from app.client.batch import Batch
from app.client.errors import ClientError
from app.client.remote import Remote
from app.client.replies import Placed, Trash, TrashItem


def list_items(remote: Remote, folder: str, *, as_json: bool) -> None:
    top = names.as_text(names.parse(folder))
    items = (item for item in _items(remote) if not top or _is_within(item.path, top))
    if as_json:
        console.show_json([item.model_dump(mode="json") for item in items])
        return
    for item in items:
        console.show(f"{item.id}  {console.local_time(item.deleted_at)}  {_described(item)}")


def restore(batch: Batch, wanted: list[str], to: str | None) -> None:
    """Each is an id, or a path, which stands for the item that was last deleted there."""
    if to is not None and len(wanted) > 1 and not names.names_a_folder(to):
        raise ClientError("usage", "Several items go into a folder: end its name with /.")
    remote, items = batch.remote, list(_items(batch.remote))
    known = {item.path: item for item in reversed(items)} | {item.id: item for item in items}
    for text in wanted:
        with batch.attempt({"path": text}):
            path = names.as_text(names.parse(text))
            if (item := known.get(path)) is None:
                raise _missing(path, items)
            order = {}
            if to is not None:
                name = item.path.split("/")[-1:] if names.names_a_folder(to) else []
                order["to"] = names.as_text((*names.parse(to), *name))
            try:
                reply = remote.once(
                    "POST", f"{names.route('trash', (item.id,))}/restore", json=order
                )
            except ClientError as error:
                if error.code != "already_exists":
                    raise
                raise ClientError(
                    error.code, "Its place is taken. Give another with --to."
                ) from None
            restored = remote.parse(Placed, reply)
            batch.record({"path": item.path, "id": item.id, "to": restored.path}, "restored")


def empty(
    remote: Remote, before: datetime | None, *, yes: bool, dry_run: bool, as_json: bool
) -> None:
    """What is deleted after the trash was listed stays in it."""
    items = [
        item
        for item in (*_items(remote), *_items(remote, temporaries="true"))
        if before is None or item.deleted_at <= before
    ]
    amount = f"{len(items):,} item{'s' * (len(items) != 1)} ({decimal(sum(i.size for i in items))})"
    if items and not dry_run:
        if not yes:
            console.confirm(f"Delete {amount} for good?")
        until = max(item.deleted_at for item in items).isoformat()
        remote.repeatable("DELETE", "trash", params={"until": until})
    if as_json:
        outcome = {"status": "deleted"} | ({"dry_run": True} if dry_run else {})
        console.show_json([{"path": item.path, "id": item.id} | outcome for item in items])
    elif dry_run:
        for item in items:
            console.show(f"Would delete {item.path}")
    else:
        console.tell(f"Deleted {amount} for good.")


def _items(remote: Remote, **params: str) -> Iterator[TrashItem]:
    """The latest deletions first."""
    while True:
        page = remote.parse(Trash, remote.repeatable("GET", "trash", params=params))
        yield from page.items
        if page.next_cursor is None:
            return
        params["cursor"] = page.next_cursor


def _missing(path: str, items: list[TrashItem]) -> ClientError:
    for item in items:
        if item.type == "folder" and _is_within(path, item.path):
            advice = f"If it was in {item.path} when that was deleted, restore that folder."
            break
    else:
        advice = "See `strongroom trash list`."
    return ClientError("not_found", f"The trash has no such item. {advice}")


def _is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


def _described(item: TrashItem) -> str:
    return f"{item.size:>17,}  {item.path}{'/' * (item.type == 'folder')}"
