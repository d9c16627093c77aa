"""`share`: making, listing and revoking links."""

import re
from datetime import UTC, datetime

from app.client import console, names, typed_times
from app.client.errors import ClientError
from app.client.remote import Remote
from app.client.replies import Share, Shares
from app.runtime.sizes import parse_size


def expiry(text: str) -> str:
    moment = typed_times.ahead(text, "--expires")
    if moment <= datetime.now(UTC):
        raise ClientError("usage", "--expires: That time has passed.")
    return moment.isoformat()


def size(text: str) -> int:
    try:
        return parse_size(text)
    except ValueError as error:
        raise ClientError("usage", f"--max-bytes: {error}") from None


def create(remote: Remote, path: str, terms: dict[str, object], *, as_json: bool) -> None:
    order = {name: value for name, value in terms.items() if value is not None}
    order["path"] = names.as_text(names.parse(path))
    share = remote.parse(Share, remote.once("POST", "shares", json=order))
    if as_json:
        console.show_json(share.model_dump(mode="json"))
    else:
        console.show(share.url or "")


def list_links(remote: Remote, path: str | None, *, as_json: bool) -> None:
    params = {} if path is None else {"path": names.as_text(names.parse(path))}
    shares = remote.parse(Shares, remote.once("GET", "shares", params=params)).items
    if as_json:
        console.show_json([share.model_dump(mode="json") for share in shares])
        return
    for share in shares:
        where = "(in the trash)" if share.path is None else share.path or "/"
        console.show(f"{share.id}  {share.url or '-'}  {where}  ({', '.join(_terms(share))})")


def revoke(remote: Remote, link: str, *, as_json: bool) -> None:
    """`link` is an id or a URL. A URL is only compared, never visited."""
    if not re.fullmatch(r"[0-9a-f]{32}", link):
        shares = remote.parse(Shares, remote.once("GET", "shares")).items
        secret = link.rpartition("/")[2]
        ids = [share.id for share in shares if (share.url or "").endswith(f"/{secret}")]
        if not ids:
            raise ClientError("not_found", "You have no link with that id or URL.")
        link = ids[0]
    remote.once("DELETE", names.route("shares", (link,)))
    if as_json:
        console.show_json({"id": link, "status": "revoked"})


def _terms(share: Share) -> list[str]:
    limit = "" if share.max_downloads is None else f" of {share.max_downloads}"
    terms = ["drop" if share.kind == "drop" else f"downloads: {share.downloads}{limit}"]
    if share.has_password:
        terms.append("password")
    if share.expires_at is not None:
        terms.append(f"until {console.local_time(share.expires_at)}")
    return terms
