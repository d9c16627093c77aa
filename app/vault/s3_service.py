"""How a bucket is reached: its address, its credentials, and how long a request is tried."""

import os
import re
import threading
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from obstore.store import S3Store

from app.runtime.errors import StartError
from app.runtime.settings import Settings, secret_from
from app.vault import network

if TYPE_CHECKING:
    from obstore.store import ClientConfig, RetryConfig

    from app.vault.s3_role import Role

RETRIES = 10
_LARGE_BODY_TIMEOUTS = 45
"""obstore's timeout includes sending the body. This lets a 16 MiB part go at 20 kB/s by default."""
_environment_lock = threading.Lock()


class S3Service:
    def __init__(self, url: str, settings: Settings, variables: str) -> None:
        self.url = url
        self.bucket, _, self.prefix = url.removeprefix("s3://").partition("/")
        self.region = settings.s3_region or "us-east-1"
        self.endpoint = settings.s3_endpoint or f"https://s3.{self.region}.amazonaws.com"
        # Amazon's certificate doesn't cover a bucket whose name has a dot.
        usual = "path" if settings.s3_endpoint or "." in self.bucket else "host"
        self.is_host_style = (settings.s3_addressing or usual) == "host"
        self.timeout = settings.backend_timeout
        self.first_pause, self.longest_pause = self.timeout / 50, self.timeout / 8
        """By default, the pauses between a request's tries add up to between 4 and 23 seconds."""
        self.access_key = (settings.s3_access_key or "").strip()
        self.secret = (
            secret_from(settings.s3_secret_key, settings.s3_secret_key_file) or ""
        ).strip()
        self.role: Role | None = None
        if settings.s3_use_role and not (self.access_key or self.secret):
            from app.vault import s3_role

            with _environment_lock:
                self.role = s3_role.Role(settings, self.region)
        elif not (self.access_key and self.secret):
            raise StartError(
                f"{url} needs {variables}_ACCESS_KEY and {variables}_SECRET_KEY. To use this "
                "machine's role, leave both out and set STRONGROOM_S3_USE_ROLE=true."
            )
        elif not re.fullmatch(r"[!-~]+", self.access_key):
            raise StartError(f"{variables}_ACCESS_KEY can have no spaces, and only ASCII.")
        self.usual = self._client(RETRIES, wait=self.timeout, retry_for=1.5 * self.timeout)
        self.patient = self._client(
            RETRIES, wait=_LARGE_BODY_TIMEOUTS * self.timeout, retry_for=12 * self.timeout
        )
        """For large bodies."""
        self.once = self._client(0, wait=self.timeout, retry_for=self.timeout)
        """Never retries. Only this client deletes in batches, which some services refuse."""

    @property
    def address(self) -> str:
        """The endpoint, with the bucket's name in its host if that is the style."""
        if self.is_host_style:
            return self.endpoint.replace("://", f"://{self.bucket}.", 1)
        return self.endpoint

    def _client(self, retries: int, *, wait: float, retry_for: float) -> S3Store:
        options: ClientConfig = {
            "allow_http": self.endpoint.startswith("http://"),
            "connect_timeout": timedelta(seconds=self.timeout),
            "read_timeout": timedelta(seconds=wait),
            "timeout": timedelta(days=30),  # A download goes at its client's pace.
        }
        if proxy := network.proxy_for(self.address):
            options["proxy_url"] = proxy
        retry: RetryConfig = {
            "max_retries": retries,
            "retry_timeout": timedelta(seconds=retry_for),
            "backoff": {
                "init_backoff": timedelta(seconds=self.first_pause),
                "max_backoff": timedelta(seconds=self.longest_pause),
                "base": 3,
            },
        }
        credentials: dict[str, Any] = (
            {"credential_provider": self.role}
            if self.role
            else {"access_key_id": self.access_key, "secret_access_key": self.secret}
        )
        with _environment_lock:
            hidden = _hide_ambient_settings()
            try:
                return S3Store(
                    self.bucket,
                    prefix=self.prefix or None,
                    endpoint=self.address,
                    region=self.region,
                    virtual_hosted_style_request=self.is_host_style,
                    disable_bulk_delete=bool(retries),
                    client_options=options,
                    retry_config=retry,
                    **credentials,
                )
            finally:
                os.environ.update(hidden)


def _hide_ambient_settings() -> dict[str, str]:
    """Take out the AWS_* and proxy variables, some of which obstore prefers to its arguments."""
    names = [name for name in os.environ if re.match(r"AWS_|\w+_PROXY$", name, re.IGNORECASE)]
    return {name: os.environ.pop(name) for name in names}
