"""Every refusal and failure that reaches a user, each with its stable code.

A message never holds a file's name, since it may be logged.
"""

from collections.abc import Mapping


class StrongroomError(Exception):
    status = 500
    code = "internal_error"

    def __init__(self, detail: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.headers = dict(headers or {})


class StartError(StrongroomError):
    """The store can't be opened safely. The message says what to do."""


class InvalidRequestError(StrongroomError):
    status, code = 400, "invalid_request"


class InvalidNameError(StrongroomError):
    status, code = 400, "invalid_name"


class UnknownCipherError(StrongroomError):
    status, code = 400, "unknown_cipher"


class ForbiddenCipherError(StrongroomError):
    status, code = 400, "cipher_forbidden"


class BrokenUploadError(StrongroomError):
    status, code = 400, "incomplete_body"


class DigestMismatchError(StrongroomError):
    status, code = 400, "digest_mismatch"


class UnauthenticatedError(StrongroomError):
    status, code = 401, "unauthenticated"

    def __init__(self, detail: str) -> None:
        super().__init__(detail, {"WWW-Authenticate": 'Bearer realm="Strongroom"'})


class WrongPasswordError(UnauthenticatedError):
    code = "wrong_password"


class CodeRequiredError(UnauthenticatedError):
    code = "code_required"


class WrongCodeError(UnauthenticatedError):
    code = "wrong_code"


class PasskeyRequiredError(UnauthenticatedError):
    code = "passkey_required"


class WrongPasskeyError(UnauthenticatedError):
    code = "wrong_passkey"


class DeviceUnauthenticatedError(StrongroomError):
    status, code = 401, "unauthenticated"

    def __init__(self, detail: str) -> None:
        super().__init__(detail, {"WWW-Authenticate": 'Basic realm="Strongroom", charset="UTF-8"'})


class LinkPasswordError(StrongroomError):
    status, code = 401, "link_password_required"


class ForbiddenError(StrongroomError):
    status, code = 403, "forbidden"


class InfiniteDepthError(StrongroomError):
    status, code = 403, "infinite_depth"


class AccountDisabledError(StrongroomError):
    status, code = 403, "account_disabled"


class ConfirmationError(StrongroomError):
    """A signed-in caller gave a wrong password or code. Its session is as good as before."""

    status, code = 403, "confirmation_failed"


class SignInAgainError(StrongroomError):
    """A recent sign-in would have stood in for the password."""

    status, code = 403, "sign_in_again"


class SecondFactorRequiredError(StrongroomError):
    status, code = 403, "second_factor_required"


class SingleSignOnError(StrongroomError):
    status, code = 403, "sso_failed"


class PasswordLinkError(StrongroomError):
    status, code = 403, "password_link_invalid"


class CrossSiteError(StrongroomError):
    status, code = 403, "csrf_failed"


class SetupLinkError(StrongroomError):
    status, code = 403, "setup_link_invalid"


class NotFoundError(StrongroomError):
    status, code = 404, "not_found"


class WrongMethodError(StrongroomError):
    status, code = 405, "method_not_allowed"


class SilentBodyError(StrongroomError):
    status, code = 408, "body_timeout"


class ConflictError(StrongroomError):
    status, code = 409, "conflict"


class AlreadyExistsError(ConflictError):
    code = "already_exists"


class NoSuchLockError(ConflictError):
    code = "no_such_lock"


class NoSuchDeviceError(StrongroomError):
    status, code = 409, "device_unavailable"


class OffsetError(StrongroomError):
    status, code = 409, "offset_mismatch"


class LinkExpiredError(StrongroomError):
    status, code = 410, "link_expired"


class LinkUsedUpError(StrongroomError):
    status, code = 410, "link_used_up"


class CursorExpiredError(StrongroomError):
    status, code = 410, "cursor_expired"


class TusVersionError(StrongroomError):
    status, code = 412, "unsupported_tus_version"


class LengthRequiredError(StrongroomError):
    status, code = 411, "length_required"


class PreconditionError(StrongroomError):
    status, code = 412, "precondition_failed"


class LimitError(StrongroomError):
    status, code = 413, "limit_exceeded"

    def __init__(self, what: str, limit: int, setting: str) -> None:
        super().__init__(f"{what} is over the limit of {limit} bytes (STRONGROOM_{setting}).")


class PathLimitError(LimitError):
    pass


class TooLargeError(StrongroomError):
    """A limit was passed that no setting governs, such as a drop link's or an upload's length."""

    status, code = 413, "limit_exceeded"


class MediaTypeError(StrongroomError):
    status, code = 415, "unsupported_media_type"


class RangeError(StrongroomError):
    status, code = 416, "range_not_satisfiable"


class LockedError(StrongroomError):
    status, code = 423, "locked"


class TooManyLoginsError(StrongroomError):
    status, code = 429, "too_many_logins"


class ChecksumError(StrongroomError):
    status, code = 460, "checksum_mismatch"


class DamagedError(StrongroomError):
    status, code = 500, "data_damaged"


class OtherServerError(StrongroomError):
    status, code = 502, "other_server"


class UnavailableError(StrongroomError):
    """`reason` is for the operator alone, since it may name hosts."""

    status, code = 503, "unavailable"

    def __init__(self, detail: str, reason: str = "") -> None:
        super().__init__(detail)
        self.reason = " ".join(reason.split())

    def __str__(self) -> str:
        return f"{self.detail} ({self.reason})" if self.reason else self.detail


class UndeletableError(UnavailableError):
    code = "undeletable"

    def __init__(self, reason: str) -> None:
        super().__init__(
            "The bucket keeps old versions of what is deleted, and won't let them be removed.",
            reason,
        )


class DeviceFaultError(StrongroomError):
    status, code = 503, "device_fault"


class DiskFullError(StrongroomError):
    status, code = 507, "disk_full"

    def __init__(self) -> None:
        super().__init__("The server's disk is full. Delete files and empty the trash.")


class PropertiesTooLargeError(StrongroomError):
    status, code = 507, "properties_too_large"


class QuotaError(StrongroomError):
    status, code = 507, "quota_exceeded"

    def __init__(self, quota: int | None) -> None:
        """`quota` is None for a caller who may not learn it."""
        super().__init__(
            "The folder's owner has no room for this."
            if quota is None
            else f"This would pass the quota of {quota} bytes. Old versions and the trash count "
            "too."
        )


class TooManyItemsError(StrongroomError):
    status, code = 507, "quota_exceeded"

    def __init__(self, most: int) -> None:
        super().__init__(
            f"This would pass the limit of {most} items that goes with the quota. Folders, old "
            "versions and the trash count too."
        )
