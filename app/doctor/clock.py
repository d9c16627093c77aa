"""Checks of this machine's clock, on which expiry, retention, TOTP and S3's signatures depend."""

import shutil
import subprocess
from email.utils import parsedate_to_datetime

import httpx
from sqlalchemy import Connection, func, select

from app.db.schema import changes, jobs
from app.db.sqlite import Sqlite
from app.doctor.findings import SkippedError, Verdict, bad, good, warning
from app.doctor.installation import Installation
from app.runtime.clock import SECOND, as_datetime, as_moment, now
from app.store import backends
from app.vault import network

_NOTICEABLE_SECONDS = 15
"""Half of a TOTP code's life."""
_HARMFUL_SECONDS = 300
_USE_NTP = "Have NTP set the clock: sudo timedatectl set-ntp true"


def against_database(site: Installation) -> Verdict:
    catalogue = site.catalogue()
    if isinstance(catalogue.database, Sqlite):
        raise SkippedError("The catalogue is not in PostgreSQL.")
    before = now()
    theirs = catalogue.read_now(lambda db: db.scalar(select(func.clock_timestamp())))
    return _compare("PostgreSQL's", as_moment(theirs), before)


def against_bucket(site: Installation) -> Verdict:
    """The request isn't signed, since a wrong clock would spoil the signature."""
    settings = site.settings()
    if settings.store_url is None:
        raise SkippedError("The store is no bucket.")
    from app.vault.bucket import BucketStore

    objects, before = backends.objects(settings), now()
    assert isinstance(objects, BucketStore)
    try:
        reply = httpx.head(
            address := objects.service.address,
            timeout=settings.backend_timeout,
            proxy=network.proxy_for(address),
            verify=httpx.create_ssl_context(),
            trust_env=False,
        )
        theirs = as_moment(parsedate_to_datetime(reply.headers["date"]))
    except (httpx.HTTPError, KeyError, ValueError, TypeError):
        raise SkippedError("The S3 service did not tell its time.") from None
    return _compare("the S3 service's", theirs, before)


def _compare(whose: str, theirs: int, before: int) -> Verdict:
    """Their clock was read at some time between `before` and now."""
    ahead, behind = (before - theirs) // SECOND, (theirs - now()) // SECOND
    if (gap := max(ahead, behind)) < _NOTICEABLE_SECONDS:
        return good(f"It agrees with {whose}.")
    summary = f"It is {gap} seconds {'ahead of' if ahead > 0 else 'behind'} {whose}."
    judge = bad if gap > _HARMFUL_SECONDS else warning
    return judge(summary, f"One of the two is wrong. {_USE_NTP}")


def against_records(site: Installation) -> Verdict:
    newest = site.current().read_now(_newest_record)
    if newest - now() > _NOTICEABLE_SECONDS * SECOND:
        return warning(
            f"The catalogue has a record from the future: {as_datetime(newest):%F %T} UTC.",
            f"This clock is behind, or it or a replica's was once ahead. {_USE_NTP}",
        )
    return good("No record is from the future.")


def _newest_record(db: Connection) -> int:
    columns = (changes.c.made_at, jobs.c.finished_at)
    return max(db.scalar(select(func.max(column))) or 0 for column in columns)


def synchronised(_: Installation) -> Verdict:
    answer = ""
    if program := shutil.which("timedatectl"):
        command = [program, "show", "--property=NTPSynchronized", "--value"]
        try:
            answer = subprocess.run(command, capture_output=True, text=True, timeout=5).stdout
        except subprocess.TimeoutExpired:
            answer = ""
    if answer.strip() == "no":
        return warning("NTP doesn't keep it right.", _USE_NTP)
    if answer.strip() == "yes":
        return good("NTP keeps it right.")
    raise SkippedError("This system doesn't say whether it uses NTP.")
