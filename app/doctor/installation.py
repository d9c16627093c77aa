"""The parts of an installation, opened one by one and only for reading.

Opening a store in the usual way would upgrade and mend it, and would stop at the first fault.
"""

import contextlib
from typing import Generic, Self, TypeVar

from app.db import locks
from app.db.catalogue import Catalogue
from app.db.locks import InUseError
from app.doctor.findings import SkippedError
from app.doctor.public_address import PublicAddress
from app.runtime.settings import Settings
from app.store.store import Store
from app.vault.master import Unlocked
from app.vault.objects import ObjectStore
from app.vault.vault import Vault

T = TypeVar("T")

_LONGEST_WAIT_SECONDS = 5


class Part(Generic[T]):
    """One check provides it, and the checks that need it are skipped if that one couldn't."""

    def __init__(self, need: str) -> None:
        self._need = need
        self.value: T | None = None

    def __call__(self) -> T:
        if self.value is None:
            raise SkippedError(f"It needs {self._need}.")
        return self.value


class Installation:
    def __init__(self, settings: Settings | None) -> None:
        self.settings = Part[Settings]("the settings")
        if settings is not None:
            timeout = min(settings.backend_timeout, _LONGEST_WAIT_SECONDS)
            self.settings.value = settings.model_copy(update={"backend_timeout": timeout})
        self.may_write = Part[bool]("the data folder, as its owner")
        self.objects = Part[ObjectStore]("the store")
        self.unlocked = Part[Unlocked]("the master key")
        self.catalogue = Part[Catalogue]("the catalogue")
        self.current = Part[Catalogue]("a catalogue of this release")
        self.matching = Part[Catalogue]("this store's catalogue")
        self.address = Part[PublicAddress]("a public URL that leads here")
        self.opened = contextlib.ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.opened.close()

    def vault(self) -> Vault:
        return Vault(self.objects(), self.unlocked().ring)

    def open_store(self) -> Store:
        catalogue = self.matching()
        try:
            with catalogue.locks.take(locks.IN_USE, shared=True):
                return self.opened.enter_context(Store(self.settings(), self.vault(), catalogue))
        except InUseError:
            raise SkippedError("A rebuild or a transfer is under way.") from None
