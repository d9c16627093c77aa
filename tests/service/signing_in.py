"""What the tests of accounts share."""

import sqlite3
from contextlib import closing, contextmanager

import psycopg
import pyotp

from app.accounts import session_origins
from app.db.schema import metadata
from tests.site import PASSWORD
from tests.upkeep.support import lose_catalogue

NEW_PASSWORD = "another horse entirely"


def sign_in(client, name, password=PASSWORD, code=None, **more):
    form = {"name": name, "password": password} | ({} if code is None else {"code": code})
    return client.post("session", json=form, **more)


@contextmanager
def session_of(site, name, password=PASSWORD, **more):
    with site.client() as browser:
        reply = sign_in(browser, name, password, **more).raise_for_status()
        browser.headers["X-CSRF-Token"] = reply.json()["csrf_token"]
        yield browser


def turn_totp_on(client):
    """Give the authenticator app, and the recovery codes."""
    begun = client.post("account/totp", json={"password": PASSWORD}).raise_for_status()
    app = pyotp.parse_uri(begun.json()["uri"])
    confirmed = client.post("account/totp/confirm", json={"code": app.now()}).raise_for_status()
    return app, confirmed.json()["recovery_codes"]


def sql(site, statement, *values):
    if url := site.settings.get("database_url"):
        with psycopg.connect(url) as db:
            result = db.execute(statement.replace("?", "%s"), values)
            return result.fetchall() if result.description else []
    with closing(sqlite3.connect(site.data / "catalogue.sqlite3", timeout=30)) as db, db:
        return db.execute(statement, values).fetchall()


def forget_failures(site):
    """Every test on the shared server comes from one address, which has a limit."""
    sql(site, "DELETE FROM login_attempts")


def catalogue_bytes(site):
    if "database_url" in site.settings:
        rows = [row for table in metadata.tables for row in sql(site, f"SELECT * FROM {table}")]
        return b"".join(v if type(v) is bytes else str(v).encode() for row in rows for v in row)
    return b"".join(path.read_bytes() for path in site.data.glob("catalogue.sqlite3*"))


def rebuild(site, **settings):
    """Lose the catalogue, and serve what the last snapshot and the store give."""
    lose_catalogue(site)
    site.succeed("rebuild")
    site.start(**settings)


def age_sessions(site):
    """Make every session look as if it had signed in long ago."""
    ids = [row[0] for row in sql(site, "SELECT id FROM credentials WHERE kind = 'session'")]

    def age(db):
        for each in ids:
            origin = session_origins.of(db, store.vault.ring, each)
            session_origins.put(db, store.vault.ring, each, origin._replace(proved_at=1))

    with site.open_store() as store:
        store.catalogue.write_now(age)
