"""Who may call each route. A new route needs a line in `ROUTES`, or a test fails.

A rule says what each kind of caller gets. One request is sent by all who must be refused, and then
by one who must be let in, so that no refusal can be the fault of the request.
"""

import base64
import itertools
import re
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

import pyotp
import pytest
from argon2 import PasswordHasher

from app.access.rights import Scope
from app.accounts import credentials, device_logins, teams
from app.accounts import records as accounts
from app.api import auth
from app.fs.tree import Tree, whole_space
from app.links import passwords
from app.links import records as links
from tests import pictures
from tests.service.signing_in import NEW_PASSWORD
from tests.site import PASSWORD, Site
from tests.surface.describing import application, routes

pytestmark = pytest.mark.once

LET_IN = "let in"
UNKNOWN, LOCKED = "401 unauthenticated", "401 link_password_required"
FORBIDDEN, CROSS_SITE, NOT_FOUND = "403 forbidden", "403 csrf_failed", "404 not_found"


class MayOnlyRead(NamedTuple):
    """Let in for GET."""

    otherwise: str


@dataclass(frozen=True)
class Rule:
    callers: dict
    by_admin: bool = False
    """The account whose things the request names is an administrator's."""
    in_space: bool = False
    link: str | None = None

    def but(self, callers, **more):
        return replace(self, callers=self.callers | callers, **more)


# A caller who is given as a bare token or session has the account whose things the request names.
ANYONE = Rule({"stranger": LET_IN})
SIGNED_IN = Rule(
    {
        "stranger": UNKNOWN,
        "wrong token": UNKNOWN,
        "expired token": UNKNOWN,
        "disabled account": UNKNOWN,
        "metrics token": UNKNOWN,
        "session as a token": UNKNOWN,
        "token as a session": UNKNOWN,
        "read-only token": MayOnlyRead(FORBIDDEN),
        "add token": FORBIDDEN,
        "write token": FORBIDDEN,
        "folder token": FORBIDDEN,
        "session without its CSRF token": MayOnlyRead(CROSS_SITE),
        "token": LET_IN,
        "session": LET_IN,
    }
)
LIMITED = ("add token", "write token", "folder token")
ANY_TOKEN = SIGNED_IN.but(dict.fromkeys(LIMITED, LET_IN))
SESSION = SIGNED_IN.but({"token": NOT_FOUND})
WITH_PASSWORD = SIGNED_IN.but({"token with a wrong password": "403 confirmation_failed"})
ADMINISTRATOR = SIGNED_IN.but({"outsider": FORBIDDEN, "team's writer": FORBIDDEN}, by_admin=True)
METRICS_TOKEN = ADMINISTRATOR.but({"metrics token": LET_IN})

OTHERS = ("team's reader", "team's writer", "outsider", "administrator")
OWNER = SIGNED_IN.but(dict.fromkeys(OTHERS, NOT_FOUND))
OWNERS_FILES = OWNER.but({"write token": LET_IN, "folder token": LET_IN})
UPLOADER = OWNERS_FILES.but(
    {"read-only token": FORBIDDEN, "add token": NOT_FOUND}  # Even HEAD may finish an upload.
)
READER = OWNERS_FILES.but({"team's reader": LET_IN, "team's writer": LET_IN}, in_space=True)
WRITER = READER.but({"team's reader": FORBIDDEN})
ADDER = WRITER.but({"add token": LET_IN})
MANAGER = WRITER.but(
    {"team's writer": FORBIDDEN, "write token": FORBIDDEN, "team's manager": LET_IN}
)
OWNER_OR_WRITER = OWNERS_FILES.but({"team's writer": LET_IN})

LINK_PAGE = Rule(
    {"link without its password": LET_IN, "unknown link": "404 page", "expired link": "410 page"},
    link="download",
)
LINK_PASSWORD = Rule(
    {
        "unknown link": NOT_FOUND,
        "revoked link": NOT_FOUND,
        "disabled account's link": NOT_FOUND,
        "expired link": "410 link_expired",
        "link with a wrong password": LOCKED,
        "link with its password": LET_IN,
    },
    link="download",
)
ANY_LINK = LINK_PASSWORD.but(
    {
        "link without its password": LOCKED,
        "link with its owner's token": LOCKED,
        "link with another's cookie": LOCKED,
        "link with its cookie": LET_IN,
        "link that has no password": LET_IN,
        "link of the other kind": LET_IN,
    }
)
DOWNLOAD_LINK = ANY_LINK.but({"link of the other kind": NOT_FOUND})
FILE_LINK = Rule({})  # It needs a link to a file: see test_thumbnails.py.
DROP_LINK = DOWNLOAD_LINK.but({}, link="drop")
SAME_DROP_LINK = DROP_LINK.but({"link that has no password": NOT_FOUND})

