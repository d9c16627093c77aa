"""The master key's sources: a file, a passphrase or Vault. A ring's header names its source."""

import base64
import contextlib
import os
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from app.runtime.errors import StartError
from app.runtime.settings import Settings, secret_from
from app.vault import key_file, rings
from app.vault.envelope import EnvelopeError
from app.vault.keyring import Header, KeyRing, NewerRingError, RingFormatError
from app.vault.objects import ObjectStore

KeyParameters = dict[str, Any]

_ARGON2_COSTS = {"time_cost": 3, "memory_cost": 64 << 10, "parallelism": 4}
"""RFC 9106's second choice. The memory is in KiB."""
_ARGON2_MOST = {"time_cost": 100, "memory_cost": 4 << 20, "parallelism": 64}
"""Upper bounds, since the costs are read from a header that is not yet authenticated."""
_SHORTEST_PASSPHRASE = 12
_WHAT_TO_SET = {
    "passphrase": "Its key comes from a passphrase: set STRONGROOM_MASTER_PASSPHRASE.",
    "vault": "Its key comes from Vault: set STRONGROOM_VAULT_URL and STRONGROOM_VAULT_TOKEN.",
}


class WrongKeyError(StartError):
    pass


class Source(Protocol):
    @property
    def name(self) -> str:
        """Names the source in messages."""

    def fresh(self) -> tuple[bytes, KeyParameters]:
        """A key for a new ring, and what its header must say to get it again."""

    def recall(self, how: KeyParameters) -> bytes: ...


@dataclass(frozen=True)
class RawKey:
    """The key itself. It opens a ring of any source, which is what makes an export useful."""

    name: str
    read: Callable[[], bytes] = field(repr=False)

    def fresh(self) -> tuple[bytes, KeyParameters]:
        return self.read(), {"source": "file"}

    def recall(self, how: KeyParameters) -> bytes:
        return self.read()


def in_file(path: Path) -> RawKey:
    return RawKey(f"The master key in {path}", lambda: key_file.read(path))


@dataclass(frozen=True)
class Passphrase:
    """White space around it doesn't count, except in a ring that was sealed with some."""

    text: str = field(repr=False)
    name: str = "The passphrase"
    is_exact: bool = False

    @property
    def advice(self) -> str:
        """What may be wrong with it, if it doesn't open a ring."""
        text = self.text.strip()
        if len(text.splitlines()) > 1:
            return "It has several lines, and all of them count."
        if len(text) > 1 and text[0] == text[-1] in "\"'":
            return "It has quotes around it, and they count."
        return "Check its capitals and spaces. A store may have been made with a space at its end."

    def fresh(self) -> tuple[bytes, KeyParameters]:
        if len(self.text.strip()) < _SHORTEST_PASSPHRASE:
            raise StartError(f"A passphrase needs at least {_SHORTEST_PASSPHRASE} characters.")
        how = {"source": "passphrase", "salt": os.urandom(16).hex(), **_ARGON2_COSTS}
        return self.recall(how), how

    def recall(self, how: KeyParameters) -> bytes:
        from argon2.exceptions import HashingError
        from argon2.low_level import Type, hash_secret_raw

        if how.get("source") != "passphrase":
            raise EnvelopeError
        text = self.text if self.is_exact else self.text.strip()
        secret = unicodedata.normalize("NFC", text).encode(errors="surrogateescape")
        try:
            costs = {name: min(int(how[name]), most) for name, most in _ARGON2_MOST.items()}
            salt = bytes.fromhex(how["salt"])
            return hash_secret_raw(secret, salt, hash_len=32, type=Type.ID, **costs)
        except (KeyError, TypeError, ValueError, OverflowError, HashingError):
            raise RingFormatError from None


@dataclass(frozen=True)
class Transit:
    """A random key, which lies in the ring's header as Vault's transit engine wrapped it."""

    settings: Settings = field(repr=False)
    name: str = "The key from Vault"

    def fresh(self) -> tuple[bytes, KeyParameters]:
        return (key := os.urandom(32)), self.wrap(key)

    def wrap(self, key: bytes) -> KeyParameters:
        from app.vault import transit

        wrapped = transit.encrypt(self.settings, base64.b64encode(key).decode())
        return {"source": "vault", "wrapped": wrapped}

    def recall(self, how: KeyParameters) -> bytes:
        from app.vault import transit

        if how.get("source") != "vault":
            raise EnvelopeError
        return base64.b64decode(transit.decrypt(self.settings, how.get("wrapped")))

    def is_outdated(self, header: Header) -> bool:
        """Whether Vault wrapped the ring's key with a transit key that has since been rotated."""
        from app.vault.transit import key_version

        if header.master.get("source") != "vault":
            return False
        newest = self.wrap(bytes(32))["wrapped"]
        return key_version(header.master.get("wrapped")) != key_version(newest)


