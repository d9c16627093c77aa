"""The server's certificate, which is read again whenever its files change."""

import logging
import ssl
import threading
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import NoReturn

from cryptography import x509

from app.runtime.errors import StartError

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 1
_MOST_BYTES = 1 << 20


class Certificate:
    """Raises `StartError` if the files are unfit. Later it keeps the last pair that was fit."""

    def __init__(self, chain: Path, key: Path | None) -> None:
        self._chain, self._key = chain, key or chain
        self._seen = self._read()
        self._current = self._load(self._seen)

    def renewing_context(self) -> ssl.SSLContext:
        """A context whose handshakes each use the certificate of that moment."""

        def choose(connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
            connection.context = self._current

        context = _new_context()
        context.sni_callback = choose  # OpenSSL calls it even if the client names no host.
        threading.Thread(target=self._follow, name="certificate", daemon=True).start()
        return context

    def _follow(self) -> None:
        """A renewal writes two files, so only a fault that is seen twice is worth a warning."""
        last_fault, times = "", 0
        while True:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            try:
                if (texts := self._read()) != self._seen:
                    self._current, self._seen = self._load(texts), texts
                    log.info("New connections get the renewed certificate.")
                last_fault = ""
            except StartError as fault:
                last_fault, times = fault.detail, times + 1 if fault.detail == last_fault else 1
                if times == 2:
                    log.warning("The earlier certificate stays in use. %s", fault.detail)

    def _read(self) -> tuple[bytes, bytes]:
        return _contents(self._chain, "STRONGROOM_TLS_CERT"), _contents(
            self._key, "STRONGROOM_TLS_KEY"
        )

    def _load(self, texts: tuple[bytes, bytes]) -> ssl.SSLContext:
        try:
            certificate = x509.load_pem_x509_certificates(texts[0])[0]
        except ValueError:
            raise StartError(
                f"STRONGROOM_TLS_CERT: {self._chain} holds no whole certificate in PEM form, which "
                "begins with -----BEGIN CERTIFICATE-----."
            ) from None
        context = _new_context()
        try:
            context.load_cert_chain(self._chain, self._key, self._refuse_password)
        except OSError as error:
            raise StartError(self._about(error, texts[1])) from None
        if (end := certificate.not_valid_after_utc) < datetime.now(UTC):
            log.warning("The certificate in %s expired on %s.", self._chain, end.date())
        return context

    def _about(self, error: OSError, key_text: bytes) -> str:
        if b"PRIVATE KEY-----" not in key_text:
            return (
                f"STRONGROOM_TLS_KEY: {self._key} holds no private key in PEM form. Name the key's "
                "file with --tls-key."
            )
        reason = getattr(error, "reason", None) or "a damaged file"
        if reason in ("KEY_VALUES_MISMATCH", "KEY_TYPE_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            return (
                f"STRONGROOM_TLS_KEY: {self._key} is not the key of the first certificate in "
                f"{self._chain}. The server's own certificate must come before its chain."
            )
        return f"STRONGROOM_TLS_CERT: OpenSSL refuses {self._chain} or its key: {reason}."

    def _refuse_password(self) -> NoReturn:
        raise StartError(
            f"STRONGROOM_TLS_KEY: {self._key} has a password, which a server can't type. "
            "`openssl pkey -in FILE -out NEW` removes it."
        )


def _new_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.options |= ssl.OP_NO_RENEGOTIATION
    context.set_ciphers("ECDHE+AESGCM:ECDHE+CHACHA20")  # For TLS 1.2. All of 1.3's are sound.
    context.set_alpn_protocols(["http/1.1"])
    return context


def _contents(file: Path, setting: str) -> bytes:
    try:
        with file.open("rb") as opened:
            return opened.read(_MOST_BYTES)
    except OSError as error:
        raise StartError(f"{setting}: Can't read {file}: {error.strerror}.") from None