KNOWS_PASSWORD = Rule(
    {
        "token with a wrong password": "401 wrong_password",
        "another site's page": CROSS_SITE,
        "stranger": LET_IN,
    }
)
SET_UP_LINK = Rule({})  # It needs a store with no account, and so has a test of its own.
PASSKEY = Rule({})  # It needs an authenticator: see test_passkeys.py.
PROVIDER = Rule({})  # It needs an OpenID provider: see test_sso.py.
MAIL = Rule({})  # It needs a mail server: see test_password_links.py.
PASSWORD_LINK = Rule({"another site's page": CROSS_SITE, "stranger": LET_IN})
DEVICE = Rule({})  # It takes no cookie: see test_access.py in tests/dav and tests/s3.

ROUTES = {
    "GET /": ANYONE,
    "GET /static/{path}": ANYONE,
    "GET /reference": ANYONE,
    "GET /openapi.json": ANYONE,
    "GET /healthz": ANYONE,
    "GET /readyz": ANYONE,
    "GET /metrics": METRICS_TOKEN,
    "GET /api/v1/devices": ANY_TOKEN,
    # Accounts
    "GET /setup": SET_UP_LINK,
    "POST /api/v1/setup": SET_UP_LINK,
    "POST /api/v1/session": KNOWS_PASSWORD,
    "DELETE /api/v1/session": SESSION,
    "GET /api/v1/sessions": SIGNED_IN,
    "DELETE /api/v1/sessions/{session_id}": OWNER,
    "GET /api/v1/tokens": ANY_TOKEN,
    "POST /api/v1/tokens": SIGNED_IN,
    "DELETE /api/v1/tokens/{token_id}": OWNER,
    "GET /api/v1/account": ANY_TOKEN,
    "PUT /api/v1/account/password": WITH_PASSWORD,
    "POST /api/v1/account/revoke-access": WITH_PASSWORD,
    "POST /api/v1/account/totp": WITH_PASSWORD,
    "POST /api/v1/account/totp/confirm": SIGNED_IN,
    "POST /api/v1/account/totp/disable": WITH_PASSWORD,
    "POST /api/v1/account/recovery-codes": WITH_PASSWORD,
    "PUT /api/v1/account/email": WITH_PASSWORD,
    "GET /password": ANYONE,
    "POST /api/v1/password-links": MAIL,
    "POST /api/v1/password-links/check": PASSWORD_LINK,
    "POST /api/v1/password-links/use": PASSWORD_LINK,
    "GET /api/v1/passkeys": SIGNED_IN,
    "POST /api/v1/passkeys/options": WITH_PASSWORD,
    "POST /api/v1/passkeys": PASSKEY,
    "POST /api/v1/passkeys/{passkey_id}/remove": PASSKEY,
    "POST /api/v1/session/passkey/options": ANYONE,
    "POST /api/v1/session/passkey": PASSKEY,
    "GET /sso": ANYONE,
    "POST /api/v1/sso/start": PROVIDER,
    "POST /api/v1/sso/return": PROVIDER,
    "POST /api/v1/session/sso": PROVIDER,
    "POST /api/v1/account/sso": PROVIDER,
    "POST /api/v1/account/sso/disconnect": WITH_PASSWORD,
    # Drives and sync clients
    "OPTIONS /": ANYONE,
    "GET /status.php": ANYONE,
    "GET /index.php/204": ANYONE,
    "POST /index.php/login/v2": ANYONE,
    "GET /api/v1/device-logins/{ticket}": SIGNED_IN,
    "POST /api/v1/device-logins/{ticket}": SIGNED_IN,
    "DELETE /api/v1/locks/{path}": WRITER,
    "GET /index.php/core/preview": DEVICE,
    "GET /index.php/core/preview.png": DEVICE,
    "GET /index.php/apps/files/api/v1/thumbnail/{x}/{y}/{path}": DEVICE,
    "GET /index.php/login/v2/flow/{ticket}": DEVICE,
    "POST /index.php/login/v2/poll": DEVICE,
    "GET /{bucket}/{key}": DEVICE,
    "GET /api/v1/s3-keys": SIGNED_IN,
    "POST /api/v1/s3-keys": SIGNED_IN,
    "DELETE /api/v1/s3-keys/{key_id}": OWNER,
    "GET /dav/{path}": DEVICE,
    "GET /remote.php/{path}": DEVICE,
    "GET /ocs/v{version}.php/cloud/capabilities": DEVICE,
    "GET /ocs/v{version}.php/cloud/user": DEVICE,
    "GET /ocs/v{version}.php/cloud/users/{name}": DEVICE,
    "DELETE /ocs/v{version}.php/core/apppassword": DEVICE,
    # Files
    "GET /api/v1/spaces": ANY_TOKEN,
    "GET /api/v1/usage": READER,
    "GET /api/v1/changes": READER,
    "GET /api/v1/search": READER,
    "GET /api/v1/items/{path}": READER,
    "GET /api/v1/files/{path}": READER,
    "GET /api/v1/thumbnails/{path}": READER,
    "PUT /api/v1/files/{path}": WRITER,  # The file is there already.
    "PATCH /api/v1/files/{path}": WRITER,
    "DELETE /api/v1/files/{path}": WRITER,
    "GET /api/v1/folders": READER,
    "POST /api/v1/folders": ADDER,
    "GET /api/v1/folders/{path}": READER,
    "PUT /api/v1/folders/{path}": ADDER,
    "POST /api/v1/folders/{path}": ADDER,
    "POST /api/v1/bundles": ADDER,
    "POST /api/v1/bundles/fetch": READER.but({"read-only token": LET_IN}),
    "PATCH /api/v1/folders/{path}": WRITER,
    "DELETE /api/v1/folders/{path}": WRITER,
    "GET /api/v1/archives": READER,
    "GET /api/v1/archives/{path}": READER,
    "POST /api/v1/move": WRITER,
    "POST /api/v1/copy": WRITER,
    "GET /api/v1/versions/{path}": READER,
    "POST /api/v1/versions/{path}": WRITER,
    "DELETE /api/v1/versions/{path}": MANAGER,
    "GET /api/v1/trash": READER,
    "DELETE /api/v1/trash": MANAGER,
    "POST /api/v1/trash/{item_id}/restore": WRITER,
    "DELETE /api/v1/trash/{item_id}": MANAGER,
    "GET /api/v1/activity": READER,
    "POST /api/v1/rewind": WRITER,
    "GET /api/v1/largest": READER,
    "DELETE /api/v1/old-versions": MANAGER,
    "DELETE /api/v1/unfinished-uploads": MANAGER,
    "GET /api/v1/status": ADMINISTRATOR,
    "GET /api/v1/storage": ADMINISTRATOR,
    "PUT /api/v1/storage/{space}/retention": ADMINISTRATOR,
    # Colleagues
    "GET /api/v1/colleagues": SIGNED_IN,
    "GET /api/v1/grants": READER,
    "POST /api/v1/grants": WRITER,
    "DELETE /api/v1/grants/{grant_id}": OWNER_OR_WRITER,
    # Resumable uploads
    "OPTIONS /api/v1/uploads": ANYONE,
    "GET /api/v1/uploads": ANY_TOKEN,
    "POST /api/v1/uploads": ADDER,
    "POST /api/v1/uploads/": ADDER,
    "GET /api/v1/uploads/{upload_id}": UPLOADER,
    "PATCH /api/v1/uploads/{upload_id}": UPLOADER,
    "DELETE /api/v1/uploads/{upload_id}": UPLOADER,
    # Links
    "GET /api/v1/shares": READER,
    "POST /api/v1/shares": WRITER,
    "PATCH /api/v1/shares/{share_id}": OWNERS_FILES,
    "DELETE /api/v1/shares/{share_id}": OWNER_OR_WRITER,
    "DELETE /api/v1/shares/{share_id}/uploads": OWNER_OR_WRITER,
    "DELETE /api/v1/shares/{share_id}/notice": OWNERS_FILES,
    "GET /api/v1/drop-notices": READER,
    "GET /s/{secret}": LINK_PAGE,
    "GET /api/v1/links/{secret}": ANY_LINK,
    "POST /api/v1/links/{secret}/unlock": LINK_PASSWORD,
    "GET /api/v1/links/{secret}/folders": DOWNLOAD_LINK,
    "GET /api/v1/links/{secret}/folders/{path}": DOWNLOAD_LINK,
    "GET /api/v1/links/{secret}/download": DOWNLOAD_LINK,
    "GET /api/v1/links/{secret}/download/{path}": DOWNLOAD_LINK,
    "GET /api/v1/links/{secret}/as/{name}": DOWNLOAD_LINK,
    "GET /api/v1/links/{secret}/thumbnail": FILE_LINK,
    "GET /api/v1/links/{secret}/thumbnail/{path}": DOWNLOAD_LINK,
    "PUT /api/v1/links/{secret}/files/{path}": DROP_LINK,
    "OPTIONS /api/v1/links/{secret}/uploads": ANYONE,
    "POST /api/v1/links/{secret}/uploads": DROP_LINK,
    "POST /api/v1/links/{secret}/uploads/": DROP_LINK,
    "GET /api/v1/links/{secret}/uploads/{upload_id}": SAME_DROP_LINK,
    "PATCH /api/v1/links/{secret}/uploads/{upload_id}": SAME_DROP_LINK,
    "DELETE /api/v1/links/{secret}/uploads/{upload_id}": SAME_DROP_LINK,
    # Administration
    "GET /api/v1/accounts": ADMINISTRATOR,
    "POST /api/v1/accounts": ADMINISTRATOR,
    "PATCH /api/v1/accounts/{name}": ADMINISTRATOR,
    "POST /api/v1/accounts/{name}/revoke-access": ADMINISTRATOR,
    "DELETE /api/v1/accounts/{name}": ADMINISTRATOR,
    "POST /api/v1/invitations": ADMINISTRATOR,
    "POST /api/v1/accounts/{name}/password-link": ADMINISTRATOR,
    "DELETE /api/v1/accounts/{name}/password-link": ADMINISTRATOR,
    "POST /api/v1/accounts/{name}/hand-over": ADMINISTRATOR,
    "GET /api/v1/teams": ADMINISTRATOR,
    "POST /api/v1/teams": ADMINISTRATOR,
    "PATCH /api/v1/teams/{team}": ADMINISTRATOR,
    "DELETE /api/v1/teams/{team}": ADMINISTRATOR,
    "PUT /api/v1/teams/{team}/members/{name}": ADMINISTRATOR,
    "DELETE /api/v1/teams/{team}/members/{name}": ADMINISTRATOR,
    "GET /api/v1/audit": ADMINISTRATOR,
    "GET /api/v1/audit/export": ADMINISTRATOR,
}

