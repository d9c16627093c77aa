"""Checks of the certificate with which the server itself speaks HTTPS."""

import ipaddress
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from cryptography import x509

from app.doctor.findings import SkippedError, Verdict, bad, good, warning
from app.doctor.installation import Installation
from app.http.server.tls import Certificate

_SOON = timedelta(days=14)
_RENEW = "Renew it, and see why that didn't happen by itself. The server needs no restart."


def _certificate(site: Installation) -> x509.Certificate:
    if (file := site.settings().tls_cert) is None:
        raise SkippedError("The server has no certificate of its own.")
    try:
        return x509.load_pem_x509_certificates(file.read_bytes())[0]
    except (OSError, ValueError):
        raise SkippedError("It needs the certificate.") from None


def usable(site: Installation) -> Verdict:
    settings = site.settings()
    if settings.tls_cert is not None:
        Certificate(settings.tls_cert, settings.tls_key)
    certificate, present = _certificate(site), datetime.now(UTC)
    start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    if present < start:
        return bad(f"It is valid only from {start:%F %T} UTC.", "Check this machine's clock.")
    if present > end:
        return bad(f"It expired on {end:%F}.", _RENEW)
    if end - present < min(_SOON, (end - start) / 4):  # Some certificates last only for days.
        return warning(f"It expires on {end:%F}.", _RENEW)
    return good(f"It fits its key, and is valid until {end:%F}.")


def names(site: Installation) -> Verdict:
    try:
        found = _certificate(site).extensions.get_extension_for_class(x509.SubjectAlternativeName)
    except x509.ExtensionNotFound:
        advice = "Browsers ignore its common name. Make one with a subjectAltName."
        return bad("It names no host.", advice)
    hosts = [name.lower() for name in found.value.get_values_for_type(x509.DNSName)]
    hosts += map(str, found.value.get_values_for_type(x509.IPAddress))
    summary = f"It is for {', '.join(hosts)}"
    wanted = urlsplit(site.settings().public_url or "").hostname
    if wanted is None or not _spellings(wanted).isdisjoint(hosts):
        return good(f"{summary}.")
    advice = f"Get one that includes {wanted}, unless a proxy in front has its own."
    return warning(f"{summary}, and not for {wanted}.", advice)


def _spellings(host: str) -> set[str]:
    try:
        return {str(ipaddress.ip_address(host))}
    except ValueError:
        name = host.rstrip(".").encode("idna").decode()
        return {name, f"*.{name.partition('.')[2]}"}
