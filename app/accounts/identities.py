"""Finds, binds or makes the account of someone whom the OpenID provider has signed in.

Only the issuer and the subject ever lead to an account. People can often choose their own name and
address at a provider.
"""

import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, select

from app.access import members
from app.access.rights import Role
from app.accounts import login, records, teams
from app.accounts.records import Account
from app.db.access_rows import IDENTITIES, AnyRow
from app.db.schema import identities
from app.runtime import group_rules, mail_addresses
from app.runtime.errors import InvalidRequestError, NotFoundError, SingleSignOnError
from app.runtime.settings import Settings
from app.vault.keyring import KeyRing

log = logging.getLogger(__name__)

Claims = Mapping[str, Any]

_SCOPE = b"an OpenID person"


def subject_hash(ring: KeyRing, claims: Claims) -> bytes:
    return ring.index(_SCOPE, json.dumps([claims["iss"], claims["sub"]]))


def row_of(db: Connection, ring: KeyRing, subject: bytes) -> AnyRow | None:
    return next(iter(IDENTITIES.rows(db, ring, identities.c.subject_hash == subject)), None)


def account_of(db: Connection, ring: KeyRing, settings: Settings, claims: Claims) -> Account:
    if (row := row_of(db, ring, subject_hash(ring, claims))) is None:
        return _create(db, ring, settings, claims)
    if (account := records.enabled(db, ring, row.account_id)) is None:
        raise login.disabled()
    return account


def bind(db: Connection, ring: KeyRing, account: Account, claims: Claims) -> None:
    subject = subject_hash(ring, claims)
    holder_id = db.scalar(select(identities.c.account_id).filter_by(subject_hash=subject))
    if holder_id not in (None, account.id):
        raise SingleSignOnError("Who you are at the provider is connected to another account here.")
    records.set_identity(db, ring, account.id, subject)


def follow_groups(
    db: Connection, ring: KeyRing, settings: Settings, account: Account, claims: Claims
) -> list[str]:
    """Set the account's role in each team that a rule names. Gives a phrase for each change.

    A missing claim may mean no groups, or a wrong setting. A member is then refused: removing them
    would end their links for good, and letting them in would keep a role that they may have lost.
    """
    listed = claims.get(settings.oidc_groups_claim)
    groups = listed if isinstance(listed, list) else [listed]
    earned: dict[bytes, list[Role]] = {}
    for number, rule in enumerate(group_rules.parse(settings.oidc_teams), 1):
        try:
            roles = earned.setdefault(teams.find(db, ring, rule.team), [])
        except NotFoundError:
            log.warning("Rule %d of STRONGROOM_OIDC_TEAMS names no team that exists.", number)
            continue
        if rule.group in groups:
            roles.append(rule.role)
    changes = []
    for team_id, roles in earned.items():
        role = max(roles, key=group_rules.ROLES.index, default=None)
        if role != members.role(db, ring, account.id, team_id):
            if listed is None:
                raise _no_groups(settings, account)
            teams.set_member(db, ring, team_id, account.id, role, None)
            changes.append(f"team {team_id.hex()} {role or 'left'}")
    return changes


def _no_groups(settings: Settings, account: Account) -> SingleSignOnError:
    log.warning(
        "The OpenID provider sent no claim %r for account %s. Check STRONGROOM_OIDC_SCOPES and "
        "STRONGROOM_OIDC_GROUPS_CLAIM, or remove the account from the teams that the rules name.",
        settings.oidc_groups_claim,
        account.id.hex(),
    )
    return SingleSignOnError(
        "The provider didn't say which groups you are in. Ask an administrator to check its "
        "settings or, if you have left all your groups, to remove you from their teams here."
    )


def _create(db: Connection, ring: KeyRing, settings: Settings, claims: Claims) -> Account:
    advice = (
        "If you have an account, sign in with its password, and connect it on the Account page. "
        "Otherwise ask an administrator for an invitation."
    )
    # A first account would end the set-up link, and leave the server with no administrator.
    if not settings.oidc_new_accounts or not records.any_exist(db):
        raise SingleSignOnError(f"No account here is connected to this sign-in. {advice}")
    if (name := _name_in(claims)) is None:
        raise SingleSignOnError(f"The provider gave no name that suits an account. {advice}")
    if records.row_named(db, name) is not None:
        raise SingleSignOnError(f"An account has the name {name} already. {advice}")
    account = records.create(
        db, ring, name, records.NO_PASSWORD, is_admin=False, quota=settings.oidc_quota
    )
    if claims.get("email_verified") is True:
        with suppress(ValueError):
            records.set_email(db, ring, account.id, mail_addresses.parse(str(claims.get("email"))))
    bind(db, ring, account, claims)
    return account


def _name_in(claims: Claims) -> str | None:
    for claim in ("preferred_username", "email", "name"):
        if isinstance(text := claims.get(claim), str):
            with suppress(InvalidRequestError):
                return records.check_name(".".join(text.split()))
    return None