METRICS_SECRET = "only for the scraper"
TUS = {"Tus-Resumable": "1.0.0"}
NEW_UPLOAD = TUS | {"Upload-Length": "2", "Upload-Metadata": "path bmV3"}
PIECE = TUS | {"Upload-Offset": "0", "Content-Type": "application/offset+octet-stream"}

_quick_hash = PasswordHasher(time_cost=1, memory_cost=8, parallelism=1).hash
_numbers = itertools.count()


def fresh_name():
    return f"n{next(_numbers)}"


@dataclass(frozen=True)
class Caller:
    headers: dict = field(default_factory=dict)
    password: str = PASSWORD
    secret: str = "unknown"
    is_other: bool = False
    """It must name the owner's home, to get at it."""


def bearer(token, **more):
    return Caller({"Authorization": f"Bearer {token}"}, **more)


def browser(secret, *, csrf=True):
    token = {"X-CSRF-Token": auth.csrf_token(secret)} if csrf else {}
    return Caller({"Cookie": f"strongroom_session={secret}"} | token)


def visitor(secret, password=PASSWORD):
    basic = base64.b64encode(f":{password}".encode()).decode()
    return Caller({"Authorization": f"Basic {basic}"}, password, secret)


class Scene:
    """A new account, the owner, and its things. Each is made when it is first asked for."""

    def __init__(self, server, rule, *, in_team=True):
        self.client, self.store = server
        self.rule, self.in_team = rule, in_team
        self.ring = self.store.vault.ring
        self.write = self.store.catalogue.write_now
        self.owner = self.account(admin=rule.by_admin)

    def account(self, role=None, *, admin=False):
        hashed = _quick_hash(PASSWORD)
        made = self.write(
            lambda db: accounts.create(db, self.ring, fresh_name(), hashed, is_admin=admin)
        )
        return self.join(made, role) if role else made

    def join(self, account, role):
        team = self.team
        self.write(lambda db: teams.set_member(db, self.ring, team, account.id, role, None))
        return account

    def issue(self, kind, account=None, **terms):
        account = account or self.owner
        return self.write(lambda db: credentials.issue(db, self.ring, account.id, kind, **terms))

    def disable(self, account):
        self.write(lambda db: accounts.change(db, self.ring, account.id, disabled_at=1))

    def link(self, kind=None, password=PASSWORD, owner=None, **terms):
        """To the top folder."""
        ring, space, owner = self.store.vault.ring, self.space, owner or self.owner
        terms |= {"password_hash": password and _quick_hash(passwords._PREFIX + password)}
        kind = kind or self.rule.link or "download"
        terms |= {"max_bytes": 100} if kind == "drop" else {}
        made = self.write(
            lambda db: links.create(
                tree := Tree(db, ring, whole_space(space)),
                tree.root,
                owner.id,
                links.Terms(kind, **terms),
            )
        )
        return made.id.hex(), made.secret(ring)

    def send(self, method, path, caller, headers=(), params=(), **more):
        headers = caller.headers | dict(headers)
        try:
            return self.client.request(method, path, headers=headers, params=params, **more)
        finally:
            self.client.cookies.clear()

    def do(self, method, path, **more):
        """As the owner, in the scene's space."""
        params = {} if path.startswith(("account/", "links/")) else {"space": self.space.hex()}
        return self.send(method, path, self.token, params=params, **more).raise_for_status()

    def cookie_of(self, secret):
        reply = self.do("POST", f"links/{secret}/unlock", json={"password": PASSWORD})
        return {"Cookie": reply.headers["set-cookie"].partition(";")[0]}

    @cached_property
    def token(self):
        return bearer(self.issue("token")[1])

    @cached_property
    def team(self):
        return self.write(lambda db: teams.create(db, self.store.vault.ring, fresh_name(), None))

    @cached_property
    def space(self):
        if not self.in_team:
            return self.owner.home_id
        self.join(self.owner, "manage")
        return self.team

    @cached_property
    def secret(self):
        return self.link()[1]

    @cached_property
    def old_version(self):
        first = self.do("PUT", "files/f", content=b"x")
        self.file()
        return first.json()["etag"].strip('"')

    @cached_property
    def totp_code(self):
        begun = self.do("POST", "account/totp", json={"password": PASSWORD})
        return pyotp.TOTP(begun.json()["secret"]).now()

    def file(self):
        self.do("PUT", "files/f", content=b"x")
        return "f"

    def picture(self):
        self.do("PUT", "files/p.jpg", content=pictures.photo())
        return "p.jpg"

    def folder(self):
        self.do("PUT", "folders/d")
        return "d"

    def trashed(self):
        self.do("DELETE", f"folders/{self.folder()}")
        return self.do("GET", "trash").json()["items"][0]["id"]

    def new_grant(self):
        return {"path": self.folder(), "account": self.account().name}

    def upload(self):
        if self.rule.link:
            made = self.send(
                "POST", f"links/{self.secret}/uploads", visitor(self.secret), NEW_UPLOAD
            )
        else:
            made = self.do("POST", "uploads", headers=NEW_UPLOAD)
        return made.headers["location"].rpartition("/")[2]

    def other(self, role=None, *, admin=False):
        return bearer(self.issue("token", self.account(role, admin=admin))[1], is_other=True)

    def disabled_account(self):
        account = self.account("write", admin=True)
        token = self.issue("token", account)[1]
        self.disable(account)
        return bearer(token)

    def disabled_link(self):
        account = self.account("write")
        secret = self.link(owner=account)[1]
        self.disable(account)
        return visitor(secret)

    def revoked_link(self):
        link_id, secret = self.link()
        self.do("DELETE", f"shares/{link_id}")
        return visitor(secret)


