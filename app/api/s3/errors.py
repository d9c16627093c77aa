"""S3's errors, and what each of our own is called there."""

from app.fs.buckets import BucketNotEmptyError
from app.fs.object_keys import KeyTooLongError, NoSuchBucketError, NoSuchKeyError
from app.fs.upload_records import NoSuchUploadError
from app.http.xml import MalformedXmlError
from app.runtime import errors
from app.runtime.errors import StrongroomError


class S3Error(StrongroomError):
    def __init__(self, code: str, detail: str, status: int = 400) -> None:
        super().__init__(detail)
        self.code, self.status = code, status


def not_implemented(what: str) -> S3Error:
    return S3Error("NotImplemented", f"Strongroom doesn't implement {what}.", 501)


def invalid_argument(detail: str) -> S3Error:
    return S3Error("InvalidArgument", detail)


def invalid_request(detail: str) -> S3Error:
    return S3Error("InvalidRequest", detail)


def malformed(detail: str) -> S3Error:
    return S3Error("MalformedXML", detail)


def denied(detail: str) -> S3Error:
    return S3Error("AccessDenied", detail, 403)


# A full quota is no 5xx, which clients would try again and again.
_TRANSLATIONS: dict[type, tuple[str, int]] = {
    NoSuchKeyError: ("NoSuchKey", 404),
    NoSuchBucketError: ("NoSuchBucket", 404),
    NoSuchUploadError: ("NoSuchUpload", 404),
    BucketNotEmptyError: ("BucketNotEmpty", 409),
    KeyTooLongError: ("KeyTooLongError", 400),
    MalformedXmlError: ("MalformedXML", 400),
    errors.InvalidNameError: ("InvalidArgument", 400),
    errors.InvalidRequestError: ("InvalidRequest", 400),
    errors.BrokenUploadError: ("IncompleteBody", 400),
    errors.SilentBodyError: ("RequestTimeout", 400),
    errors.PathLimitError: ("KeyTooLongError", 400),
    errors.LimitError: ("EntityTooLarge", 400),
    errors.TooLargeError: ("InvalidRequest", 400),
    errors.PropertiesTooLargeError: ("MetadataTooLarge", 400),
    errors.UnauthenticatedError: ("InvalidAccessKeyId", 403),
    errors.ForbiddenError: ("AccessDenied", 403),
    errors.QuotaError: ("QuotaExceeded", 403),
    errors.TooManyItemsError: ("QuotaExceeded", 403),
    errors.NotFoundError: ("AccessDenied", 403),  # The key's folder or team is gone.
    errors.ConflictError: ("OperationAborted", 409),
    errors.LockedError: ("OperationAborted", 409),
    errors.LengthRequiredError: ("MissingContentLength", 411),
    errors.PreconditionError: ("PreconditionFailed", 412),
    errors.RangeError: ("InvalidRange", 416),
    errors.MediaTypeError: ("NotImplemented", 501),
    errors.UnavailableError: ("ServiceUnavailable", 503),
    errors.DeviceFaultError: ("ServiceUnavailable", 503),
    errors.DiskFullError: ("InsufficientStorage", 507),
}


def translated(error: StrongroomError) -> S3Error:
    if isinstance(error, S3Error):
        return error
    known = (_TRANSLATIONS[kind] for kind in type(error).__mro__ if kind in _TRANSLATIONS)
    code, status = next(known, ("InternalError", 500))
    return S3Error(code, error.detail, status)
