"""A WebDAV client for tests, which sends just what it is told to."""

import itertools
import os
import subprocess
from typing import NamedTuple
from urllib.parse import quote, unquote
from xml.etree import ElementTree

import httpx

DAV, OC, NC = "{DAV:}", "{http://owncloud.org/ns}", "{http://nextcloud.org/ns}"
_NAMESPACES = 'xmlns:d="DAV:" xmlns:oc="http://owncloud.org/ns" xmlns:nc="http://nextcloud.org/ns"'
_numbers = itertools.count()


class Entry(NamedTuple):
    href: str
    found: dict
    """Each property that came with 200, as an element."""
    statuses: dict

    @property
    def name(self):
        return unquote(self.href.rstrip("/").rpartition("/")[2])

    def text(self, name):
        return "".join(self.found[name].itertext())


def entries(reply):
    assert reply.status_code == 207, reply.text
    assert reply.headers["content-type"] == "application/xml; charset=utf-8"
    parsed = []
    for response in ElementTree.fromstring(reply.content):
        found, statuses = {}, {}
        for propstat in response.findall(f"{DAV}propstat"):
            status = int(propstat.findtext(f"{DAV}status").split()[1])
            for each in propstat.find(f"{DAV}prop"):
                statuses[each.tag] = status
                if status == 200:
                    found[each.tag] = each
        parsed.append(Entry(response.findtext(f"{DAV}href"), found, statuses))
    return parsed


def refusal(reply):
    """Check that the reply is an error in XML, and give its status and message."""
    root = ElementTree.fromstring(reply.content)
    assert root.tag == f"{DAV}error"
    return reply.status_code, root.findtext("{http://sabredav.org/ns}message")


def propfind_body(*names):
    asked = "".join(f"<{name}/>" for name in names)
    return f"<d:propfind {_NAMESPACES}><d:prop>{asked}</d:prop></d:propfind>"


def lockinfo(scope="exclusive", owner="<d:owner>a test</d:owner>"):
    return (
        f'<d:lockinfo xmlns:d="DAV:"><d:lockscope><d:{scope}/></d:lockscope>'
        f"<d:locktype><d:write/></d:locktype>{owner}</d:lockinfo>"
    )


class Dav:
    """`api` is a REST client of the same account."""

    def __init__(self, site, api, prefix="/dav", token=None, **terms):
        self.api, self.name, self.prefix = api, api.name, prefix.format(name=api.name)
        self.origin, self.url = site.url, site.url + self.prefix
        terms = {"rights": "write"} | terms
        self.token = token or api.post("tokens", json=terms).raise_for_status().json()["token"]
        self.http = site.client(auth=(self.name, self.token))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()

    def at(self, path):
        return f"{self.url}/{quote(path)}"

    def send(self, method, path="", content=None, **headers):
        """Underscores in a header's name stand for hyphens. A path may be a whole URL."""
        fields = {name.strip("_").replace("_", "-"): str(value) for name, value in headers.items()}
        url = path if path.startswith("http://") else self.at(path)
        return self.http.request(method, url, content=content, headers=fields)

    def status(self, method, path="", content=None, **headers):
        return self.send(method, path, content, **headers).status_code

    def put(self, path, content=b"x", **headers):
        return self.send("PUT", path, content, **headers).raise_for_status()

    def get(self, path):
        return self.send("GET", path).raise_for_status().content

    def mkcol(self, *paths):
        for path in paths:
            assert self.status("MKCOL", path) == 201

    def delete(self, path, **headers):
        assert self.status("DELETE", path, **headers) == 204

    def move(self, source, target, **headers):
        return self.status("MOVE", source, destination=self.at(target), **headers)

    def copy(self, source, target, **headers):
        return self.status("COPY", source, destination=self.at(target), **headers)

    def list(self, path="", *names, depth=1):
        body = propfind_body(*names) if names else None
        return entries(self.send("PROPFIND", path, body, depth=depth))

    def stat(self, path, *names):
        [entry] = self.list(path, *names, depth=0)
        return entry

    def names(self, path=""):
        return [entry.name for entry in self.list(path, "d:resourcetype")[1:]]

    def value(self, path, name):
        [element] = self.stat(path, name).found.values()
        return "".join(element.itertext())

    def patch(self, path, set_="", remove="", **headers):
        orders = f"<d:set><d:prop>{set_}</d:prop></d:set>" * bool(set_)
        orders += f"<d:remove><d:prop>{remove}</d:prop></d:remove>" * bool(remove)
        body = f"<d:propertyupdate {_NAMESPACES}>{orders}</d:propertyupdate>"
        return self.send("PROPPATCH", path, body, **headers)

    def lock(self, path, scope="exclusive", **headers):
        """Gives the token in its angle brackets."""
        reply = self.send("LOCK", path, lockinfo(scope), **headers)
        return reply.raise_for_status().headers["lock-token"]

    def unlock(self, path, token, **headers):
        assert self.status("UNLOCK", path, lock_token=token, **headers) == 204

    def item(self, path, **params):
        return self.api.get(f"items/{quote(path)}", params=params).raise_for_status().json()

    def history(self, path, **params):
        """The content of each version, the current one first."""
        listed = self.api.get(f"versions/{quote(path)}", params=params).raise_for_status().json()
        return [self.api.fetch(path, version=each["version"], **params) for each in listed["items"]]

    def trash(self, **params):
        return [each["path"] for each in self.api.get("trash", params=params).json()["items"]]

    def link(self, path):
        """Gives a function that fetches through a new link."""
        made = self.api.post("shares", json={"path": path}).raise_for_status().json()
        secret = made["url"].rpartition("/")[2]
        url = f"{self.origin}/api/v1/links/{secret}/download"
        return lambda: httpx.get(url, trust_env=False, verify=False)


def new_team(admin, members, name=None, **more):
    """`members` maps each REST client to its role. Gives the team's name."""
    name = name or f"Crew{os.getpid()}n{next(_numbers)}"
    admin.post("teams", json={"name": name, **more}).raise_for_status()
    for member, role in members.items():
        set_role(admin, name, member, role)
    return name


def set_role(admin, team, member, role):
    admin.put(f"teams/{quote(team)}/members/{member.name}", json={"role": role}).raise_for_status()


def run(*command, home, stdin="", check=True, **environment):
    """Run a client with a home of its own, and no proxy."""
    kept = {name: os.environ[name] for name in ("PATH",)}
    done = subprocess.run(
        [str(word) for word in command],
        input=stdin,
        capture_output=True,
        text=True,
        cwd=home,
        env=kept | {"HOME": str(home), "LANG": "C.UTF-8"} | environment,
        timeout=100,
        check=False,
    )
    assert done.returncode == 0 or not check, (done.stdout + done.stderr)[-6000:]
    return done


def local_tree(folder):
    """Each file's content by its path, less a sync client's own files."""
    found = (path for path in folder.rglob("*") if path.is_file())
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in found
        if not path.name.startswith((".sync_", "._sync_"))
    }