CALLERS = {
    "stranger": lambda s: Caller(),
    "another site's page": lambda s: Caller({"Sec-Fetch-Site": "cross-site"}),
    "wrong token": lambda s: bearer("sr_wrong"),
    "expired token": lambda s: bearer(s.issue("token", expires_at=1)[1]),
    "disabled account": Scene.disabled_account,
    "metrics token": lambda s: bearer(METRICS_SECRET),
    "session as a token": lambda s: bearer(s.issue("session")[1]),
    "token as a session": lambda s: browser(s.issue("token")[1]),
    "read-only token": lambda s: bearer(s.issue("token", scope=Scope("read"))[1]),
    "session without its CSRF token": lambda s: browser(s.issue("session")[1], csrf=False),
    "token with a wrong password": lambda s: replace(s.token, password="a wrong guess"),
    "token": lambda s: s.token,
    "session": lambda s: browser(s.issue("session")[1]),
    "team's reader": lambda s: s.other("read"),
    "add token": lambda s: bearer(s.issue("token", scope=Scope("add"))[1]),
    "write token": lambda s: bearer(s.issue("token", scope=Scope("write"))[1]),
    "folder token": lambda s: bearer(s.issue("token", scope=Scope("full", s.space, s.space))[1]),
    "team's manager": lambda s: s.other("manage"),
    "team's writer": lambda s: s.other("write"),
    "outsider": lambda s: s.other(),
    "administrator": lambda s: s.other(admin=True),
    "unknown link": lambda s: visitor("unknown"),
    "revoked link": Scene.revoked_link,
    "disabled account's link": Scene.disabled_link,
    "expired link": lambda s: visitor(s.link(expires_at=1)[1]),
    "link with a wrong password": lambda s: visitor(s.secret, "a wrong guess"),
    "link without its password": lambda s: Caller(secret=s.secret),
    "link with its owner's token": lambda s: replace(s.token, secret=s.secret),
    "link with another's cookie": lambda s: Caller(s.cookie_of(s.link()[1]), secret=s.secret),
    "link with its cookie": lambda s: Caller(s.cookie_of(s.secret), secret=s.secret),
    "link with its password": lambda s: visitor(s.secret),
    "link that has no password": lambda s: Caller(secret=s.link(password=None)[1]),
    "link of the other kind": lambda s: visitor(
        s.link("download" if s.rule.link == "drop" else "drop")[1]
    ),
}

