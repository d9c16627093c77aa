"""schemathesis finds no 5xx, and no reply that breaks the OpenAPI document."""

import os
import subprocess
import sys

import pytest

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)
HOOKS = """
import schemathesis

schemathesis.serializer.alias("application/offset+octet-stream", "application/octet-stream")
"""


@pytest.mark.parametrize("examples", [3, pytest.param(100, marks=pytest.mark.long)])
def test_no_request_breaks_the_server_or_its_document(site, tmp_path, examples):
    api = site.start(log_format="text").new_client(admin=True)
    api.store("d/f", b"content")
    api.post("teams", json={"name": "crew"}).raise_for_status()
    drop = api.post("shares", json={"path": "d", "kind": "drop"}).json()["url"]
    link = api.post("shares", json={"path": "d"}).json()["url"]
    # Half of the time a request names something that is there, and so gets past the 404.
    known = {
        "path": ["d", "d/f"],
        "secret": [url.rpartition("/")[2] for url in (drop, link)],
        "team": ["crew"],
    }
    settings = tmp_path / "schemathesis.toml"
    settings.write_text(
        "".join(f"[dictionaries.{name}]\nvalues = {values}\n" for name, values in known.items())
        # It may set a quota of 0, and 507 is the right answer to what it then uploads.
        + '[checks.not_a_server_error]\nexpected-statuses = ["2xx", "3xx", "4xx", "507"]\n'
        + "[parameters]\n"
        + "".join(
            f'"path.{name}" = {{ dictionary = "{name}", probability = 0.5 }}\n' for name in known
        )
    )
    phases = "fuzzing" if examples < 10 else "coverage,fuzzing"
    command = [sys.executable, "-m", "schemathesis.cli", "--config-file", settings, "run"]
    command += [f"{site.url}/openapi.json", "--checks", CHECKS, "--phases", phases, "--seed", "1"]
    command += ["--max-examples", str(examples), "--header", f"Authorization: Bearer {api.token}"]
    command += ["--generation-database", "none", "--suppress-health-check", "all"]
    (tmp_path / "hooks.py").write_text(HOOKS)
    environment = os.environ | {"SCHEMATHESIS_HOOKS": "hooks"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert site.output().count(" INFO access: ") > 50 * examples
    errors = [line for line in site.output().splitlines() if " ERROR " in line]
    assert [line for line in errors if "quota_exceeded" not in line] == []
