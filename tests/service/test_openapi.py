"""The OpenAPI document: schemathesis finds no reply that breaks it, and its clients work."""

import importlib
import io
import json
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


@schemathesis.hook
def before_call(context, case, kwargs):
    # A long poll with a good cursor would wait for up to a minute.
    wait = (case.query or {}).get("wait")
    if isinstance(wait, int | float) and wait > 0.1:
        case.query["wait"] = 0.1
"""
GENERATOR_SETTINGS = {
    "post_hooks": [],  # They only format the code.
    "content_type_overrides": {
        "application/zip": "application/octet-stream",
        "application/offset+octet-stream": "application/octet-stream",
    },
}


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


@pytest.fixture
def generated(shared_site, tmp_path, monkeypatch):
    """Imports a module of a client that openapi-python-client has made without a warning."""
    settings = tmp_path / "generator.json"
    settings.write_text(json.dumps(GENERATOR_SETTINGS))
    with shared_site.client() as anonymous:
        document = anonymous.get(f"{shared_site.url}/openapi.json").raise_for_status()
    (tmp_path / "openapi.json").write_bytes(document.content)
    command = [sys.executable, "-m", "openapi_python_client", "generate", "--fail-on-warning"]
    command += ["--path", "openapi.json", "--config", settings]
    command += ["--meta", "none", "--output-path", "generated"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    monkeypatch.syspath_prepend(tmp_path)
    yield lambda name: importlib.import_module(f"generated.{name}")
    for name in [name for name in sys.modules if name.partition(".")[0] == "generated"]:
        del sys.modules[name]


@pytest.mark.once
def test_a_generated_client_works_on_nested_paths(generated, api, shared_site):
    models, file, urls = generated("models"), generated("types").File, []
    options = {"trust_env": False, "event_hooks": {"request": [lambda sent: urls.append(sent.url)]}}
    client = generated("client").AuthenticatedClient(
        shared_site.url, api.token, httpx_args=options, raise_on_unexpected_status=True
    )

    def call(operation, *path, **more):
        return generated(f"api.{operation}").sync(*path, client=client, **more)

    def upload(path, content):
        return call("files.put_file_api_v1_files_path_put", path, body=file(io.BytesIO(content)))

    def download(path, **more):
        return call("files.get_file_api_v1_files_path_get", path, **more)

    def names(path):
        listing = call("folders.list_folder_api_v1_folders_path_get", path)
        return [item.name for item in listing.items]

    old, new = "a b/100%/я?.txt", "c/d/e#.json"
    with client:
        cursor = call("changes.list_changes_api_v1_changes_get").cursor
        upload(old, b"first")
        assert urls[-1].raw_path == b"/api/v1/files/a%20b%2F100%25%2F%D1%8F%3F.txt"
        assert upload(old, b"second").size == 6
        assert download(old).payload.read() == api.fetch(old) == b"second"
        assert (names(""), names("a b/100%")) == (["a b"], ["я?.txt"])
        assert (
            call("folders.get_archive_api_v1_archives_path_get", "a b/100%").payload.read(2)
            == b"PK"
        )

        moved = call("folders.move_api_v1_move_post", body=models.Move(from_=old, to=new))
        assert (moved.path, download(old).code) == (new, "not_found")

        versions = call("versions.list_versions_api_v1_versions_path_get", new).items
        assert download(new, version=versions[-1].version).payload.read() == b"first"
        chosen = models.ChosenVersion(version=versions[-1].version)
        call("versions.restore_version_api_v1_versions_path_post", new, body=chosen)

        call("files.delete_file_api_v1_files_path_delete", new)
        [trashed] = call("trash.list_trash_api_v1_trash_get").items
        assert (trashed.path, names("c/d")) == (new, [])
        call("trash.restore_api_v1_trash_item_id_restore_post", trashed.id, body=models.Restore())
        assert download(new).payload.read() == b"first"

        changes = call("changes.list_changes_api_v1_changes_get", cursor=cursor, wait=1).items
        assert [(each.from_, each.path) for each in changes if each.kind == "moved"] == [(old, new)]
