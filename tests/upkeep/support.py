import base64
import shutil

from tests import parts
from tests.site import Site

TUS = {"Tus-Resumable": "1.0.0"}
PIECE = TUS | {"Content-Type": "application/offset+octet-stream"}


class Quiet:
    def __init__(self):
        self.findings = []
        self.found = self.findings.append
        self.begin = self.advance = self.tell = lambda *_: None


def files_of(api, folder=""):
    """Every file that is listed, with its content."""
    found = {}
    listing = api.get(f"folders/{folder}", params={"limit": 1000}).raise_for_status().json()
    assert listing["next_cursor"] is None
    for item in listing["items"]:
        path = f"{folder}/{item['name']}".lstrip("/")
        found |= {path: api.fetch(path)} if item["type"] == "file" else files_of(api, path)
    return found


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def begin_upload(api, path, length, **more):
    fields = {"path": path, **more}.items()
    metadata = ",".join(f"{key} {base64.b64encode(text.encode()).decode()}" for key, text in fields)
    headers = TUS | {"Upload-Length": str(length), "Upload-Metadata": metadata}
    location = api.post("uploads", headers=headers).raise_for_status().headers["location"]
    return location.removeprefix("/api/v1/")


def append(api, upload, offset, content):
    return api.patch(upload, content=content, headers=PIECE | {"Upload-Offset": str(offset)})


def wake_clean_up(api):
    """Else it comes round in ten seconds."""
    api.put("folders/passing")
    api.delete("folders/passing")
    api.delete(f"trash/{api.get('trash').json()['items'][0]['id']}").raise_for_status()


def elsewhere(site, name="other", **settings):
    """A new, empty place with the same master key."""
    other = Site(site.folder / name, **settings)
    other.key = site.key
    return other


def lose_catalogue(site):
    site.stop()
    if "database_url" in site.settings:
        site.settings |= parts.postgres().settings()
    for file in site.data.glob("catalogue.sqlite3*"):
        file.unlink()


def lose_everything(site):
    lose_catalogue(site)
    shutil.rmtree(site.data)
    if "store_url" in site.settings:
        site.settings |= parts.s3().settings()
