"""Times as requests give them."""

import re
from datetime import datetime
from typing import Annotated

from pydantic import AwareDatetime, BeforeValidator

_YEAR = re.compile(r"\d{4}-")


def _require_date(value: object) -> object:
    """Pydantic would read 20270101000000 as a count of milliseconds, in the year 2612."""
    if not isinstance(value, datetime) and not _YEAR.match(str(value)):
        raise ValueError("Write a time as 2027-01-31T18:00:00Z, or with another offset.")
    return value


Timestamp = Annotated[AwareDatetime, BeforeValidator(_require_date)]