NAMED_AFTER = {
    "static": lambda s: "style.css",
    "sessions": lambda s: s.issue("session")[0].id.hex(),
    "tokens": lambda s: s.issue("token")[0].id.hex(),
    **dict.fromkeys(("files", "items", "locks", "versions", "download"), Scene.file),
    **dict.fromkeys(("folders", "archives"), Scene.folder),
    "keys": lambda s: s.issue("s3")[0].id.hex(),
    "logins": lambda s: device_logins.begin(s.ring, "a client", "127.0.0.1")[0],
    **dict.fromkeys(("thumbnails", "thumbnail"), Scene.picture),
    "as": lambda s: "a.zip",
    "trash": Scene.trashed,
    "grants": lambda s: s.do("POST", "grants", json=s.new_grant()).json()["id"],
    "uploads": Scene.upload,
    "shares": lambda s: s.link()[0],
    **dict.fromkeys(("links", "s"), lambda s: "{secret}"),  # Each caller brings its own.
    "accounts": lambda s: s.account().name,
    **dict.fromkeys(("teams", "storage"), lambda s: s.team.hex()),
    "members": lambda s: s.account("read").name,
}
"""What a path's parameter names, by the word before it."""


def with_totp(scene):
    scene.do("POST", "account/totp/confirm", json={"code": scene.totp_code})
    return {"json": {"password": PASSWORD}}


