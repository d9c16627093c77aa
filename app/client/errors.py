"""What can go wrong for the client, and the exit code that each ends in."""

from enum import IntEnum


class Exit(IntEnum):
    FAILED = 1
    USAGE = 2
    DENIED = 3
    NOT_FOUND = 4
    UNREACHABLE = 5


_EXITS = {
    "usage": Exit.USAGE,
    "unauthenticated": Exit.DENIED,
    "wrong_password": Exit.DENIED,
    "code_required": Exit.DENIED,
    "passkey_required": Exit.DENIED,
    "second_factor_required": Exit.DENIED,
    "wrong_code": Exit.DENIED,
    "account_disabled": Exit.DENIED,
    "too_many_logins": Exit.DENIED,
    "forbidden": Exit.DENIED,
    "not_found": Exit.NOT_FOUND,
    "unreachable": Exit.UNREACHABLE,
}
_SAME_FOR_EVERY_FILE = {"unknown_cipher", "cipher_forbidden", "device_unavailable"}


class ClientError(Exception):
    """`code` is the server's, or one of the client's own."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail

    @property
    def exit_code(self) -> Exit:
        return _EXITS.get(self.code, Exit.FAILED)

    @property
    def stops_all(self) -> bool:
        """Whether every other file would fail in the same way."""
        return self.code in _SAME_FOR_EVERY_FILE or self.exit_code in (
            Exit.DENIED,
            Exit.UNREACHABLE,
        )

    @classmethod
    def of_local(cls, error: OSError | UnicodeError) -> "ClientError":
        if isinstance(error, UnicodeError):
            return cls("invalid_name", "The name can't be written in this locale's encoding.")
        code = "not_found" if isinstance(error, FileNotFoundError) else "local_error"
        return cls(code, f"{error.strerror or error}.")


class TransientError(ClientError):
    """A failure that is worth retrying."""


class StoppedError(Exception):
    """Unwinds a transfer once the command is ending."""
