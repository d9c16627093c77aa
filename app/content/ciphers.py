"""Checks a request's choice of cipher and device."""

import offload
from app.runtime.errors import (
    DeviceFaultError,
    ForbiddenCipherError,
    NoSuchDeviceError,
    UnknownCipherError,
)
from app.runtime.settings import Settings
from app.store.store import Store
from offload.devices.contract import Kind
from offload.suites import SUITES, Suite, suite_named


def allowed(settings: Settings) -> list[Suite]:
    """The suites that new files may use. Stored files open whatever their suite."""
    return [suite for suite in SUITES.values() if settings.allow_legacy_ciphers or not suite.legacy]


def choose(settings: Settings, name: str | None) -> Suite:
    try:
        suite = suite_named(name or settings.cipher)
    except offload.UnknownCipherError as error:
        raise UnknownCipherError(str(error)) from None
    if suite.legacy and not settings.allow_legacy_ciphers:
        raise ForbiddenCipherError(
            f"{suite.name} is a legacy cipher, which this server doesn't allow "
            "(STRONGROOM_ALLOW_LEGACY_CIPHERS)."
        )
    return suite


def require_device(store: Store, suite: Suite, kind: Kind | None) -> None:
    if kind is not None:
        with reporting_device_faults():
            store.scheduler.require(suite, kind)


class _ReportingDeviceFaults:
    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if isinstance(error, offload.DeviceError):
            raise DeviceFaultError(str(error)) from None
        if isinstance(error, offload.DeviceUnavailableError):
            raise NoSuchDeviceError(str(error)) from None


reporting_device_faults = _ReportingDeviceFaults