def password_link(scene):
    made = scene.send("POST", "invitations", scene.other(admin=True), json={"name": fresh_name()})
    return {"token": made.json()["url"].partition("#")[2]}


SENT_WITH = {
    "PUT .*/email": lambda s: {"json": {"email": "ann@example.org", "password": PASSWORD}},
    "POST .*/(passkeys/options|disconnect)": lambda s: {"json": {"password": PASSWORD}},
    "POST .*/password-links/check": lambda s: {"json": password_link(s)},
    "POST .*/password-links/use": lambda s: {"json": password_link(s) | {"password": NEW_PASSWORD}},
    "POST .*/invitations": lambda s: {"json": {"name": fresh_name()}},
    "POST .*/hand-over": lambda s: {"json": {"to": s.owner.name}},
    "POST .*/session": lambda s: {"json": {"name": s.owner.name, "password": PASSWORD}},
    "PUT .*/password": lambda s: {
        "json": {"current_password": PASSWORD, "new_password": NEW_PASSWORD}
    },
    "POST .*/(totp|unlock|account/revoke-access)": lambda s: {"json": {"password": PASSWORD}},
    "POST .*/confirm": lambda s: {"json": {"code": s.totp_code}},
    "POST .*/(disable|recovery-codes)": with_totp,
    "GET .*/search": lambda s: {"params": {"q": "f"}},
    "PATCH .*/(files|folders)/.*": lambda s: {"json": {"modified_at": "2020-01-01T00:00:00Z"}},
    "POST .*/folders.*": lambda s: {"files": {"files": ("new", b"x")}},
    "POST .*/bundles": lambda s: {"content": b'[{"path": "new", "size": 0}]\n'},
    "POST .*/bundles/fetch": lambda s: {
        "json": {"items": [{"path": "f", "etag": s.do("PUT", "files/f").json()["etag"]}]}
    },
    "POST .*/(move|copy)": lambda s: {"json": {"from": s.file(), "to": "new"}},
    "POST .*/versions/.*": lambda s: {"json": {"version": s.old_version}},
    "DELETE .*/versions/.*": lambda s: {"params": {"version": s.old_version}},
    "POST .*/uploads/?": lambda s: {"headers": NEW_UPLOAD},
    "PATCH .*/uploads/.*": lambda s: {"headers": PIECE, "content": b"x"},
    "(GET|DELETE) .*/uploads/.*": lambda s: {"headers": TUS},
    "DELETE .*/old-versions": lambda s: {"params": {"path": "/"}},
    "PUT .*/retention": lambda s: {"json": {}},
    "POST .*/grants": lambda s: {"json": s.new_grant()},
    "POST .*/rewind": lambda s: {"json": {"path": s.folder(), "to": datetime.now(UTC).isoformat()}},
    "PATCH .*/shares/.*": lambda s: {"json": {"expires_at": None}},
    "POST .*/shares": lambda s: {"json": {"path": s.folder()}},
    "POST .*/accounts": lambda s: {"json": {"name": fresh_name(), "password": PASSWORD}},
    "POST .*/teams": lambda s: {"json": {"name": fresh_name()}},
    "PATCH .*/(accounts|teams)/.*": lambda s: {"json": {"quota": 1}},
    "PUT .*/members/.*": lambda s: {"json": {"role": "write"}},
}
"""What a route needs besides its path."""


