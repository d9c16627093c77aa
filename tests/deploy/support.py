"""Caddy with the shipped Caddyfile."""

import contextlib
import os
import socket
import ssl
import subprocess

from tests.support import eventually, free_port, program
from tools.image.compose import ROOT

# All that is added to the shipped file: stay on loopback, off port 80, and away from ACME.
LOCAL = "\n{\n\tdefault_bind 127.0.0.1\n\tauto_https disable_redirects\n\tlocal_certs\n"


@contextlib.contextmanager
def caddy(folder, port, **upstreams):
    """Serve https://localhost:PORT, and give a TLS context that trusts it."""
    shipped = (ROOT / "deploy/Caddyfile").read_text()
    assert shipped.count("\n{\n") == 1
    folder.mkdir()
    (folder / "Caddyfile").write_text(shipped.replace("\n{\n", LOCAL))
    variables = {
        "PATH": os.environ["PATH"],
        "SITE": f"https://localhost:{port}",
        "HEALTH_PORT": str(free_port()),
        **dict.fromkeys(("HOME", "TMPDIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME"), str(folder)),
        **{name.upper(): f"127.0.0.1:{upstream}" for name, upstream in upstreams.items()},
    }
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen([program("caddy"), "run"], cwd=folder, env=variables, stderr=log)

    def trust():
        assert process.poll() is None, (folder / "log").read_text()
        with contextlib.suppress(OSError):
            authority = folder / "caddy/pki/authorities/local/root.crt"
            context = ssl.create_default_context(cafile=authority)
            with socket.create_connection(("127.0.0.1", port), 30) as connection:
                context.wrap_socket(connection, server_hostname="localhost").close()
            return context

    try:
        yield eventually(trust)
    finally:
        process.kill()
        process.wait()
