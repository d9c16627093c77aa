"""Reads the setting that maps an OpenID provider's groups to teams."""

import re
from typing import Literal, NamedTuple, get_args

_Role = Literal["read", "write", "manage"]
ROLES: tuple[_Role, ...] = get_args(_Role)
"""From the lowest to the highest."""


class GroupRule(NamedTuple):
    group: str
    team: str
    role: _Role


def parse(text: str) -> list[GroupRule]:
    """Semicolons part the rules, since a directory's group has commas and `=` in its name."""
    rules = []
    for rule in filter(str.strip, text.split(";")):
        group, _, place = rule.rpartition("=")
        team, _, role = place.rpartition(":")
        group, team, role = group.strip(), team.strip(), role.strip().lower()
        is_two = re.search(r":\s*(read|write|manage)[\s,]", group, re.IGNORECASE)
        if not group or not team or role not in ROLES or is_two:
            raise ValueError(
                f"{rule.strip()!r} is not GROUP=TEAM:ROLE, with the role read, write or manage. "
                "Put semicolons between rules."
            )
        rules.append(GroupRule(group, team, role))
    return rules
