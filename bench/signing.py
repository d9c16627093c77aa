"""AWS's Signature Version 4, for requests that are made ready ahead of wrk, which can't sign."""

import hashlib
import hmac
import time
from functools import cache


def headers(user: str, secret: str, host: str, method: str, path: str) -> list[str]:
    moment = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    scope = f"{moment[:8]}/us-east-1/s3/aws4_request"
    lines = [f"host:{host}", "x-amz-content-sha256:UNSIGNED-PAYLOAD", f"x-amz-date:{moment}"]
    names = ";".join(line.partition(":")[0] for line in lines)
    request = "\n".join([method, path, "", *lines, "", names, "UNSIGNED-PAYLOAD"])
    text = f"AWS4-HMAC-SHA256\n{moment}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
    signature = hmac.digest(_key(secret, scope), text.encode(), "sha256").hex()
    parts = f"Credential={user}/{scope}, SignedHeaders={names}, Signature={signature}"
    return [*lines[1:], f"Authorization: AWS4-HMAC-SHA256 {parts}"]


@cache
def _key(secret: str, scope: str) -> bytes:
    key = f"AWS4{secret}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    return key
