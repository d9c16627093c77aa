"""A certificate authority of the test's own."""

import ipaddress
import ssl
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


def _name(text):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


def key_text(key, encryption=None):
    encryption = encryption or serialization.NoEncryption()
    return key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, encryption)


class Authority:
    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.root, self.cert, self.key = (folder / f"{n}.pem" for n in ("root", "cert", "key"))
        self._key = ec.generate_private_key(ec.SECP256R1())
        signing = x509.KeyUsage(*[False] * 5, True, True, False, False)
        root = self._sign("Test root", self._key, 30, x509.BasicConstraints(True, None), signing)
        self.root.write_bytes(root.public_bytes(PEM))
        self.trust = ssl.create_default_context(cafile=self.root)
        self.renew()

    def issue(self, days=30):
        """A certificate for loopback, and its key."""
        key = ec.generate_private_key(ec.SECP256R1())
        names = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
        return self._sign("localhost", key, days, x509.SubjectAlternativeName(names)), key

    def renew(self):
        """Write a new pair into the files, and give the certificate as a handshake shows it."""
        certificate, key = self.issue()
        self.cert.write_bytes(certificate.public_bytes(PEM))
        self.key.write_bytes(key_text(key))
        return certificate.public_bytes(serialization.Encoding.DER)

    def _sign(self, subject, key, days, *extensions):
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            _name("Test root"),
            _name(subject),
            key.public_key(),
            x509.random_serial_number(),
            now - timedelta(days=60),
            now + timedelta(days=days),
        )
        for extension in (
            *extensions,
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        ):
            builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        return builder.sign(self._key, hashes.SHA256())
