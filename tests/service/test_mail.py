"""Mail, its settings and those of single sign-on, and the addresses of accounts."""

import ipaddress
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from app.accounts import mail
from app.cli.options import load_settings
from app.runtime import mail_addresses
from app.runtime.errors import OtherServerError, StartError
from tests.mailbox import PUBLIC_URL, Mailbox
from tests.service.signing_in import catalogue_bytes, forget_failures
from tests.site import PASSWORD, problem
from tests.support import free_port, run

pytestmark = pytest.mark.once

SMTP = {"smtp_host": "mail.example.org", "smtp_from": "a@example.org", "public_url": PUBLIC_URL}
OIDC = {
    "oidc_issuer": "https://id.example.org",
    "oidc_client_id": "files",
    "oidc_client_secret": "hush-hush",
    "public_url": PUBLIC_URL,
}


def send(settings, subject="Hello", text="Text"):
    run(mail.send(load_settings(**settings), "ann@example.org", subject, text))


@pytest.fixture
def certificate(tmp_path):
    """Gives a server's context for 127.0.0.1, and the file by which a client would trust it."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=mail")
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    day = timedelta(days=1)
    unsigned = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    signed = unsigned.add_extension(address, False).sign(key, hashes.SHA256())
    pem, file = serialization.Encoding.PEM, tmp_path / "mail.pem"
    plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    file.write_bytes(signed.public_bytes(pem) + key.private_bytes(pem, *plain))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    return context, file


@pytest.mark.parametrize("security", ["starttls", "tls"])
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
def test_mail_goes_only_to_a_server_whose_certificate_is_trusted(
    security, certificate, tmp_path, monkeypatch
):
    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=tuple(given) == (b"files", b"hush"), handled=False)

    context, file = certificate
    how = {"tls_context" if security == "starttls" else "ssl_context": context}
    (tmp_path / "password").write_text("hush\r\n")
    with Mailbox(authenticator=check, auth_require_tls=False, **how) as box:
        settings = box.settings(smtp_security=security, smtp_user="files")
        right = settings | {"smtp_password_file": tmp_path / "password"}
        with pytest.raises(OtherServerError, match="certificate is not trusted"):
            send(right)
        monkeypatch.setenv("SSL_CERT_FILE", str(file))
        with pytest.raises(OtherServerError, match="user name or password"):
            send(settings | {"smtp_password": "wrong"})
        assert box.waiting.empty()
        send(right)
        assert box.next().recipients == ["ann@example.org"]


def test_mail_is_never_sent_in_the_clear_unless_that_is_set():
    with Mailbox() as box:
        with pytest.raises(OtherServerError, match="doesn't offer the encryption"):
            send(box.settings(smtp_security=" STARTTLS "))
        with pytest.raises(OtherServerError, match="can't be reached"):
            send(box.settings(smtp_port=free_port()))
        assert box.waiting.empty()


def test_users_text_stays_text():
    subject = "Zoë\r\nBcc: a@example.org =?utf-8?q?=0D=0ABcc=3A_b=40example.org?="
    with Mailbox() as box:
        send(box.settings(), subject, "я\n.\nRCPT TO:<c@example.org>\n")
        got = box.next()
    assert (got.recipients, got["Bcc"]) == (["ann@example.org"], None)
    assert got["Subject"].startswith("Zoë Bcc: a@example.org")
    assert got.get_content().splitlines() == ["я", ".", "RCPT TO:<c@example.org>"]


@pytest.mark.parametrize(
    ("typed", "address"),
    [
        (" Ann@Example.ORG\n", "Ann@example.org"),
        ("Ann O'Neil <ann+x@example.org>", "ann+x@example.org"),
        ("mailto:ann@bücher.example", "ann@xn--bcher-kva.example"),
    ],
)
def test_an_address_is_read_as_people_paste_it(typed, address):
    assert mail_addresses.parse(typed) == address


@pytest.mark.parametrize(
    "typed",
    ["ann", "a@b.org, c@d.org", "a@b.org\nBcc: c@d.org", "a b@c.org", "a@", "a@" + "b" * 300],
)
def test_what_is_not_one_address_is_refused(typed):
    with pytest.raises(ValueError, match="one mail address"):
        mail_addresses.parse(typed)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        (SMTP | {"public_url": None}, "PUBLIC_URL"),
        (SMTP | {"smtp_from": None}, "SMTP_FROM"),
        (SMTP | {"smtp_host": None}, "SMTP_HOST"),
        (SMTP | {"smtp_host": "mail.example.org:587"}, "SMTP_HOST"),
        (SMTP | {"smtp_security": "ssl"}, "SMTP_SECURITY"),
        (SMTP | {"smtp_user": "files"}, "SMTP_PASSWORD"),
        (SMTP | {"smtp_password": "hush-hush"}, "SMTP_USER"),
        (
            SMTP | {"smtp_user": "a", "smtp_password": "hush-hush", "smtp_security": "none"},
            "SMTP_SEC",
        ),
        (SMTP | {"smtp_user": "a", "smtp_password_file": "/no/such/file"}, "SMTP_PASSWORD_FILE"),
        (OIDC | {"public_url": None}, "PUBLIC_URL"),
        (OIDC | {"oidc_issuer": "http://id.example.org"}, "OIDC_ISSUER"),
        (OIDC | {"oidc_issuer": None}, "OIDC_ISSUER"),
        (OIDC | {"oidc_client_id": None}, "OIDC_CLIENT_ID"),
        (OIDC | {"oidc_client_secret": None}, "OIDC_CLIENT_SECRET"),
        (OIDC | {"oidc_client_secret_file": "hush-hush"}, "OIDC_CLIENT_SECRET_FILE"),
        (OIDC | {"oidc_scopes": "profile"}, "OIDC_SCOPES"),
        (OIDC | {"oidc_teams": "staff=Studio:owner"}, "OIDC_TEAMS"),
        (OIDC | {"oidc_teams": "a=One:read, b=Two:write"}, "OIDC_TEAMS"),
        ({"require_second_factor": "maybe"}, "REQUIRE_SECOND_FACTOR"),
    ],
)
def test_a_wrong_setting_is_named(settings, named, monkeypatch):
    for name, value in settings.items():
        monkeypatch.setenv(f"STRONGROOM_{name.upper()}", value or "")
    with pytest.raises(StartError, match=f"STRONGROOM_{named}") as refusal:
        load_settings()
    assert "hush-hush" not in refusal.value.detail


def test_an_address_takes_the_password_to_change_and_is_sealed(api, shared_site):
    def change(email, **more):
        return api.put("account/email", json={"email": email, **more})

    assert problem(change("ann@example.org")) == (400, "invalid_request")
    assert problem(change("ann@example.org", password="a guess")) == (403, "confirmation_failed")
    assert problem(change("ann", password=PASSWORD)) == (400, "invalid_request")
    change(" hidden@Example.org ", password=PASSWORD).raise_for_status()
    assert api.get("account").json()["email"] == "hidden@example.org"
    assert b"hidden@" not in catalogue_bytes(shared_site)
    with shared_site.client(api.post("tokens", json={"rights": "add"}).json()["token"]) as limited:
        assert limited.get("account").json()["email"] is None
    change("", password=PASSWORD).raise_for_status()
    assert api.get("account").json()["email"] is None
    forget_failures(shared_site)
