"""Glewlwyd, a real OpenID provider, on loopback. It insists on PKCE and on a nonce."""

import json
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import httpx
from joserfc.jwk import RSAKey

from tests.site import PASSWORD
from tests.support import accepts, eventually, free_port, program

_TABLES = Path("/usr/share/dbconfig-common/data/glewlwyd/install/sqlite3")
_CLAIMS = ("preferred_username", "groups", "email_verified")
_CONFIGURATION = """
port={port}
bind_address="127.0.0.1"
external_url="{url}"
login_url="login.html"
api_prefix="api"
log_mode="console"
log_level="ERROR"
cookie_secure=0
user_module_path="/usr/lib/glewlwyd/user"
client_module_path="/usr/lib/glewlwyd/client"
user_auth_scheme_module_path="/usr/lib/glewlwyd/scheme"
plugin_module_path="/usr/lib/glewlwyd/plugin"
database={{type="sqlite3"; path="{folder}/provider.sqlite3"}}
"""


class Provider:
    def __init__(self, folder):
        self._folder, self._port = folder, free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        self._admin, self._people = self._client(), {}

    def __enter__(self):
        command = [program("glewlwyd"), "--config-file", self._folder / "provider.conf"]
        command[-1].write_text(
            _CONFIGURATION.format(port=self._port, url=self.url, folder=self._folder)
        )
        with closing(sqlite3.connect(self._folder / "provider.sqlite3")) as db:
            db.executescript(f"PRAGMA synchronous = OFF; {_TABLES.read_text()}")
        self._process = subprocess.Popen(command)
        try:
            eventually(lambda: accepts(self._port))
            self._set_up()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for client in (self._admin, *self._people.values()):
            client.close()
        self._process.kill()
        self._process.wait()

    def register(self, site, host="127.0.0.1"):
        """Fix the site's port, and give its settings."""
        site.port = site.port or free_port()
        url, client_id = f"http://{host}:{site.port}", f"site{site.port}"
        client = {
            "client_id": client_id,
            "confidential": True,
            "client_secret": "between-us",
            "redirect_uri": [f"{url}/sso"],
            "authorization_type": ["code"],
            "token_endpoint_auth_method": ["client_secret_basic"],
        }
        self._admin.post("client/", json=client).raise_for_status()
        ours = {"oidc_client_id": client_id, "oidc_client_secret": client["client_secret"]}
        return ours | {"oidc_issuer": f"{self.url}/api/oidc", "public_url": url}

    def describe(self, person, **claims):
        """Add or change a person. The provider draws their subject itself."""
        user = {"username": person, "scope": ["openid"], "groups": []} | claims
        if person in self._people:
            self._admin.put(f"user/{person}", json=user).raise_for_status()
            return
        self._admin.post("user/", json=user | {"password": PASSWORD}).raise_for_status()
        self._people[person] = self._client()
        login = {"username": person, "password": PASSWORD}
        self._people[person].post("auth/", json=login).raise_for_status()

    def approve(self, url, person):
        """Do what its sign-in page does, and give the address to which it sends the browser."""
        url, browser = httpx.URL(url), self._people[person]
        consent = f"auth/grant/{url.params['client_id']}"
        browser.put(consent, json={"scope": "openid"}).raise_for_status()
        asked = url.copy_remove_param("prompt").copy_remove_param("max_age")
        return browser.get(asked.copy_add_param("g_continue", "")).headers["location"]

    def answer(self, url, person):
        query = httpx.URL(self.approve(url, person)).params
        assert "code" in query, query
        return {name: query[name] for name in ("code", "state")}

    def subjects(self):
        """Those that it has drawn, by person."""
        query = "SELECT gposi_username, gposi_sub FROM gpo_subject_identifier"
        with closing(sqlite3.connect(self._folder / "provider.sqlite3")) as db:
            return dict(db.execute(query))

    def _client(self):
        return httpx.Client(base_url=f"{self.url}/api/", trust_env=False, verify=False, timeout=60)

    def _set_up(self):
        admin, key = self._admin, RSAKey.generate_key(2048, {"alg": "RS256", "kid": "1"})
        admin.post("auth/", json={"username": "admin", "password": "password"}).raise_for_status()
        users = admin.get("mod/user/database").json()
        for name in _CLAIMS:
            form = {"multiple": name == "groups", "read": True, "write": True}
            users["parameters"]["data-format"][name] = form
        admin.put("mod/user/database", json=users).raise_for_status()
        admin.put("mod/user/database/reset").raise_for_status()
        claims = [{"name": name, "user-property": name, "mandatory": True} for name in _CLAIMS]
        claims[-1] |= {"type": "boolean", "boolean-value-true": "yes", "boolean-value-false": "no"}
        parameters = {
            "iss": f"{self.url}/api/oidc",
            "jwks-private": json.dumps({"keys": [key.as_dict(private=True)]}),
            "auth-type-code-enabled": True,
            "access-token-duration": 600,
            "pkce-allowed": True,
            "pkce-required": True,
            "email-claim": "mandatory",
            "claims": claims,
        }
        plugin = {"module": "oidc", "name": "oidc", "enabled": True, "parameters": parameters}
        made = admin.post("mod/plugin/", json=plugin)
        assert made.is_success, made.text


def come_back(provider, browser, person, route="sso/start", **form):
    url = browser.post(route, json=form).raise_for_status().json()["url"]
    return browser.post("sso/return", json=provider.answer(url, person))


def enter(provider, browser, person, **form):
    come_back(provider, browser, person, **form).raise_for_status()
    session = browser.post("session/sso", json={}).raise_for_status().json()
    browser.headers["X-CSRF-Token"] = session["csrf_token"]
    return session["name"]
