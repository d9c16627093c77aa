"""What can go wrong, sorted by whose fault it is."""


class OffloadError(Exception):
    """The base of every error that this library raises on purpose."""


class UnknownCipherError(OffloadError, ValueError):
    """The caller named a cipher suite that doesn't exist."""


class BlobError(OffloadError):
    """The stored bytes are not a whole, genuine blob under this key."""


class WrongKeyError(BlobError):
    """The header's HMAC failed: a wrong key and a changed header look the same."""


class DamagedFrameError(BlobError):
    """A frame was changed, moved, repeated, dropped, cut or appended."""

    def __init__(self, frame: int, reason: str = "fails its integrity check") -> None:
        super().__init__(frame, reason)
        self.frame = frame
        self.reason = reason

    def __str__(self) -> str:
        return f"frame {self.frame} {self.reason}"


class DeviceUnavailableError(OffloadError):
    """No device of the kind asked for is ready for the suite."""


class DeviceError(OffloadError):
    """A device misbehaved. The data is not to blame, and another device may succeed."""


class WrongResultError(DeviceError):
    """The device gave wrong bytes, opened a damaged frame or refused a good one."""


class FatalDeviceError(DeviceError):
    """The device will not work again until the process restarts."""