def request_for(route, scene):
    """A function that sends one and the same request as any caller, and gives the outcome."""
    method, pattern = route.split()
    path = re.sub(r"(\w+)/{\w+}", lambda m: f"{m[1]}/{NAMED_AFTER[m[1]](scene)}", pattern)
    makers = [make for which, make in SENT_WITH.items() if re.fullmatch(which, route)]
    parts = makers[0](scene) if makers else {}

    def send(who):
        caller, more = CALLERS[who](scene), dict(parts)
        if "json" in more:
            more["json"] = {
                k: caller.password if v == PASSWORD else v for k, v in more["json"].items()
            }
        if scene.rule.in_space and (scene.in_team or caller.is_other):
            more["params"] = more.get("params", {}) | {"space": scene.space.hex()}
        return outcome(
            scene.send(method, "../.." + path.format(secret=caller.secret), caller, **more)
        )

    return send


def outcome(reply):
    if reply.is_success:
        return LET_IN
    is_problem = reply.headers["content-type"] == "application/problem+json"
    code = reply.json()["code"] if is_problem else "page"
    if code == "unauthenticated":
        assert reply.headers["www-authenticate"].startswith("Bearer")
    return f"{reply.status_code} {code}"


def check(server, route, rule, *, in_team=True):
    reads = route.startswith("GET ")
    expected = {
        who: (LET_IN if reads else due.otherwise) if isinstance(due, MayOnlyRead) else due
        for who, due in rule.callers.items()
    }
    assert LET_IN in expected.values()
    got, send = {}, None
    for who in sorted(expected, key=lambda who: expected[who] == LET_IN):
        send = send or request_for(route, Scene(server, rule, in_team=in_team))
        got[who] = send(who)
        if got[who] == LET_IN and not reads:
            send = None  # What it named may be gone.
    assert got == expected


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    settings = {"metrics_token": METRICS_SECRET, "login_failures_per_address": 1000}
    with (
        Site(tmp_path_factory.mktemp("permissions")) as site,
        site.start(**settings).client() as client,
        site.open_store() as store,
    ):
        yield client, store


