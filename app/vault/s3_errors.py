"""Turns obstore's errors into ours, with the remedy where the service names a known cause."""

import contextlib
import re
from collections.abc import Iterator

from obstore import exceptions

from app.runtime.errors import UnavailableError

_REGION = "Set {}_REGION to the bucket's region."
_HOST_STYLE = "Set {}_ADDRESSING=host."
_REMEDIES = {
    "NoSuchBucket": "Make the bucket, or check its name and {}_ENDPOINT.",
    "InvalidAccessKeyId": "Check {0}_ACCESS_KEY and {0}_ENDPOINT.",
    "SignatureDoesNotMatch": "Check {}_SECRET_KEY.",
    "RequestTimeTooSkewed": "Set this machine's clock.",
    "AccessDenied": "Let the key or role list the bucket, and get, put and delete its objects.",
    "AuthorizationHeaderMalformed": _REGION,
    "IllegalLocationConstraintException": _REGION,
    "redirect without LOCATION": _REGION,
    "SecondLevelDomainForbidden": _HOST_STYLE,  # Alibaba
    "PathStyleDomainForbidden": _HOST_STYLE,  # Tencent
    "VirtualHostDomainRequired": _HOST_STYLE,  # Huawei
}


class BucketError(UnavailableError):
    """`status` is that of the service's last reply, or 0 if there was none."""

    def __init__(self, reason: str, status: int) -> None:
        super().__init__("The object store can't be used.", reason)
        self.reply_status = status

    @property
    def is_passing(self) -> bool:
        """Whether S3 asks for another try, though obstore makes none."""
        return self.reply_status == 409 or "RequestTimeout:" in self.reason


@contextlib.contextmanager
def reporting(variables: str, *, missing_is_fault: bool = False) -> Iterator[None]:
    """`variables` begins the names of the service's settings."""
    try:
        yield
    except (exceptions.BaseError, FileNotFoundError) as error:
        text = " ".join(str(error).partition("\n\nDebug source")[0].split())
        missing = isinstance(error, FileNotFoundError | exceptions.NotFoundError)
        if missing and not missing_is_fault and "NoSuchBucket" not in text:
            raise FileNotFoundError from None
        status = re.search(r"status code: (\d{3})", text)
        remedy = next((each for cause, each in _REMEDIES.items() if cause in text), "")
        reason = f"{_without_document(text)[:600]} {remedy.format(variables)}"
        raise BucketError(reason, int(status[1]) if status else 0) from None


def _without_document(text: str) -> str:
    """Keep only the code and message of the service's XML, whose rest may quote a session token."""
    fields = re.findall(r"<(?:Code|Message)>([^<]*)", text)
    return text.partition("<")[0] + ": ".join(fields)
