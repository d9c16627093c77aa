"""`make image-check`: brings compose's services up on empty volumes, and uses them."""

import argparse
import os
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

from tools.image import compose, containers, roots
from tools.image.containers import Container, Project

_INSIDE = "IMAGE_CHECK_INSIDE"
_PUBLIC_URL = "https://localhost/vault"
_LAYOUTS = {"plain": [], "replicas": ["replicas"], "replicas-tls": ["replicas", "tls"]}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.image", description=__doc__)
    parser.add_argument("--cuda", help="check this variant too, though with no GPU")
    parser.add_argument("--layout", action="append", choices=_LAYOUTS, help="default: all")
    options = parser.parse_args()
    if _INSIDE not in os.environ:
        # Whatever is mounted or started from here on ends with this process.
        apart = ["unshare", "--mount", "--net", "--pid", "--mount-proc", "--kill-child"]
        again = [sys.executable, "-m", "tools.image", *sys.argv[1:]]
        os.execvpe("unshare", [*apart, *again], os.environ | {_INSIDE: "1"})
    os.umask(0o022)
    containers.make_network()
    for layout in options.layout or _LAYOUTS:
        overrides = ["gpu"] * bool(options.cuda) + _LAYOUTS[layout]
        settings = {"BACKUP_FOLDER": "./backup", "STRONGROOM_BACKUP_HOURS": "0"}
        settings |= {"CUDA": options.cuda} if options.cuda else {}
        if "tls" in overrides:
            settings["STRONGROOM_PUBLIC_URL"] = _PUBLIC_URL
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
            config = compose.resolve(
                roots.find("docker-compose"), Path(folder), overrides, settings
            )
            _check(Project(config, Path(folder)))
        print(f"{layout}: passed", flush=True)


def _check(project: Project) -> None:
    content = os.urandom(20_000_001)
    (project.folder / "backup").mkdir(0o700)
    with project.up():
        server = project.containers["strongroom"]
        assert server.execute("id", "-u") != "0"
        root = server.execute("findmnt", "--noheadings", "--output", "VFS-OPTIONS", "/")
        assert root.startswith("ro,"), root
        server.execute("python", "-c", "import offload._native")
        if "CUDA" in server.service["build"].get("args", {}):
            server.execute("python", "-c", "from cupy.cuda import nvrtc; nvrtc.getVersion()")

        password = os.urandom(16).hex()
        server.execute("strongroom", "user", "add", "ann", "--password-stdin", stdin=password)
        token = server.execute("strongroom", "token", "create", "ann")
        with _client(project, token) as client:
            client.put("files/first", content=content).raise_for_status()
            assert client.get("files/first").raise_for_status().content == content
            if "replica" in project.containers:
                _check_replicas(project, client, content)
        _check_upkeep(server)
        secrets = _secrets(project)

    with project.up(), _client(project, token) as client:
        assert _secrets(project) == secrets
        assert client.get("files/first").raise_for_status().content == content
        server = project.containers["strongroom"]
        project.containers["postgres"].stop()
        assert not server.healthy()

    for log in project.folder.glob("*.log"):
        assert not any(secret in log.read_text() for secret in secrets), log


def _check_upkeep(server: Container) -> None:
    """The recipes of docs/operating/compose.md, and the places that it says are refused."""
    for words, reason in (
        ("backup /tmp/b", "in memory"),
        ("key export /tmp/k", "in memory"),
        ("backup /keys/b", "master key"),
    ):
        command = server.command("strongroom", *words.split())
        refused = subprocess.run(command, capture_output=True, text=True)
        assert (refused.returncode, reason in refused.stderr) == (1, True), refused.stderr
    server.execute("strongroom", "backup", "/backup")
    server.execute("strongroom", "key", "rotate", "--in-place")
    old_key = "--master-key-file=/keys/master.key.old-1"
    assert server.execute("strongroom", "restore", "/backup", "--list", old_key)


def _check_replicas(project: Project, client: httpx.Client, content: bytes) -> None:
    """Each serves alone what the other took."""
    last = "first"
    for name in ("strongroom", "replica"):
        project.containers[name].stop()
        assert client.get(f"files/{last}").raise_for_status().content == content
        last = f"without-{name}"
        client.put(f"files/{last}", content=content).raise_for_status()
        project.containers[name].start()
    unsigned = "--silent --output /dev/null --write-out %{http_code} http://s3:8333/strongroom"
    assert project.containers["s3"].execute("curl", *unsigned.split()) == "403"


def _secrets(project: Project) -> list[str]:
    volumes = project.folder / "volumes"
    files = [volumes / "keys/master.key", *volumes.glob("*-password/*"), *volumes.glob("*-key/*")]
    return [file.read_text().strip() for file in sorted(files)]


def _client(project: Project, token: str) -> httpx.Client:
    """Goes in by the port that is published."""
    [name] = [name for name, service in project.services.items() if service.get("ports")]
    port = max(port["target"] for port in project.services[name]["ports"])
    headers = {"Authorization": f"Bearer {token}"}
    if port != 443:
        url = f"http://{project.address(name)}:{port}/api/v1/"
        return httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False)

    def by_name(request: httpx.Request) -> None:
        request.extensions["sni_hostname"] = request.headers["host"] = "localhost"

    authority = project.folder / "volumes/caddy/caddy/pki/authorities/local/root.crt"
    return httpx.Client(
        base_url=f"https://{project.address(name)}/vault/api/v1/",
        headers=headers,
        timeout=120,
        trust_env=False,
        verify=ssl.create_default_context(cafile=authority),
        event_hooks={"request": [by_name]},
    )


main()