def _given(settings: Settings) -> dict[str, Source]:
    """The sources that are set, other than the key file, by what a header calls them."""
    sources: dict[str, Source] = {}
    if (key := settings.master_key) is not None:
        name = "STRONGROOM_MASTER_KEY"
        sources["file"] = RawKey(name, lambda: key_file.parse(key.get_secret_value(), name))
    passphrase = secret_from(
        settings.master_passphrase, settings.master_passphrase_file, exact=True
    )
    if passphrase is not None:
        sources["passphrase"] = Passphrase(passphrase)
    if settings.vault_url:
        sources["vault"] = Transit(settings)
    return sources


def for_new_store(
    settings: Settings, check_place: Callable[[Path, Settings], None]
) -> tuple[Source, str]:
    """The source, and what to tell the operator of it. Makes the key file if that is the one."""
    sources = _given(settings)
    if len(sources) > 1:
        raise StartError(
            "A new store takes one master key: set only one of STRONGROOM_MASTER_KEY, "
            "STRONGROOM_MASTER_PASSPHRASE and STRONGROOM_VAULT_URL."
        )
    for source in sources.values():
        return source, (
            f"{source.name} is its master key.\n"
            "Save it now with `strongroom key export`, apart from the data and its backups."
        )
    path = settings.master_key_file
    if not path.exists():
        check_place(path, settings)
    is_new = key_file.create_if_absent(path)
    return in_file(path), (
        f"Its master key is {'new, in' if is_new else 'the one in'} {path}\n"
        "Copy that file to a safe place now, apart from the data and its backups."
    )


@dataclass(frozen=True)
class Unlocked:
    ring: KeyRing
    header: Header
    master_key: bytes = field(repr=False)
    sealed: bytes


def unlock(
    sealed: bytes, objects: ObjectStore, settings: Settings, source: Source | None = None
) -> Unlocked:
    """Open a ring with `source`, or with the one in the settings that its header asks for."""
    if source is None and os.access(pending := key_file.pending(settings.master_key_file), os.R_OK):
        with contextlib.suppress(StartError):  # A rotation in place was cut short.
            return unlock(sealed, objects, settings, in_file(pending))
    try:
        header = Header.of(sealed)
        source = source or _source_for(header, objects, settings)
        try:
            key = source.recall(header.master)
            return Unlocked(KeyRing.unseal(sealed, key), header, key, sealed)
        except EnvelopeError:
            kind = str(header.master.get("source"))
            advice = _WHAT_TO_SET.get(kind, "Name the store's own key with --master-key-file.")
            if isinstance(source, Passphrase) and kind == "passphrase":
                if not source.is_exact and source.text != source.text.strip():
                    return unlock(sealed, objects, settings, replace(source, is_exact=True))
                advice = source.advice
            raise WrongKeyError(
                f"{source.name} is the wrong key for the store in {objects.where} (or its key "
                f"ring is damaged). {advice} After a rotation the store needs the new key, and an "
                "older backup the old one. "
                "Nothing was changed."
            ) from None
    except NewerRingError:
        raise StartError(f"A newer release of Strongroom wrote {objects.where}. Upgrade.") from None
    except RingFormatError:
        raise StartError(
            f"The key ring in {objects.where}/rings is damaged. Restore it from a backup."
        ) from None


def unlock_newest(
    objects: ObjectStore, settings: Settings, source: Source | None = None
) -> Unlocked:
    """Open the newest ring, from whichever of its two copies is sound."""
    refusals = []
    for sealed in dict.fromkeys(rings.copies(objects)):
        try:
            return unlock(sealed, objects, settings, source)
        except StartError as refusal:
            refusals.append(refusal)
    if refusals:
        raise refusals[0]
    raise StartError(f"There is no store in {objects.where}, or its key ring is missing.")


def _source_for(header: Header, objects: ObjectStore, settings: Settings) -> Source:
    kind, sources = str(header.master.get("source")), _given(settings)
    if source := sources.get(kind) or sources.get("file"):
        return source
    if settings.master_key_file.exists():
        return in_file(settings.master_key_file)
    advice = {"file": "Put your copy there, or name it with --master-key-file.", **_WHAT_TO_SET}
    if kind not in advice:
        raise NewerRingError
    raise WrongKeyError(
        f"The master key file {settings.master_key_file} is missing, and the store in "
        f"{objects.where} can't be opened without its key. {advice[kind]} Nothing was changed."
    )