def test_every_route_has_a_rule_and_every_rule_a_route():
    assert routes(application()) == set(ROUTES)


@pytest.mark.parametrize("route", [route for route in ROUTES if ROUTES[route].callers])
def test_a_route_keeps_its_rule(server, route):
    check(server, route, ROUTES[route])


@pytest.mark.parametrize("route", [route for route in ROUTES if ROUTES[route].in_space])
def test_a_home_is_its_owners_alone(server, route):
    callers = ("stranger", "read-only token", "session without its CSRF token", "token")
    rule = {who: SIGNED_IN.callers[who] for who in callers} | dict.fromkeys(OTHERS[1:], NOT_FOUND)
    if route.endswith("/fetch"):  # A POST that only reads.
        rule["read-only token"] = LET_IN
    check(server, route, Rule(rule, in_space=True), in_team=False)


def test_only_the_set_up_link_makes_the_first_account(site):
    def try_all(token):
        form = {"token": token, "name": "ann", "password": PASSWORD}
        return {
            "GET /setup": outcome(client.get("../../setup", params={"token": token})),
            "POST /api/v1/setup": outcome(client.post("setup", json=form)),
        }

    token = site.start().setup_link().partition("=")[2]
    with site.client() as client:
        refused = try_all("a wrong guess")
        assert list(refused.values()) == ["403 page", "403 setup_link_invalid"]
        assert try_all(token) == {route: LET_IN for route in ROUTES if ROUTES[route] is SET_UP_LINK}
        assert try_all(token) == refused


@pytest.mark.parametrize(
    "call",
    [
        lambda ids: ("GET", f"files/f?version={ids['version']}", None),
        lambda ids: ("POST", "versions/f", {"version": ids["version"]}),
        lambda ids: ("DELETE", f"versions/f?version={ids['version']}", None),
        lambda ids: ("POST", f"trash/{ids['trashed']}/restore", None),
        lambda ids: ("DELETE", f"trash/{ids['trashed']}", None),
        lambda ids: ("POST", "copy", {"from_space": ids["space"], "from": "f", "to": "new"}),
    ],
    ids=["fetch", "go back", "delete", "restore", "purge", "copy"],
)
def test_anothers_id_is_of_no_use_in_ones_own_home(server, call):
    theirs, mine = (Scene(server, OWNER, in_team=False) for _ in "12")
    mine.file()
    ids = {"version": theirs.old_version, "trashed": theirs.trashed(), "space": theirs.space.hex()}
    method, path, body = call(ids)
    outcomes = [
        outcome(server[0].request(method, path, json=body, headers=each.token.headers))
        for each in (mine, theirs)
    ]
    assert outcomes == [NOT_FOUND, LET_IN]


def test_a_method_that_is_overridden_is_held_to_its_own_rule(server):
    scene = Scene(server, OWNER, in_team=False)
    path, as_delete = f"uploads/{scene.upload()}", TUS | {"X-HTTP-Method-Override": "DELETE"}
    callers = ("read-only token", "session without its CSRF token", "session")
    got = [outcome(scene.send("POST", path, CALLERS[who](scene), as_delete)) for who in callers]
    assert got == [FORBIDDEN, CROSS_SITE, LET_IN]
